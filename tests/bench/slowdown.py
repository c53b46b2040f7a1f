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

WORKLOADS = ["json", "templates", "ast", "flask", "pandas", "objects"]
SCRIPT = Path(__file__).with_name("workloads.py")
# conda-forge has Scalene only for older versions than memray.
USUAL = ("with-memray", "python=3.13", "memray=1.19.2")
SCALENE = ("with-scalene", "python=3.11", "scalene=1.5.51")
RATE_HZ = 99
# Long enough for profd's agent to unhook itself after a detach.
WARM_UP_S = 0.1


@contextmanager
def started(command):
    target = Target([*command, SCRIPT], env={"OPENBLAS_NUM_THREADS": "1"})
    try:
        while target.readline() != "ready":
            pass
        yield target
    finally:
        target.kill()


@contextmanager
def attached(start, plain, python, folder):
    with start(plain.pid, RATE_HZ, folder):
        yield plain


def profd(*flags):
    return partial(attached, partial(samplers.profd, flags=["--max-overhead", "2", *flags]))


def launched(*words):
    """For the profilers that must start the program."""
    return lambda plain, python, folder: started(
        [python, *(word.format(folder=folder) for word in words)]
    )


PROFILERS = {
    "none": partial(attached, samplers.nothing),
    "profd-heap": profd("--heap"),
    "memray": launched("-m", "memray", "run", "-q", "-f", "-o", "/dev/null"),
    "scalene": launched("-m", "scalene", "--cli", "--outfile", "{folder}/scalene.txt"),
    "tracemalloc": launched("-X", "tracemalloc=40"),
    "profd": profd(),
    "py-spy": partial(attached, samplers.py_spy),
    "profd-nonblocking": profd("--nonblocking"),
    "austin": partial(attached, samplers.austin),
}


def python_with(name, *packages):
    found = environments.fetch(name, "python", *packages, "pandas", "flask")
    return found or sys.exit(f"could not fetch {' '.join(packages)}")


def speeds(target, seconds):
    found = {}
    for name in WORKLOADS:
        target.ask(f"{name} {WARM_UP_S}")
        found[name] = target.ask(f"{name} {seconds}")
    return found


def measure(python, names, rounds, seconds, folder):
    """Each profiled pass lies between two plain ones, and is compared with their mean."""
    ratios = {name: {workload: [] for workload in WORKLOADS} for name in names}
    with started([python]) as plain:
        before = speeds(plain, seconds)
        for number in range(rounds):
            print(f"round {number + 1} of {rounds}", file=sys.stderr)
            for name in random.sample(names, len(names)):
                with PROFILERS[name](plain, python, folder) as target:
                    profiled = speeds(target, seconds)
                after = speeds(plain, seconds)
                for work in WORKLOADS:
                    ratios[name][work].append((before[work] + after[work]) / 2 / profiled[work])
                before = after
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
    parser.add_argument("--seconds", type=float, default=0.5, help="of each workload (0.5)")
    parser.add_argument("--python", help="one that has the packages; default: from conda-forge")
    args = parser.parse_args()
    others = [name for name in args.profilers if name != "scalene"]
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as folder:
        rest = (args.rounds, args.seconds, Path(folder))
        ratios = measure(args.python or python_with(*USUAL), others, *rest)
        if "scalene" in args.profilers:
            ratios |= measure(python_with(*SCALENE), ["scalene"], *rest)
    print_table(ratios)


if __name__ == "__main__":
    main()
