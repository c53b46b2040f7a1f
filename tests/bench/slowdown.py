#!/usr/bin/python3
"""Measures how much each profiler slows real work down. README.md has the method."""

import argparse
import random
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import samplers  # noqa: E402
from support import environments  # noqa: E402
from support.target import Target  # noqa: E402
from support.ways import DEFAULT, WAYS  # noqa: E402

WORKLOADS = ["json", "templates", "ast", "flask", "pandas", "objects"]
SCRIPT = Path(__file__).with_name("workloads.py")
# conda-forge has Scalene only for older versions than memray.
USUAL = ("with-memray", "python=3.13", "memray=1.19.2")
SCALENE = ("with-scalene", "python=3.11", "scalene=1.5.51")
RATE_HZ = 99
SLICE_S = 0.08


@contextmanager
def started(command, script=SCRIPT, way=DEFAULT):
    target = Target([*command, script], env={"OPENBLAS_NUM_THREADS": "1"}, way=way)
    try:
        while target.readline() != "ready":
            pass
        yield target
    finally:
        target.kill()


def attached(start, python, folder, compare, way=DEFAULT):
    """Two processes differ by their luck in memory, so each has its turn under the profiler."""
    with started([python], way=way) as one, started([python], way=way) as other:
        with start(one.pid, RATE_HZ, folder):
            first = compare(other, one)
        with start(other.pid, RATE_HZ, folder):
            second = compare(one, other)
    return [geometric_mean(pair) for pair in zip(first, second)]


def launched(words, python, folder, compare):
    """For the profilers that must start the program."""
    command = [python, *(word.format(folder=folder) for word in words.split())]
    with started([python]) as plain, started(command) as profiled:
        return compare(plain, profiled)


def profd(*flags, way=None, cap_percent=2):
    start = partial(samplers.profd, flags=["--max-overhead", cap_percent, *flags], way=way)
    return partial(attached, start, way=way or DEFAULT)


PROFILERS = {
    "none": partial(attached, samplers.nothing),
    "profd-heap": profd("--heap"),
    "memray": partial(launched, "-m memray run -q -f -o /dev/null"),
    "scalene": partial(launched, "-m scalene --cli --outfile {folder}/scalene.txt"),
    "tracemalloc": partial(launched, "-X tracemalloc=40"),
    "profd": profd(),
    "profd-kernel": profd(way=WAYS["kernel"]),
    # Under a cap, the recording could leave the hold.
    "profd-held": profd(way=WAYS["held"], cap_percent=0),
    "profd-brief": profd(way=WAYS["brief"]),
    "py-spy": partial(attached, samplers.py_spy),
    "profd-unstopped": profd(way=WAYS["unstopped"]),
    "austin": partial(attached, samplers.austin),
}


def python_with(name, *packages):
    found = environments.fetch(name, "python", *packages, "pandas", "flask")
    return found or sys.exit(f"could not fetch {' '.join(packages)}")


def slowdown(plain, profiled, workload, slices, warm_up_s):
    """The two take turns in short slices, so that the machine's drift falls on both alike."""
    speeds = {plain: 0.0, profiled: 0.0}
    for target in speeds:
        target.send(f"{workload} {warm_up_s}")
    for target in speeds:
        target.readline()
    for turn in range(slices):
        for target in (plain, profiled) if turn % 2 else (profiled, plain):
            speeds[target] += target.ask(f"{workload} {SLICE_S}")
    return speeds[plain] / speeds[profiled]


def slowdowns(plain, profiled, **options):
    return [slowdown(plain, profiled, workload, **options) for workload in WORKLOADS]


def measure(python, names, args, folder):
    ratios = {name: {workload: [] for workload in WORKLOADS} for name in names}
    for number in range(args.rounds):
        print(f"round {number + 1} of {args.rounds}", file=sys.stderr)
        for name in random.sample(names, len(names)):
            # profd samples a first burst more finely than it goes on.
            warm_up_s = args.warm_up if name.startswith("profd") else SLICE_S
            compare = partial(slowdowns, slices=args.slices, warm_up_s=warm_up_s)
            for workload, ratio in zip(WORKLOADS, PROFILERS[name](python, folder, compare)):
                ratios[name][workload].append(ratio)
    return ratios


def print_table(ratios):
    print(f"| Profiler | {' | '.join(WORKLOADS)} | Geometric mean (lowest to highest round) |")
    print("|---" * (len(WORKLOADS) + 2) + "|")
    for name, by_workload in ratios.items():
        medians = [median(values) for values in by_workload.values()]
        rounds = [geometric_mean(values) for values in zip(*by_workload.values())]
        cells = " | ".join(f"{value:.2f}" for value in medians)
        spread = f"{min(rounds):.3f} to {max(rounds):.3f}"
        print(f"| {name} | {cells} | {geometric_mean(medians):.3f} ({spread}) |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profilers", nargs="+", choices=PROFILERS, default=list(PROFILERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--slices", type=int, default=8, help="of each workload, in a round (8)")
    parser.add_argument("--warm-up", type=float, default=2.5, help="seconds, under profd (2.5)")
    parser.add_argument("--python", help="one that has the packages; default: from conda-forge")
    args = parser.parse_args()
    others = [name for name in args.profilers if name != "scalene"]
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as folder:
        rest = (args, Path(folder))
        ratios = measure(args.python or python_with(*USUAL), others, *rest)
        if "scalene" in args.profilers:
            ratios |= measure(python_with(*SCALENE), ["scalene"], *rest)
    print_table(ratios)


if __name__ == "__main__":
    main()
