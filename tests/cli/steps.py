"""Steps for saved files: what a thread or a task was seen doing."""

from cli.profiles import NS, PROCESS, frame, row
from cli.service import START_NS

RUNNING, WAITING, AWAITING, ENDED = range(4)


def call(function, line):
    return frame(function, "/a.py", 1, line)


def step(second, *stack, state=RUNNING, owner=PROCESS, **more):
    time_ns = START_NS + round(second * NS)
    return {**row(*stack, owner=owner), "time_ns": time_ns, "state": state, **more}
