"""Four lines of unequal cost and a sleep. Answers with the CPU time of each, by its own clock."""

import random
import time
import zlib

from harness import answer, requests

TEXT = bytes(random.choices(b"abcdefgh", k=40000))


def called(count):
    for i in range(count): count ^= i  # CALLED


def work(seconds):
    spent = dict.fromkeys(["LOOP", "COMPREHENSION", "CALLED", "COMPRESS"], 0.0)
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        total, count = 0, random.randrange(20000, 60000)
        clock = [time.thread_time()]
        for i in range(4 * count): total += i  # LOOP
        clock.append(time.thread_time())
        [i & 7 for i in range(count)]  # COMPREHENSION
        clock.append(time.thread_time())
        called(2 * count)
        clock.append(time.thread_time())
        zlib.compress(TEXT)  # COMPRESS
        clock.append(time.thread_time())
        time.sleep(0.002)  # WAIT
        for mark, before, after in zip(spent, clock, clock[1:]):
            spent[mark] += after - before
    return {"lines": spent, "total": time.thread_time() - start}


for (seconds,) in requests():
    answer(work(float(seconds)))
