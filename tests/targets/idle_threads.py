"""One busy thread among parked ones: argv[2] of them, or 300."""

import sys
import threading

from harness import SPIN_TOTAL, ready, run

gate = threading.Lock()
gate.acquire()


def parked(depth):
    if depth:
        return parked(depth - 1)
    gate.acquire()  # WAIT


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


threading.stack_size(512 * 1024)
for _ in range(int(sys.argv[2]) if len(sys.argv) > 2 else 300):
    threading.Thread(target=parked, args=(10,), daemon=True).start()
ready()
run(spin)
