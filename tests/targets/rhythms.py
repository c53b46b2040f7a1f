"""Work and waits in the rhythms of a quiet service. Each answers with its own measurements."""

import asyncio
import mmap
import time

from harness import answer, requests

kept = []


def brief_waits(rounds):
    """Each follows a sleep that is long enough for the thread to be left alone."""
    waited = 0.0
    for _ in range(rounds):
        time.sleep(0.25)
        start = time.monotonic()
        time.sleep(0.004)  # BRIEF
        waited += time.monotonic() - start
    return waited


def rare_waits(rounds):
    waited = 0.0
    for _ in range(rounds):
        until = time.monotonic() + 0.8
        while time.monotonic() < until: pass
        start = time.monotonic()
        time.sleep(0.4)  # RARE
        waited += time.monotonic() - start
    return waited


def fresh(size):
    region = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    region.madvise(mmap.MADV_NOHUGEPAGE)
    return region


def small_growth(rounds):
    for _ in range(rounds):
        with fresh(20 << 20) as big:
            for at in range(0, len(big), mmap.PAGESIZE): big[at] = 1  # TEMPORARY
        time.sleep(0.1)
        kept.append(small := fresh(256 << 10))
        for at in range(0, len(small), mmap.PAGESIZE): small[at] = 1  # KEPT
        time.sleep(0.1)
    return sum(map(len, kept))


def event_loop(rounds):
    async def serve(spent=0.0):
        for _ in range(rounds):
            start = time.thread_time()
            for _ in range(100000): pass  # HANDLER
            spent += time.thread_time() - start
            await asyncio.sleep(0.002)
        return spent

    return asyncio.run(serve())


for name, rounds in requests():
    answer(globals()[name](int(rounds)))
