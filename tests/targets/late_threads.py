"""Threads that start on request, one from another. Answers with each one's id and CPU time."""

import threading
import time

from harness import answer, requests

spent = {}


def first(total=0):
    inner = threading.Thread(target=second)
    inner.start()
    while time.thread_time() < 0.2:
        for i in range(50000): total ^= i  # FIRST
    inner.join()
    spent["FIRST"] = threading.get_native_id(), time.thread_time()


def second(total=0):
    while time.thread_time() < 0.4:
        for i in range(50000): total ^= i  # SECOND
    spent["SECOND"] = threading.get_native_id(), time.thread_time()


for _ in requests():
    outer = threading.Thread(target=first)
    outer.start()
    outer.join()  # WAIT
    answer(spent)
