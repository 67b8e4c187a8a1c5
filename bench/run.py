"""Time libtensorslice beside its peers and the machine's limit, and check most results.

Inputs are made on first use, and all but the largest are kept. A full run needs 70 GiB of disk.
A missed target is reported, but only a wrong value or a failure makes the exit status nonzero.
"""

import argparse
import dataclasses
import importlib.metadata
import json
import os
import platform
import re
from pathlib import Path
from typing import Any

import cases
import chunked
import computing
import dcp
import earlier
import growth
import keras_gguf
import latency
import package
import porting
import pytorch
import remote
import report
import sparse_jobs
import survey
from inputs import Bench
from measure import measure

GROUPS = {
    group.__name__: group
    for group in (
        *(cases.load, cases.verify, cases.v1, cases.rows, cases.columns, cases.gather),
        *(cases.listing, cases.write, cases.rewrite, cases.stats, cases.diff, cases.views),
        *(cases.sparse, cases.cold, growth.tensors, growth.slices, growth.shards, growth.large),
        *(sparse_jobs.sparse_jobs, sparse_jobs.sparse_rows),
        *(computing.casts, computing.histogram, computing.compress),
        *(computing.mean, computing.load_cast),
        *(chunked.zarr, chunked.orbax),
        *(porting.transpose, porting.transpose_large, porting.rules),
        pytorch.torch,
        *(keras_gguf.keras, keras_gguf.gguf),
        *(dcp.dcp, dcp.dcp_large),
        *(survey.formats, survey.edits, survey.reports),
        package.package,
        latency.latency,
        remote.remote,
    )
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {' '.join(GROUPS)}")
    parser.add_argument("--rounds", type=int, default=5, help="samples for each median (5)")
    parser.add_argument(
        "--shrink",
        type=int,
        default=1,
        choices=[1 << i for i in range(9)],
        metavar="N",
        help="divide the sizes by a power of two up to 256; the targets are for full size",
    )
    parser.add_argument("--data", type=Path, help="folder for inputs (build/benchmark/data)")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="DIR",
        help="also time the programs in another checkout's build/benchmark",
    )
    parser.add_argument("--home", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {' '.join(unknown)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def machine() -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = ("tensorflow", "safetensors", "tensorstore", "numpy")
    return {
        "processor": models[0] if models else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kernel": platform.release(),
        "peers": {name: importlib.metadata.version(name) for name in peers},
    }


def main() -> None:
    arguments = parse_arguments()
    bench = Bench(arguments.home, arguments.data or arguments.home / "data", arguments.shrink)
    if bench.shrink > 1:
        print(f"Sizes are 1/{bench.shrink} of those in the titles.\n")
    record = {"machine": machine(), "shrink": bench.shrink, "rounds": arguments.rounds}
    results = []
    for name in arguments.groups or GROUPS:
        for case in GROUPS[name](bench):
            # The first release had no storage with many calls at once.
            compares = arguments.against and name != "latency"
            timed = earlier.with_twins(case, bench.home, arguments.against) if compares else case
            results.append(measure(timed, arguments.rounds))
            print(report.table(results[-1]), flush=True)
        bench.clear_output()
        bench.remove_large_inputs()

    record["results"] = [dataclasses.asdict(result) for result in results]
    (bench.home / "results.json").write_text(json.dumps(record, indent=1) + "\n")
    (bench.home / "results.svg").write_text(report.chart(results))
    met = [verdict.met for result in results for verdict in result.verdicts]
    print(f"{sum(met)} of {len(met)} targets met. See results.json and results.svg in {bench.home}")


if __name__ == "__main__":
    main()
