"""Works with every signal blocked: from the start, or only once asked.

Answers with the CPU time of the work and the signals that are pending after it.
"""

import signal
import sys
import time

from harness import answer, requests


def block():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


if sys.argv[1] == "early":
    block()
for (seconds,) in requests():
    block()
    total, start = 0, time.thread_time()
    while time.thread_time() - start < float(seconds):
        for i in range(50000): total ^= i  # HOT
    answer({"cpu": time.thread_time() - start, "pending": sorted(signal.sigpending())})
