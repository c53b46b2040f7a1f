"""Recording a target at a known rate, and reading the right part of what profctl says."""

import re
from collections import Counter, namedtuple

# A true 1 kHz: one second of CPU time gives a thousand samples, however loaded the machine is.
FULL_RATE = ("-r", "1000", "--max-overhead", "0")

Frame = namedtuple("Frame", "function file line")


def attach(profd, pid, *flags):
    done = profd.profd("attach", pid, *FULL_RATE, *flags)
    if not profd.way.starts_held:
        # Otherwise a test could pass by some other way than the one in its name.
        recordings = profd.recordings()
        assert any(map(profd.way.is_in_use, recordings)), recordings
    return done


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
