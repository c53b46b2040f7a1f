"""One line leaks through three callers, by 1, 2 and 3 parts, and makes 30 parts of temporaries."""

import time

from harness import ready, run

kept = []


def fetch():
    return b"f" * 30000  # ALLOC


def small(): kept.append(fetch())
def medium(): kept.extend([fetch(), fetch()])
def large(): kept.extend([fetch(), fetch(), fetch()])
def healthy(): return len(fetch())


def step():
    small(), medium(), large()
    size = 0
    for _ in range(30): size += healthy()
    if len(kept) > 30000:
        kept.clear()
    time.sleep(0.01)
    return size == 900000


ready()
run(step)
