"""Keeps large blocks under several kinds of stack, and answers with each as Python shows it."""

import asyncio
import os
import socket
import sys

from hooks import churn, is_hooked  # noqa: F401

import harness

BLOCK_BYTES = 1 << 20
FLUSH = b'{"method":"io.profd.Fetch","parameters":{"flush":true,"after":9999999999}}\0'
kept, seen = [], []


def callers():
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append([frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    seen.append(stack[::-1])


def keep():
    kept.append(callers() or bytes(BLOCK_BYTES))


class Built:
    def __init__(self):
        keep()


def generate():
    yield keep()
    yield list(map(lambda _: Built(), [0]))


def descend(depth):
    return descend(depth - 1) if depth else keep()


def varied():
    list(generate())
    descend(300)
    # Each of these code objects is freed before the next is made, mostly at the same address.
    for number in range(100):
        exec(compile("\n" * (number % 7) + "keep()", f"/made/é{number:03}.py", "exec"))
    return seen


def barrier():
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ["PROFD_SOCKET"])
        link.sendall(FLUSH)
        while not link.recv(65536).endswith(b"\0"):
            pass


def tasks():
    """Two tasks in two windows take turns on the very same lines."""
    import profd

    async def work(name, blocks):
        with profd.window(name):
            barrier()
            for _ in range(10):
                await asyncio.sleep(0)
                kept.append(bytes(blocks * BLOCK_BYTES))
            barrier()

    async def together():
        await asyncio.gather(work("left", 1), work("right", 3))

    asyncio.run(together())
    return {"left": 10 * BLOCK_BYTES, "right": 30 * BLOCK_BYTES}


for name, *arguments in harness.requests():
    harness.answer(globals()[name](*arguments))
