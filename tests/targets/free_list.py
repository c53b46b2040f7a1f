"""healthy() keeps nothing, but leaky() gets its dicts from CPython's free list."""

import time

from harness import ready, run

KEPT = []


def healthy():
    return len([{"id": n, "v": 1} for n in range(70)])


def leaky():
    KEPT.append([{"id": n, "v": 1} for n in range(70)])  # ALLOC


def step():
    count = healthy()
    leaky()
    time.sleep(0.005)
    return count == 70


ready()
run(step)
