#!/usr/bin/python3
"""The time and memory of profctl holders beside those of a census. README.md has the method."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.census import OBJECTS_PER_RECORD, PROGRAM  # noqa: E402
from support import interpreters, paths, process  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402

CASES = ["3.8", "3.11", "3.13", "3.14t"]
# A thread that keeps waking makes holders walk the heap twice.
TICKER = """
import threading, time
def tick():
    while True:
        time.sleep(0.01)
threading.Thread(target=tick, daemon=True).start()
"""


def highest_rss(profd, pid):
    """The reader's own high-water mark, as last seen before it exits."""
    command = [profd.profctl_path, "holders", str(pid)]
    highest = 0
    with subprocess.Popen(
        command, env=profd.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as asking:
        while asking.poll() is None:
            for reader, words in profd.processes().items():
                try:
                    if "--role=snapshot" in words:
                        highest = max(
                            highest, int(process.status(reader)["VmHWM"].split()[0]) << 10
                        )
                except (OSError, KeyError):
                    pass
            time.sleep(0.002)
    return highest


def measure(profd, version, objects, options):
    """The median seconds of a census and of holders, and the reader's bytes for each object."""
    records = objects // OBJECTS_PER_RECORD
    program = TICKER * options.running + PROGRAM
    target = Target([interpreters.require(version), "-c", program, records])
    rounds = []
    try:
        target.expect("ready")
        for _ in range(options.rounds):
            census = json.loads(profd.profctl("census", target.pid, "--json").stdout)
            holders = json.loads(profd.profctl("holders", target.pid, "--json").stdout)
            top = holders["rows"][0]
            assert top["path"] == "__main__.records" and top["count"] >= objects, top
            rounds.append((census["duration_s"], holders["duration_s"]))
        memory = highest_rss(profd, target.pid) / holders["totals"]["count"]
    finally:
        target.kill()
    return [*(statistics.median(times) for times in zip(*rounds)), memory]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="VERSION")
    parser.add_argument("--objects", type=int, default=1_000_000, help="in the smaller heap")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--running", action="store_true", help="the target does not keep still")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/tmp") as binaries:
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        profd = Profd(binaries)
        profd.env["XDG_CACHE_HOME"] = str(profd.cwd)
        print("| CPython | Objects | Census | Holders | Ratio | Bytes for each object |")
        print("|---|---|---|---|---|---|")
        try:
            for case in options.cases:
                for objects in (options.objects, 10 * options.objects):
                    census, holders, memory = measure(profd, case, objects, options)
                    times = f"{census * 1e3:,.0f} ms | {holders * 1e3:,.0f} ms"
                    print(f"| {case} | {objects:,} | {times} | {holders / census:.1f} ", end="")
                    print(f"| {memory:.0f} |", flush=True)
        finally:
            profd.close()


if __name__ == "__main__":
    main()
