"""Uses the module profd, and answers with the CPU time that each function took."""

import asyncio
import os
import socket
import sys
import threading
import time

import profd

from harness import answer, requests

SLICES, SLICE_S = 10, 0.025
FLUSH = b'{"method":"io.profd.Fetch","parameters":{"flush":true,"after":9999999999}}\0'
spent = {}
held = []


def burn(name, seconds):
    began = time.thread_time()
    while time.thread_time() < began + seconds:
        sum(range(2000))
    spent[name] = spent.get(name, 0) + time.thread_time() - began


def left(seconds):
    burn("left", seconds)


def right(seconds):
    burn("right", 1.6 * seconds)


def hidden(seconds):
    burn("hidden", seconds)


def barrier():
    """Lets the daemon catch up, so that a loaded machine does not move a window's edge."""
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ["PROFD_SOCKET"])
        for _ in range(2):
            link.sendall(FLUSH)
            while not link.recv(65536).endswith(b"\0"):
                pass


def in_thread(scope, work):
    with scope:
        barrier()
        work(SLICES * SLICE_S)


def threads():
    jobs = [(profd.window("left"), left), (profd.window("right"), right), (profd.skip(), hidden)]
    started = [threading.Thread(target=in_thread, args=job) for job in jobs]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()
    return spent


async def take_turns(work):
    barrier()
    for _ in range(SLICES):
        await asyncio.sleep(0)
        work(SLICE_S)


async def in_block():
    with profd.window("left"):
        await take_turns(left)


async def together():
    decorated = profd.window("right")(take_turns), profd.skip(take_turns)
    await asyncio.gather(in_block(), decorated[0](right), decorated[1](hidden))


def tasks():
    asyncio.run(together())
    return spent


def fork():
    readable, writable = os.pipe()
    if os.fork() == 0:
        held.append(profd.window("child"))
        held[-1].__enter__()
        barrier()
        right(SLICES * SLICE_S)
        os.write(writable, str(spent["right"]).encode())
        os._exit(0)
    os.wait()
    return float(os.read(readable, 100))


def decorated():
    @profd.mark("called")
    def same(value):
        """documented"""
        return value

    results = [same(1), same(2), same.__doc__]
    profd.mark("a\udc80b\nc")
    return results


def flood():
    count = 0
    for _ in range(5000):
        with profd.window("often"):
            count += 1
    return count


def reuse():
    with profd.window("before"):
        os.closerange(3, 100)
        ours, theirs = socket.socketpair()
    profd.mark()
    ours.sendall(b"un")
    theirs.sendall(b"touched")
    return (theirs.recv(999) + ours.recv(999)).decode()


for command, *words in requests():
    spent.clear()
    if command == "burn":
        globals()[words[0]](SLICES * SLICE_S)
        answer(spent[words[0]])
    elif command == "enter":
        held.append(profd.window(words[0]))
        answer(held[-1].__enter__())
    elif command == "mark":
        profd.mark()
        answer(True)
    else:
        answer(getattr(sys.modules[__name__], command)())
