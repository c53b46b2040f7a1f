"""Grows in the way that is named, and answers with what the kernel says of its resident memory."""

import mmap
import time

from harness import answer, requests

SIZE = 96 << 20
kept, slots = [], [None] * 500000


def kernel_says(field):
    with open("/proc/self/status") as status:
        return next(int(row.split()[1]) << 10 for row in status if row.startswith(field + ":"))


def mapping(advice):
    region = mmap.mmap(-1, SIZE, flags=mmap.MAP_PRIVATE)  # RESERVE
    region.madvise(advice)
    kept.append(region)
    return region


def plain():
    kept.append(b"x" * SIZE)  # PLAIN


def objects():
    # A list that grows by itself touches memory that is given back, and so is not in the answer.
    for i in range(500000): slots[i] = i, i  # OBJECTS


def huge():
    region = mapping(mmap.MADV_HUGEPAGE)
    for offset in range(0, SIZE, mmap.PAGESIZE): region[offset] = 1  # HUGE


def read(advice=mmap.MADV_NOHUGEPAGE):
    region = mapping(advice)
    with open("/dev/zero", "rb", buffering=0) as zero:
        zero.readinto(region)  # READ


def read_huge():
    read(mmap.MADV_HUGEPAGE)


def load_numpy():
    global numpy
    import numpy


def array():
    kept.append(numpy.arange(SIZE // 8))  # ARRAY


def storm_and_rest():
    for _ in range(120):
        with mmap.mmap(-1, 2500 * mmap.PAGESIZE) as pages:
            pages[:: mmap.PAGESIZE] = bytes(2500)
    time.sleep(1)


def spike():
    len(b"x" * 2 * SIZE)


for (name,) in requests():
    before = kernel_says("RssAnon")
    globals()[name.lower()]()
    grown = kernel_says("RssAnon") - before
    answer({"grown": grown, "rss": kernel_says("VmRSS"), "max_rss": kernel_says("VmHWM")})
