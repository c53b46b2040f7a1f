"""Opens windows by the thousand, and answers with what its own clocks saw."""

import asyncio
import sys
import time

import profd

from harness import answer, requests


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def left():
    spin(0.0003)


def right():
    spin(0.0003)


def crowd():
    """One long window, and then more short ones than the daemon lists. Gives bounds on lengths."""
    bounds = {"/rare": [], "/health": []}
    for name, seconds in [("/rare", 0.3)] + [("/health", 0.00002)] * 12000:
        outside = time.monotonic_ns()
        with profd.window(name):
            inside = time.monotonic_ns()
            spin(seconds)
            least = time.monotonic_ns() - inside
        bounds[name].append((least, time.monotonic_ns() - outside))
    return bounds


def alternate():
    for _ in range(1000):
        for work in (left, right):
            with profd.window(work.__name__):
                work()
    return True


async def take_turns(work):
    waited = 0
    for _ in range(150):
        with profd.window(work.__name__):
            work()
            began = time.monotonic()
            await asyncio.sleep(0.008)
            waited += time.monotonic() - began
    return waited


async def together():
    return await asyncio.gather(*(take_turns(work) for work in [left, right] * 4))


def tasks():
    return sum(asyncio.run(together()))


def flood(count, names="1"):
    for number in range(int(count)):
        with profd.window(f"user-{number % int(names)}"):
            pass
    return True


for command, *words in requests():
    answer(getattr(sys.modules[__name__], command)(*words))
