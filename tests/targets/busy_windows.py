"""Opens windows by the thousand, and answers with what its own clocks saw."""

import asyncio
import atexit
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


def keep_pace():
    """Waits while the module holds windows back, so that a loaded machine loses none."""
    while any(link.late for link in profd._links):
        time.sleep(0.01)
        with profd.skip():
            pass
    return True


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
        keep_pace()
    return bounds


def alternate():
    for _ in range(1000):
        for work in (left, right):
            with profd.window(work.__name__):
                work()
        keep_pace()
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


def flood(count):
    for _ in range(int(count)):
        with profd.window("often"):
            pass
    return True


def slowly():
    with profd.window("slow"):
        time.sleep(0.2)
    return True


def last():
    atexit.register(flood, 1)
    return True


def users(count):
    for number in range(int(count)):
        with profd.window(f"user-{number}"):
            pass
        keep_pace()
    return True


for command, *words in requests():
    answer(getattr(sys.modules[__name__], command)(*words))
