"""All the work is done in threads that live a few milliseconds. Answers with its CPU time."""

import threading
import time

from harness import answer, requests


def job(spent):
    total, start = 0, time.thread_time()
    for i in range(100000): total += i  # HOT
    spent.append(time.thread_time() - start)


for (seconds,) in requests():
    spent = []
    while sum(spent) < float(seconds):
        worker = threading.Thread(target=job, args=(spent,))
        worker.start()
        worker.join()
    answer(sum(spent))
