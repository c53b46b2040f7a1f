"""Tasks that wait in every way. Answers each line of input with what asyncio says of them."""

import asyncio
import sys
import threading
import time
import types

from harness import answer, requests

began = {}
known = {}
loops = []


async def nap(seconds):
    began[asyncio.current_task().get_name()] = time.monotonic()
    await asyncio.sleep(seconds)


async def fetch():
    await nap(600)


async def consume(queue):
    began[asyncio.current_task().get_name()] = time.monotonic()
    await queue.get()


async def ticker(queue):
    while True:
        asyncio.get_running_loop().call_later(0.01, queue.put_nowait, None)
        await queue.get()


async def stream():
    yield await asyncio.Event().wait()


async def streamer():
    async for _ in stream():
        pass


@types.coroutine
def legacy():
    yield from fetch()


class Wrapped:
    def __await__(self):
        return old_style().__await__()


async def old_style():
    await legacy()


async def wrapped():
    await Wrapped()


async def wait_on(future):
    await future


async def wait_for_all(*tasks):
    await asyncio.wait(tasks)


async def grouped():
    async with asyncio.TaskGroup() as group:
        for n in range(2):
            group.create_task(fetch(), name=f"member-{n}")
        await asyncio.Event().wait()


async def circle(name):
    await asyncio.sleep(0)
    await known[name]


def hold():
    answer("holding")
    while True:
        time.sleep(600)  # HOLDS


async def hog():
    await asyncio.sleep(0)
    known["late"] = asyncio.create_task(fetch(), name="late")
    hold()


def start(name, coroutine, factory=None):
    known[name] = (factory or asyncio.create_task)(coroutine, name=name)
    return known[name]


async def main():
    loops.append(asyncio.get_running_loop())
    asyncio.current_task().set_name("main")
    queue = asyncio.Queue()
    for n in range(int(sys.argv[1])):
        known[n] = asyncio.create_task(consume(queue))
    await start("finished", asyncio.sleep(0))
    start("in python", fetch(), asyncio.tasks._PyTask)
    start("subclass", fetch(), type("Mine", (asyncio.Task,), {}))
    start("streamer", streamer())
    start("wrapped", wrapped())
    start("\x1b[31m\udc80\n", wait_on(loops[0].create_future()))
    start("chicken", circle("egg"))
    start("egg", circle("chicken"))
    if sys.version_info >= (3, 11):
        start("grouped", grouped())
    start("waiter", wait_for_all(start("left", fetch()), start("right", fetch())))
    await asyncio.gather(asyncio.gather(start("a", fetch()), start("b", fetch())), known["waiter"])


class Impostor:
    def __init__(self):
        self._coro, self._name, self._loop, self._fut_waiter = 5, [], 3, self


def spoil():
    registry = getattr(asyncio.tasks, "_scheduled_tasks", None)
    registry = asyncio.tasks._all_tasks if registry is None else registry
    known["impostor"] = Impostor()
    registry.add(known["impostor"])
    registry.data.update([7, "no reference"])
    endless = asyncio.gather(start("inside", fetch()))
    endless._children.append(endless)
    start("outside", wait_on(endless))
    loops[0].call_soon(answer, "spoilt")


def chain(awaitable):
    """As far as Python can follow it."""
    frame = getattr(awaitable, "cr_frame", None) or getattr(awaitable, "gi_frame", None)
    if frame is None:
        return []
    inner = getattr(awaitable, "cr_await", None) or getattr(awaitable, "gi_yieldfrom", None)
    return [[frame.f_code.co_name, frame.f_lineno], *chain(inner)]


async def describe():
    for _ in range(5):
        await asyncio.sleep(0)
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    return {"chains": {task.get_name(): chain(task.get_coro()) for task in tasks}, "began": began}


threading.Thread(target=asyncio.run, args=[main()], daemon=True).start()
while "b" not in known:
    time.sleep(0.01)
for (command,) in requests():
    if command == "describe":
        answer(asyncio.run_coroutine_threadsafe(describe(), loops[0]).result())
    elif command == "tick":
        loops[0].call_soon_threadsafe(lambda: start("ticker", ticker(asyncio.Queue())))
        answer(True)
    elif command == "spoil":
        loops[0].call_soon_threadsafe(spoil)
    else:
        loops[0].call_soon_threadsafe(lambda: start("hog", hog()))
