"""Tasks that measure their own time. Each line of input names a scene to play out."""

import asyncio
import collections
import contextvars
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

from harness import answer, requests

clock = time.monotonic
spent = collections.Counter()
stretches = collections.defaultdict(list)


def burn(kind, seconds):
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        sum(range(2000))
    spent[kind] += time.thread_time() - start


async def polite(kind):
    """Keeps the loop busy, but never for long at once."""
    for _ in range(300):
        burn(kind, 0.0005)
        await asyncio.sleep(0)


async def anonymous():
    await polite("anonymous")


async def inner(seconds):
    start = clock()
    await asyncio.sleep(seconds)  # SLEEPS
    spent["SLEEPS"] += clock() - start


async def outer(seconds):
    await inner(seconds)


async def listener(event):
    start = clock()
    await event.wait()  # LISTENS
    spent["LISTENS"] += clock() - start


async def rude():
    for seconds in (0.1, 0.3):
        start = clock()
        time.sleep(seconds)  # BLOCKS
        stretches["BLOCKS"].append(clock() - start)
        await asyncio.sleep(0.01)
    start, end = clock(), time.thread_time() + 0.15
    any(sum(range(50000)) < 0 for _ in iter(lambda: time.thread_time() < end, False))  # SPINS
    stretches["SPINS"].append(clock() - start)


async def mixed():
    event = asyncio.Event()
    waiting = [asyncio.create_task(listener(event)) for _ in range(3)]
    await asyncio.gather(*(outer(1) for _ in range(5)))
    start = clock()
    await asyncio.gather(anonymous(), asyncio.create_task(polite("named"), name="named"))
    spent["polite wall"] = clock() - start
    await asyncio.create_task(rude())
    event.set()
    await asyncio.wait(waiting)


async def repeat(until):
    while clock() < until:
        await inner(0.5)


async def crowd():
    """10,000 tasks, each with a name of its own, of which a quarter keep waking."""
    event, until = asyncio.Event(), clock() + 6
    tasks = [
        asyncio.create_task(listener(event) if n % 4 else repeat(until), name=f"client-{n}")
        for n in range(10000)
    ]
    await asyncio.sleep(until - clock())
    event.set()
    await asyncio.wait(tasks)


def inside(seconds):
    burn("inside", seconds)


def outside(seconds):
    burn("outside", seconds)


own = contextvars.ContextVar("own")


async def brief():
    inside(0.002)


async def lasting():
    own.set(1)
    await inner(0.5)
    for _ in range(30):
        inside(0.005)
        await asyncio.sleep(0)


async def bystander(event):
    await listener(event)
    for _ in range(30):
        outside(0.005)
        await asyncio.sleep(0)


async def windowed():
    import profd

    event = asyncio.Event()
    before = asyncio.create_task(bystander(event))
    with profd.window("request"), profd.window("step"):
        await asyncio.sleep(0.3)
        await asyncio.create_task(lasting(), name="child")
        event.set()
        for _ in range(75):
            await asyncio.create_task(brief())
        await before
        await asyncio.sleep(0.3)


async def story():
    start = clock()
    await inner(0.4)
    time.sleep(0.3)
    await inner(0.4)
    spent["story"] = clock() - start


async def traced():
    await asyncio.sleep(0.3)
    await asyncio.create_task(story(), name="story")
    await asyncio.sleep(0.3)


async def pooled():
    with ProcessPoolExecutor(1) as pool:
        await asyncio.get_running_loop().run_in_executor(pool, time.sleep, 0.5)  # POOLED


async def beside():
    thread = threading.Thread(target=asyncio.run, args=[outer(1)], name="second")
    thread.start()
    await asyncio.sleep(2)
    thread.join()


async def hasty():
    burn("hasty", 0.15)


async def eager():
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    await asyncio.create_task(hasty())


async def play(scene):
    # The first sample in the loop is what starts the watch.
    await asyncio.sleep(0.4)
    await globals()[scene]()
    await asyncio.sleep(0.1)


if __name__ == "__main__":
    run = asyncio.run
    if sys.argv[1:] == ["uvloop"]:
        import uvloop

        run = uvloop.new_event_loop().run_until_complete
    for (name,) in requests():
        spent.clear()
        run(play(name))
        answer({**spent, **stretches})
