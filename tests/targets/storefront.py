"""A service with each fault that the manual's examples look for.

It has a leak, asyncio tasks and a line that blocks their loop. It answers
`deadlock`, and `regress`, after which a new function is hot.
"""

import asyncio
import json
import threading
import time

from harness import answer, requests

SESSIONS = []
REGRESSED, RENDERING = threading.Event(), threading.Event()


class Session(bytearray):
    pass


def price():
    return sum(range(100_000))  # HOT


def audit():
    return sum(range(1_500_000))  # REGRESSION


def remember(body):
    SESSIONS.append(Session(body))  # LEAK


def traffic():
    body, reply = bytes(30_000), bytes(20_000)
    while True:
        json.dumps(price())
        if REGRESSED.is_set():
            audit()
        remember(body)
        remember(reply)
        time.sleep(0.02)


async def consume(queue):
    await queue.get()  # AWAIT


async def render():
    while True:
        await asyncio.sleep(0.2)
        RENDERING.set()
        time.sleep(0.1)  # BLOCK


async def main():
    queue = asyncio.Queue()
    await asyncio.gather(render(), *(consume(queue) for _ in range(3)))


def transfer(first, second, both_hold_one):
    with first:
        both_hold_one.wait()
        with second:  # DEADLOCK
            pass


def start(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def deadlock():
    a, b, barrier = threading.RLock(), threading.RLock(), threading.Barrier(2)
    start(transfer, a, b, barrier)
    start(transfer, b, a, barrier)


start(traffic)
start(asyncio.run, main())
RENDERING.wait()
steps = {"deadlock": deadlock, "regress": REGRESSED.set}
for (step,) in requests():
    answer(steps[step]())
