"""What the targets share.

A target prints `ready`, runs for argv[1] seconds or until a line arrives on a pipe at standard
input, and exits 0 only if it was undisturbed. Comments such as HOT, WAIT and ALLOC mark the lines
that a profile must name. Targets that measure themselves do one step for each line of input and
answer in JSON.
"""

import json
import os
import select
import stat
import sys
import time

SPIN_TOTAL = 199990000


def ready():
    # In one write, since the workers of a server share their output.
    print("ready\n", end="", flush=True)


def answer(value):
    print(json.dumps(value), flush=True)


def requests():
    """Says `ready`, then yields the words of each line of input up to an empty one."""
    ready()
    for line in iter(sys.stdin.readline, ""):
        if not line.strip():
            return
        yield line.split()


def lifetime(seconds=None):
    """Yields until the time is up or the test asks for the end."""
    if seconds is None:
        seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 120.0
    listening = stat.S_ISFIFO(os.fstat(0).st_mode)
    now = next_look = time.monotonic()
    end = now + seconds
    while now < end:
        yield
        now = time.monotonic()
        if listening and now >= next_look:
            next_look = now + 0.05
            if select.select([0], [], [], 0)[0]:
                if os.read(0, 1):
                    return
                listening = False


def run(step, seconds=None):
    """Repeats step(), which says whether it got the right answer."""
    for _ in lifetime(seconds):
        if not step():
            sys.exit("disturbed: wrong answer")
