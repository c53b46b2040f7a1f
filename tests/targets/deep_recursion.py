"""Busy 5,000 frames down: leaf and root must survive, and total time must not pass 100%."""

import sys

from harness import SPIN_TOTAL, ready, run


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


def descend(depth):
    if depth:
        return descend(depth - 1)
    ready()
    run(spin)


sys.setrecursionlimit(6000)
descend(5000)  # ROOT
