#!/bin/sh
# Usage: transcript.sh [--update] FILE.md
#
# Runs the commands in a document's ```console blocks, and fails unless they print what it shows;
# --update writes what they print into the document. A command is a line that starts with "$ ", and
# goes on after a backslash. All run in one shell, with the tools on PATH, in a scratch folder that
# has examples/data, tests/data and build. TSL_SOURCE_DIR and TSL_BUILD_DIR default to . and build.
set -eu

update=false
if [ "$1" = --update ]; then
    update=true
    shift
fi
document=$(realpath "$1")
TSL_SOURCE_DIR=$(realpath "${TSL_SOURCE_DIR:-.}")
TSL_BUILD_DIR=$(realpath "${TSL_BUILD_DIR:-build}")
# shellcheck source=tests/tools/lib.sh
. "$TSL_SOURCE_DIR/tests/tools/lib.sh"

mkdir examples tests
copy_data . tests/data
copy_data ../../examples/data examples/data
ln -s "$TSL_BUILD_DIR" build

# The document becomes a script that prints it again, with real output in place of what was shown.
awk -v q="'" '
    function echo(line) {
        gsub(q, q "\"" q "\"" q, line)
        print "printf " q "%s\\n" q " " q line q
    }
    /^```/ { in_console = $0 == "```console" }
    /^```/ || !in_console { echo($0); next }
    /^\$ / || command != "" {
        echo($0)
        command = command == "" ? substr($0, 3) : command "\n" $0
        if (!/\\$/) {
            print "(exit ${latest_status:-0}); " command "\nlatest_status=$?"
            command = ""
        }
    }
' "$document" >"$scratch/script"
grep -q latest_status= "$scratch/script" || fail "$document has no commands"
sh "$scratch/script" >"$scratch/real.md" 2>&1 </dev/null

if $update; then
    cat "$scratch/real.md" >"$document"
else
    diff -u "$document" "$scratch/real.md"
fi
