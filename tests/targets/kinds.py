"""Lines whose time is all of one kind. Runs the one named, and answers with its CPU time."""

import os
import random
import tempfile
import time
import zlib

from harness import answer, requests

READ_BYTES = 16 << 20
TEXT = bytes(random.choices(b"abcdefgh", k=200000))
# In order already, so that sorting them allocates nothing, which would be time of another kind.
NUMBERS = sorted(random.random() for _ in range(50000))
large = tempfile.TemporaryFile()
large.write(bytes(READ_BYTES))
large.flush()


def loop(total=0):
    for i in range(50000): total += i * i % 7  # LOOP


def calls(depth=18):
    return depth if depth < 2 else calls(depth - 1) + calls(depth - 2)  # CALLS


def compress():
    zlib.compress(TEXT)  # COMPRESS


def sort():
    NUMBERS.sort()  # SORT


def read():
    os.pread(large.fileno(), READ_BYTES, 0)  # READ


def multiply():
    import numpy

    a, b = numpy.full(50000, 1 + 2j), numpy.full(50000, 3j)
    for _ in range(500):
        a * b  # MULTIPLY


for name, seconds in requests():
    step, start = globals()[name.lower()], time.thread_time()
    while time.thread_time() - start < float(seconds):
        step()
    answer(time.thread_time() - start)
