"""Print a recorded ABI without what a program built against the baseline cannot see.

Usage: released_abi.py ABI BASELINE

A struct that may grow loses the members that lie past its size in the baseline, and an opaque one
loses them all. abidiff's own rule for growth would also hide members that moved.
"""

import re
import sys
from xml.etree import ElementTree

# These start with struct_size, or are filled in by the library and only lent to the caller.
MAY_GROW = re.compile(
    r"tsl_(\w+_options|patch|piece_info|request|storage|storage_call|verify_summary"
    r"|difference|fault|graph_node|histogram|rules_change|stats)"
)
OPAQUE = re.compile(r"tsl_(slice|tensor)")


def cut(struct: ElementTree.Element, bits: int) -> None:
    struct.set("size-in-bits", str(min(bits, int(struct.get("size-in-bits", 0)))))
    for member in struct.findall("data-member"):
        if int(member.get("layout-offset-in-bits", 0)) >= bits:
            struct.remove(member)


def main(path: str, baseline: str) -> None:
    released = {
        struct.get("name"): int(struct.get("size-in-bits", 0))
        for struct in ElementTree.parse(baseline).iter("class-decl")
    }
    abi = ElementTree.parse(path)
    for struct in list(abi.iter("class-decl")):
        name = struct.get("name", "")
        if OPAQUE.fullmatch(name):
            cut(struct, 0)
        elif MAY_GROW.fullmatch(name) and name in released:
            cut(struct, released[name])
    # abidiff recognizes its files by their first bytes, quotes included.
    print(ElementTree.tostring(abi.getroot(), encoding="unicode").replace('"', "'"))


if __name__ == "__main__":
    main(*sys.argv[1:])
