"""Recording a target at a known rate, and reading the right part of what profctl says."""

import platform
import re
from collections import Counter, namedtuple

from . import process

# A true 1 kHz: one second of CPU time gives a thousand samples, however loaded the machine is.
FULL_RATE = ("-r", "1000", "--max-overhead", "0")
TRIGGERS = {"cpu-clock": (), "timer": ("--trigger", "timer"), "nonblocking": ("--nonblocking",)}

Frame = namedtuple("Frame", "function file line")


def attach(profd, pid, *flags):
    return profd.profd("attach", pid, *FULL_RATE, *flags)


def let_agent_in(target):
    """On aarch64 the agent enters a sleeping allocations.py only once that has run for a while."""
    if platform.machine() == "aarch64":
        process.wait_until(lambda: target.ask("churn") or target.ask("is_hooked"), "the agent")


def record(profd, target, cpu_seconds, *flags, pid=None):
    """Attaches for that much of the target's CPU time, lets it finish, and returns the report."""
    attach(profd, pid or target.pid, *flags)
    target.burn(cpu_seconds, pid)
    target.finish()
    return profd.report()


def on_line(report, target, mark, column="cpu_s"):
    """A column's sum over the rows of the target's marked line."""
    line, name = target.line(mark), "/" + target.script.name
    rows = [row for row in report["rows"] if row["line"] == line and row["file"].endswith(name)]
    return sum(row.get(column, 0) for row in rows)


def share(report, target, mark):
    """The marked line's part of all CPU time."""
    assert report["totals"]["cpu_s"] > 0, report
    return on_line(report, target, mark) / report["totals"]["cpu_s"]


def lost_share(report):
    lost = sum(report["samples"]["lost"].values())
    return lost / (lost + report["samples"]["taken"])


def stacks(profd, *flags):
    """The weight of each stack, a tuple of Frames from the root."""
    weights = Counter()
    for row in profd.profctl("export", "-f", "collapsed", "-o", "-", *flags).stdout.splitlines():
        frames, _, count = row.rpartition(" ")
        weights[tuple(map(parse_frame, frames.split(";")))] += int(count)
    return weights


def parse_frame(text):
    match = re.fullmatch(r"(.*?) \((.*):(\d+)\)", text)
    return Frame(match[1], match[2], int(match[3])) if match else Frame(text, "", 0)


def calls(weights):
    """The weight of each (caller, callee) pair of function names."""
    pairs = Counter()
    for stack, weight in weights.items():
        for caller, callee in zip(stack, stack[1:]):
            pairs[caller.function, callee.function] += weight
    return pairs
