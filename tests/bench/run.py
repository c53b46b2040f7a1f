#!/usr/bin/python3
"""Measures what profd and other samplers cost one target. README.md has the method."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.samplers import SAMPLERS, cpu_seconds, python  # noqa: E402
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
# What each is compared with, besides the other samplers.
BASELINES = {
    "profd-kernel": ["tick"],
    "profd-held": ["floor", "floor-scattered"],
    "profd-brief": ["floor"],
    "profd-kernel-native": ["profd-kernel"],
    "profd-held-native": ["profd-held"],
    "floor-scattered": ["floor"],
}
WARM_UP_S = 1.5
# profd reads each thread's name once, and spreads that over a few seconds.
WARM_UP_PER_SLEEPER_S = 0.002


def rest(seconds):
    time.sleep(seconds)
    return 0.0


def measure(case, name, version, seconds, folder):
    rate_hz, sleepers = CASES[case]
    command = [python(version), Path(__file__).with_name("meter.py"), sleepers]
    target = Target(command, way=SAMPLERS[name].way)
    try:
        target.expect("ready")
        with SAMPLERS[name].start(target.pid, rate_hz, folder) as processes:
            spend = rest if case == "idle" else target.ask
            spend(WARM_UP_S + sleepers * WARM_UP_PER_SLEEPER_S)
            pids = list(processes())
            start, cpu = time.monotonic(), cpu_seconds(pids)
            stall = spend(seconds)
            return {"stall": stall, "cpu": (cpu_seconds(pids) - cpu) / (time.monotonic() - start)}
    finally:
        target.kill()


def spread(values, style=".2%"):
    low, middle, high = quantiles(values, method="inclusive") if values[1:] else values * 3
    return f"{middle:{style}} ({low:{style}} to {high:{style}})"


def ratio(ours, theirs):
    """Each round is a pair, whose two runs were seconds apart."""
    if min(theirs) <= 0:
        return "lost in the noise"
    return spread([one / other for one, other in zip(ours, theirs)], ".2f")


def comparisons(rounds):
    for name, version in rounds:
        native = "-native" if name.endswith("-native") else ""
        if SAMPLERS[name].peer:
            yield from ((f"profd-{way}{native}", name, version) for way in ("kernel", "held"))
        yield from ((name, base, version) for base in BASELINES.get(name, ()))


def print_case(case, rounds):
    title = "{} Hz, nothing runs" if case == "idle" else "{} Hz, {} sleeping threads"
    print(f"\n### {title.format(*CASES[case])}\n")
    print("| Sampler | CPython | Stall | Added stall | Sampler's CPU |\n|---|---|---|---|---|")
    added, cpu = {}, {}
    for (name, version), runs in rounds.items():
        alone = median(run["stall"] for run in rounds["none", version])
        added[name, version] = [run["stall"] - alone for run in runs]
        cpu[name, version] = [run["cpu"] for run in runs]
        cells = [spread([run["stall"] for run in runs]), "", ""]
        if name != "none":
            cells[1:] = spread(added[name, version]), spread(cpu[name, version])
        print(f"| {name} | {version} | {' | '.join(cells)} |")
    print("\n| Ratio | CPython | Added stall | Sampler's CPU |\n|---|---|---|---|")
    for ours, theirs, version in comparisons(rounds):
        if (ours, version) in rounds and (theirs, version) in rounds:
            cells = [ratio(of[ours, version], of[theirs, version]) for of in (added, cpu)]
            print(f"| {ours} over {theirs} | {version} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=list(SAMPLERS))
    parser.add_argument("--pythons", nargs="+", help="leave out the runs on other versions")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=1, help="measured in each run (1)")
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
                shuffled = order.sample(entries, len(entries))
                for name, version in sorted(shuffled, key=lambda entry: entry[1]):
                    run = measure(case, name, version, args.seconds, Path(folder))
                    results[case][name, version].append(run)
                    every_run.append({"case": case, "sampler": name, "python": version, **run})
    for case, rounds in results.items():
        print_case(case, rounds)
    if args.json:
        args.json.write_text(json.dumps(every_run, indent=1) + "\n")


if __name__ == "__main__":
    main()
