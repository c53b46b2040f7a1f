"""System calls far shorter than a sampling period, between pure loops.

Answers with the CPU time of each line, shared out by a clock that makes no system call of its own.
Turns in which the thread lost the CPU are left out.
"""

import os
import time

from harness import answer, requests

MARKS = ("BEFORE", "READ", "AFTER", "STAT")
zero, space = os.open("/dev/zero", os.O_RDONLY), [bytearray(400000)]


def turn(now=time.perf_counter, total=0):
    start = now()
    for i in range(600): total ^= i  # BEFORE
    looped = now()
    os.readv(zero, space)  # READ
    read = now()
    for i in range(600): total ^= i  # AFTER
    looped_again = now()
    for i in range(10): os.stat("/usr/bin")  # STAT
    return looped - start, read - looped, looped_again - read, now() - looped_again


for (seconds,) in requests():
    turns, start = [], time.thread_time()
    while time.thread_time() - start < float(seconds):
        turns += [turn() for _ in range(200)]
    cpu = time.thread_time() - start
    usual = 1.5 * sorted(map(sum, turns))[len(turns) // 2]
    sums = [sum(column) for column in zip(*(each for each in turns if sum(each) < usual))]
    answer({mark: cpu * part / sum(sums) for mark, part in zip(MARKS, sums)})
