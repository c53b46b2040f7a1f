#!/usr/bin/python3
"""How the time of a census grows with the heap. README.md has the method."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import interpreters, paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402

OBJECTS_PER_RECORD = 5
ROUNDS = 5
CASES = ["3.8", "3.11", "3.13", "3.14t", "3.11:malloc"]

# An instance, a dict, a list, a string and a float for each record. Each line of input has the
# program count them itself, in the usual way, which holds the GIL and misses the untracked ones.
PROGRAM = """
import collections, gc, sys, time
class Record:
    __slots__ = ("fields",)
    def __init__(self, i):
        self.fields = {"name": f"record {i}", "scores": [i + 0.5]}
gc.disable()
records = [Record(i) for i in range(int(sys.argv[1]))]
print("ready", flush=True)
for line in sys.stdin:
    began = time.perf_counter()
    collections.Counter(map(type, gc.get_objects()))
    print(time.perf_counter() - began, flush=True)
"""


def measure(profd, case, objects):
    """The median seconds of the walk, of the whole command, and of the count from inside."""
    version, _, allocator = case.partition(":")
    records = objects // OBJECTS_PER_RECORD
    command = [interpreters.require(version), "-c", PROGRAM, records]
    target = Target(command, env={"PYTHONMALLOC": allocator})
    rounds = []
    try:
        target.expect("ready")
        for _ in range(ROUNDS):
            began = time.perf_counter()
            census = json.loads(profd.profctl("census", target.pid, "--json").stdout)
            whole = time.perf_counter() - began
            counts = {row["type"]: row["count"] for row in census["rows"]}
            assert counts["__main__.Record"] == records and census["totals"]["count"] >= objects
            rounds.append((census["duration_s"], whole, target.ask()))
    finally:
        target.kill()
    return [statistics.median(times) for times in zip(*rounds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="VERSION[:PYTHONMALLOC]")
    parser.add_argument("--objects", type=int, default=1_000_000, help="in the smaller heap")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/tmp") as binaries:
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        profd = Profd(binaries)
        profd.env["XDG_CACHE_HOME"] = str(profd.cwd)
        print(f"| CPython | {args.objects:,} objects | {10 * args.objects:,} | Ratio ", end="")
        print("| Whole command | gc.get_objects() |\n|---|---|---|---|---|---|")
        try:
            for case in args.cases:
                small = measure(profd, case, args.objects)[0]
                large, whole, inside = measure(profd, case, 10 * args.objects)
                cells = [f"{each * 1e3:.0f} ms" for each in (small, large, whole, inside)]
                cells.insert(2, f"{large / small:.1f}")
                print(f"| {case} | {' | '.join(cells)} |", flush=True)
        finally:
            profd.close()


if __name__ == "__main__":
    main()
