"""Works, starts brief threads, and answers each line with the longest that it was held since.

Held is time neither on a CPU nor queued for one, so a loaded machine does not count.
"""

import _thread
import ctypes
import os
import select
import threading
import time

from harness import answer, ready

schedstat = os.open("/proc/thread-self/schedstat", os.O_RDONLY)


def sleeper():
    poller, events = select.epoll(), ctypes.create_string_buffer(64)
    ctypes.CDLL(None).epoll_wait(poller.fileno(), events, 1, -1)
    os.write(2, b"disturbed: the sleeping thread was woken\n")
    os._exit(1)


def queued():
    return int(os.pread(schedstat, 100, 0).split()[1]) / 1e9


def held_so_far():
    while True:
        before = queued()
        off_cpu = time.monotonic() - time.thread_time()
        # Otherwise we were queued between the readings, and they do not belong together.
        if queued() == before:
            return off_cpu - before


threading.Thread(target=sleeper, daemon=True).start()
ready()
last, worst, turn = held_so_far(), 0.0, 0
while True:
    assert sum(range(30000)) == 449985000  # HOT
    blocks = [b"%d" % size * size for size in range(1000, 1020)]
    assert all(bytearray(block) == block[:4] * int(block[:4]) for block in blocks)
    turn += 1
    if turn % 20 == 0:
        _thread.start_new_thread(int, ())
    asked = select.select([0], [], [], 0)[0]
    now = held_so_far()
    worst, last = max(worst, now - last), now
    if asked:
        if not os.read(0, 100).strip():
            break
        answer(worst)
        worst = 0.0
