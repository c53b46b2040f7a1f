"""One line keeps up to 20 MB/s, beside bigger short-lived buffers and an untouched mapping."""

import mmap
import time

from harness import SPIN_TOTAL, ready, run

kept = []


def step():
    kept.append(b"k" * 200000)  # ALLOC
    total = 0
    for i in range(20000): total += i  # HOT
    mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE).close()  # RESERVED
    size = len(b"t" * 2000000)  # CHURN
    if len(kept) > 2500:
        kept.clear()
    time.sleep(0.008)  # WAIT
    return total == SPIN_TOTAL and size == 2000000


ready()
run(step)
