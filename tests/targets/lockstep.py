"""Work that repeats exactly 997 times a second of the clock named. Answers with each CPU time.

That is in step with a sampler at the same rate, but not with the kernel's scheduling tick.
"""

import time

from harness import answer, requests

PERIOD_NS, SPLIT_NS = 10**9 // 997, 300000

for name, seconds in requests():
    now = getattr(time, name)
    spent = {"EARLY": 0.0, "LATE": 0.0}
    while sum(spent.values()) < float(seconds):
        start = time.thread_time()
        while now() % PERIOD_NS < SPLIT_NS: sum(range(500))  # EARLY
        middle = time.thread_time()
        while now() % PERIOD_NS >= SPLIT_NS: sum(range(500))  # LATE
        spent["EARLY"] += middle - start
        spent["LATE"] += time.thread_time() - middle
    answer(spent)
