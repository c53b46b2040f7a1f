"""Tasks three coroutines deep. usage: crowd.py TASKS idle|busy

Three in four wait for ever. The rest sleep; in a busy loop for a second at a time, beside one more
task that keeps the CPU busy.
"""

import asyncio
import random
import sys

COUNT, BUSY = int(sys.argv[1]), sys.argv[2] == "busy"


async def listen():
    await asyncio.Event().wait()  # LISTENS


async def poll():
    while True:
        await asyncio.sleep(random.uniform(0.5, 1.5) if BUSY else 3600)  # SLEEPS


async def client(number):
    await (listen() if number % 4 else poll())


async def main():
    tasks = [asyncio.create_task(client(number)) for number in range(COUNT)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    while BUSY:
        sum(range(50000))
        await asyncio.sleep(0)
    await asyncio.wait(tasks)


asyncio.run(main())
