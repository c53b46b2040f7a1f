"""Replaces itself 0.7 s after it is ready, as in a reload: same pid, new address space."""

import os
import sys
import time

from harness import SPIN_TOTAL, ready, run


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


if "RELOADED" in os.environ:
    run(spin)
else:
    ready()
    time.sleep(0.7)  # WAIT
    os.execve(sys.executable, [sys.executable, *sys.argv], dict(os.environ, RELOADED="1"))
