"""Lines that sleep, block, work, or do both. Answers with the wall and CPU time of each."""

import os
import threading
import time

from harness import answer, requests

held = threading.Lock()
held.acquire()


def sleep():
    time.sleep(0.5)  # SLEEP


def lock():
    held.acquire(timeout=0.3)  # LOCK


def mixed():
    # Each wait is about as long as a poll, and is seen to within half of that.
    for _ in range(120): time.sleep(0.01 + 0 * sum(range(400000)))  # MIXED


def busy(total=0):
    for i in range(8000000): total ^= i  # BUSY


for _ in requests():
    lines = {}
    for step in (sleep, lock, mixed, busy):
        wall, cpu = time.monotonic(), time.thread_time()
        step()
        lines[step.__name__.upper()] = time.monotonic() - wall, time.thread_time() - cpu
    answer({"lines": lines, "cores": len(os.sched_getaffinity(0))})
