"""Forbids itself nearly every system call, and allocates on request. argv[1] is filter.c, built.

After `hand_over` a worker thread answers, and the main thread waits without asking for the GIL.
"""

import ctypes
import os
import sys
import threading
import time

from hooks import is_hooked  # noqa: F401

import harness

TOTAL = 60 << 20
library = ctypes.CDLL(sys.argv[1])
libc = ctypes.CDLL(None)
requests = harness.requests()
kept = []


def forbid(way):
    return library[way]()


def allocate():
    out = [None] * (TOTAL // 4000)
    for i in range(len(out)):
        out[i] = bytes(4000)  # KEPT
    kept.append(out)
    return len(out) * sys.getsizeof(out[0])


def use_every_hook():
    """Small objects, copies, and a mapping that is large enough to be measured as it goes."""
    words = [str(number) * 9 for number in range(300_000)]
    libc.mmap.restype = ctypes.c_void_p
    size = ctypes.c_size_t(4 << 20)
    pages = ctypes.c_void_p(libc.mmap(None, size, 3, 0x22, -1, ctypes.c_long(0)))
    ctypes.memset(pages, 1, size.value)
    return libc.munmap(pages, size) == 0 and len("".join(words)) > 0


def drop():
    kept.clear()


def hand_over():
    def work():
        time.sleep(0.1)
        harness.answer(threading.get_native_id())
        serve()

    # With one arena, malloc needs no mprotect.
    libc.mallopt(-8, 1)
    threading.Thread(target=work).start()
    os.read(os.pipe()[0], 1)


def serve():
    for name, *arguments in requests:
        harness.answer(globals()[name](*arguments))
    os._exit(0)


serve()
