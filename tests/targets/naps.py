"""Sleeps in two threads and a task, and answers with the start and length of each call."""

import asyncio
import contextlib
import threading
import time

import profd

from harness import answer, requests

calls = {}


@contextlib.contextmanager
def timed(name):
    start = time.time()
    yield
    calls[name] = start, time.time() - start


def load():
    time.sleep(0.6)


def save():
    time.sleep(0.9)


def background():
    time.sleep(1.2)


async def fetch():
    await asyncio.sleep(0.5)
    time.sleep(0.3)
    await asyncio.sleep(0.5)


async def serve():
    await asyncio.sleep(0.5)
    with profd.window("request"):
        await asyncio.sleep(0.3)
        with timed("fetch"):
            await asyncio.create_task(fetch(), name="child")
        await asyncio.sleep(0.3)


def job():
    with timed("background"):
        helper = threading.Thread(target=background, name="helper")
        helper.start()
        helper.join()
    with timed("load"):
        load()
    with profd.window("saving"):
        time.sleep(0.3)
        with timed("save"):
            save()
        time.sleep(0.3)
    asyncio.run(serve())


for _ in requests():
    with timed("job"):
        job()
    answer(calls)
