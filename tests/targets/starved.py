"""Steps that wait for a CPU or for the GIL. Each answers with what its own clocks measured."""

import ctypes
import threading
import time

from harness import answer, requests

keeps_the_gil = ctypes.PyDLL(None)


def queued_s():
    with open("/proc/thread-self/schedstat") as counts:
        return int(counts.read().split()[1]) / 1e9


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000): pass  # BURN


def nap(count):
    """Wakes up while a neighbour has used up the quota, and so waits on the line of its sleep."""
    slept = 0
    for _ in range(int(count)):
        began, queued = time.monotonic(), queued_s()
        time.sleep(0.06)  # NAP
        slept += time.monotonic() - began - (queued_s() - queued)
    return slept


def alone(seconds):
    # At the very edge of a wait, the nearest sample may lie on either side.
    time.sleep(0.1)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(20000): pass  # ALONE


def doze():
    keeps_the_gil.usleep(400000)  # DOZE


def crunch():
    sum(range(30000000))  # CRUNCH


def release():
    ctypes.CDLL(None).usleep(200000)  # RELEASE


def contend(hold):
    """Returns how long another thread was asleep, waiting for the GIL that `hold` keeps."""
    began, done, waits = threading.Event(), threading.Event(), []

    def want():
        start, spent = time.monotonic(), queued_s() + time.thread_time()
        began.set()
        naps = 0
        while not done.is_set():
            time.sleep(0.002)
            naps += 0.002
        waits.append(time.monotonic() - start - naps - (queued_s() + time.thread_time() - spent))

    waiter = threading.Thread(target=want, name="waiter")
    waiter.start()
    began.wait()
    hold()
    done.set()
    waiter.join()
    return waits[0]


for step, word in requests():
    before = time.monotonic(), queued_s()
    result = globals()[step](globals().get(word) or float(word))
    answer({"wall": time.monotonic() - before[0], "queued": queued_s() - before[1], "own": result})
