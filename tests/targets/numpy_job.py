"""Array work beside a Python loop. Answers with the CPU time of each line."""

import time

import numpy

from harness import answer, requests

values = numpy.random.default_rng(1).random(200000)

for (seconds,) in requests():
    spent = dict.fromkeys(["SORT", "SINE", "LOOP"], 0.0)
    while sum(spent.values()) < float(seconds):
        total, clock = 0, [time.thread_time()]
        numpy.sort(values)  # SORT
        clock.append(time.thread_time())
        numpy.sin(values)  # SINE
        clock.append(time.thread_time())
        for i in range(100000): total += i  # LOOP
        clock.append(time.thread_time())
        for mark, before, after in zip(spent, clock, clock[1:]):
            spent[mark] += after - before
    answer(spent)
