"""A busy thread 30 calls deep beside sleeping ones. usage: meter.py SLEEPERS

For each line of input, a number of seconds, answers with the share of them that it was stalled.
"""

import sys
import threading
import time

DEPTH = 30
# Far above one turn of the loop, and far below the cheapest stop.
STALL_NS = 3000


def down(depth, then):
    return down(depth - 1, then) if depth else then()


def measure():
    now = time.perf_counter_ns
    print("ready", flush=True)
    for line in iter(sys.stdin.readline, ""):
        start = last = now()
        end, stalled = start + int(float(line) * 1e9), 0
        while last < end:
            current = now()
            if current - last > STALL_NS:
                stalled += current - last
            last = current
        print(stalled / (last - start), flush=True)


never = threading.Event()
for _ in range(int(sys.argv[1])):
    threading.Thread(target=down, args=(DEPTH, never.wait), daemon=True).start()
down(DEPTH, measure)
