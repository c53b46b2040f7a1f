"""Starts two multiprocessing workers by the method named. Answers with each one's CPU time."""

import multiprocessing
import os
import time

from harness import answer, requests


def work(results, total=0):
    start = time.thread_time()
    while time.thread_time() - start < 0.4:
        for i in range(50000): total ^= i  # HOT
    results.put((os.getpid(), time.thread_time() - start))


if __name__ == "__main__":
    for (method,) in requests():
        context = multiprocessing.get_context(method)
        results = context.SimpleQueue()
        workers = [context.Process(target=work, args=(results,)) for _ in range(2)]
        for worker in workers:
            worker.start()
        spent = [results.get() for _ in workers]
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0
        answer(spent)
