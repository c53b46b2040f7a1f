#!/usr/bin/python3
"""Measures what profd and other samplers cost one target. README.md has the method."""

import argparse
import json
import random
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.samplers import COMMON, OLD, SAMPLERS, cpu_seconds, python  # noqa: E402
from support.target import Target  # noqa: E402

# The rate in Hz, and the number of sleeping threads.
CASES = {
    "100": (100, 0),
    "1000": (1000, 0),
    "100+200": (100, 200),
    "100+2000": (100, 2000),
    "1000+200": (1000, 200),
    "idle": (100, 0),
}
WARM_UP_S = 1.5


def rest(seconds):
    time.sleep(seconds)
    return 0.0


def measure(case, name, version, seconds, folder):
    rate_hz, sleepers = CASES[case]
    target = Target([python(version), Path(__file__).with_name("meter.py"), sleepers])
    try:
        target.expect("ready")
        with SAMPLERS[name].start(target.pid, rate_hz, folder) as processes:
            spend = rest if case == "idle" else target.ask
            spend(WARM_UP_S)
            pids = list(processes())
            start, cpu = time.monotonic(), cpu_seconds(pids)
            stall = spend(seconds)
            return {"stall": stall, "cpu": (cpu_seconds(pids) - cpu) / (time.monotonic() - start)}
    finally:
        target.kill()


def spread(values):
    return f"{median(values):.2%} ({min(values):.2%} to {max(values):.2%})"


def added_stall(rounds, name, version):
    """Each round's stall, less that of the same round's run with no sampler."""
    pairs = zip(rounds[name, version], rounds["none", version])
    return [run["stall"] - alone["stall"] for run, alone in pairs]


def print_case(case, rounds):
    title = "{} Hz, nothing runs" if case == "idle" else "{} Hz, {} sleeping threads"
    print(f"\n### {title.format(*CASES[case])}\n")
    print("| Sampler | CPython | Stall | Added stall | Sampler's CPU |\n|---|---|---|---|---|")
    cpu = {}
    for (name, version), runs in rounds.items():
        cpu[name, version] = median(run["cpu"] for run in runs)
        cells = [spread([run["stall"] for run in runs]), "", ""]
        if name != "none":
            cells[1] = spread(added_stall(rounds, name, version))
            cells[2] = spread([run["cpu"] for run in runs])
        print(f"| {name} | {version} | {' | '.join(cells)} |")
    print()
    for pair, version in product((("profd", "floor"), ("profd-native", "profd")), (COMMON, OLD)):
        if case != "idle" and all((name, version) in rounds for name in pair):
            ours, base = (median(added_stall(rounds, name, version)) for name in pair)
            stall = f"{ours / base:.2f} times {pair[1]}'s" if base > 0 else "lost in the noise"
            spent = cpu[pair[0], version] / cpu[pair[1], version]
            print(f"- On {version}, {pair[0]}'s added stall is {stall}, its CPU {spent:.2f} times.")
    for (name, version), theirs in cpu.items():
        like = "profd-native" if name.endswith("-native") else "profd"
        if SAMPLERS[name].peer and (like, version) in cpu:
            print(f"- {like}'s CPU is {cpu[like, version] / theirs:.2f} times that of {name}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=list(SAMPLERS))
    parser.add_argument("--pythons", nargs="+", help="leave out the runs on other versions")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="measured in each run (3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run there")
    args = parser.parse_args()

    names = dict.fromkeys(["none", *args.samplers])
    entries = [(name, version) for name in names for version in SAMPLERS[name].pythons]
    entries = [entry for entry in entries if entry[1] in (args.pythons or entry)]
    results = {case: {entry: [] for entry in entries} for case in args.cases}
    every_run, order = [], random.Random(1)
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as folder:
        for number in range(1, args.rounds + 1):
            for case in args.cases:
                print(f"round {number} of {args.rounds}: {case}", file=sys.stderr)
                for name, version in order.sample(entries, len(entries)):
                    run = measure(case, name, version, args.seconds, Path(folder))
                    results[case][name, version].append(run)
                    every_run.append({"case": case, "sampler": name, "python": version, **run})
    for case, rounds in results.items():
        print_case(case, rounds)
    if args.json:
        args.json.write_text(json.dumps(every_run, indent=1) + "\n")


if __name__ == "__main__":
    main()
