"""Async SQLAlchemy, which runs the ORM in a greenlet. Two tasks load unequal numbers of rows.

With the argument "thread", the loop runs in a thread of its own.
"""

import asyncio
import collections
import sys
import threading
import time

from sqlalchemy import Column, Integer, String, event, insert, select, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import declarative_base

from harness import answer, ready

spent = collections.Counter()
kept = []


class Part(declarative_base()):
    __tablename__ = "part"
    id = Column(Integer, primary_key=True)
    label = Column(String)


def load(session, name, count):
    rows = session.execute(select(Part.id).limit(count)).all()
    before = time.thread_time()
    for _ in range(3000 * len(rows)): pass  # INSIDE
    spent[name] += time.thread_time() - before


async def heavy(session):
    await session.run_sync(load, "heavy", 1500)  # HEAVY


async def light(session):
    await session.run_sync(load, "light", 500)  # LIGHT


async def repeat(engine, step):
    for _ in range(3):
        async with AsyncSession(engine) as session:
            await step(session)


async def work(engine):
    loop = asyncio.get_running_loop()
    await asyncio.gather(*(loop.create_task(repeat(engine, step)) for step in (heavy, light)))


def query_slowly(session):
    session.execute(text("select nap(1)"))  # QUERIES


async def wait(engine):
    async with AsyncSession(engine) as session:
        before = time.monotonic()
        await session.run_sync(query_slowly)  # AWAITS
        spent["wait"] += time.monotonic() - before


def allocate(_):
    kept.extend(bytes(100_000) for _ in range(400))


async def keep(engine):
    async with AsyncSession(engine) as session:
        await session.run_sync(allocate)  # KEEPS
    spent["bytes"] = sum(map(len, kept))


def query_twice(session):
    return [session.execute(text("select 1")).scalar() for _ in range(2)]


async def switch(engine):
    """Switches as often as it can."""
    async with AsyncSession(engine) as session:
        for _ in range(100):
            spent["sum"] += sum(await session.run_sync(query_twice))
            for _ in range(100):
                spent["sum"] += await session.run_sync(lambda _: len([1]))


def spin(_):
    answer("spinning")
    while True: pass  # FOR_EVER


async def block(engine):
    async with AsyncSession(engine) as session:
        await session.run_sync(spin)  # BLOCKS


def add_nap(connection, _):
    connection.create_function("nap", 1, time.sleep)


async def main():
    engine = create_async_engine("sqlite+aiosqlite://")
    event.listen(engine.sync_engine, "connect", add_nap)
    async with engine.begin() as db:
        await db.run_sync(Part.metadata.create_all)
        await db.execute(insert(Part), [{"label": "part"}] * 2000)
    ready()
    loop = asyncio.get_running_loop()
    while command := (await loop.run_in_executor(None, sys.stdin.readline)).strip():
        spent.clear()
        await globals()[command](engine)
        answer(spent)
    await engine.dispose()


if "thread" in sys.argv:
    thread = threading.Thread(target=asyncio.run, args=(main(),))
    thread.start()
    thread.join()
else:
    asyncio.run(main())
