"""Its own child stops and continues it, like a CPU limiter: it must do as it is told."""

import mmap
import os
import signal
import sys
import time

from harness import SPIN_TOTAL, lifetime, ready

BEATS, DONE = 0, 1
shared = memoryview(mmap.mmap(-1, 16)).cast("Q")


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


def limit(pid):
    """Returns the number of stops during which the process went on working."""
    leaks = 0
    while not shared[DONE] and os.getppid() == pid:
        os.kill(pid, signal.SIGSTOP)
        before = shared[BEATS]
        time.sleep(0.05)
        leaks += shared[BEATS] > before + 1
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.08)
    return min(leaks, 100)


me = os.getpid()
ready()
child = os.fork()
if child == 0:
    os._exit(limit(me))
for _ in lifetime():
    shared[BEATS] += spin()
shared[DONE] = 1
status = os.waitpid(child, 0)[1]
sys.exit(f"disturbed: ran during {status >> 8} stops" if status else 0)
