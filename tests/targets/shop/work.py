"""What each framework's shop does. A function's name says for which request it ran, and when."""

import asyncio
import json
import os
import sys
import time

KEPT = []
SLOW_S = 0.4

# A loaded machine can hold the loop up between handing work to a pool and awaiting it. If the pool
# took the GIL then, nothing would link its work to a request yet.
sys.setswitchinterval(0.2)


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def named(name, seconds):
    def step():
        burn(seconds)

    names = {"co_name": name}
    if hasattr(step.__code__, "co_qualname"):
        names["co_qualname"] = name
    step.__code__ = step.__code__.replace(**names)
    return step


KINDS = ("order", "amend", "report", "audit", "lost")
STEPS = {
    (when, kind): named(f"{when}_{kind}", 0.002)
    for when in ("before", "view", "after")
    for kind in KINDS
}


def do(when, kind):
    if kind in KINDS:
        STEPS[when, kind]()


def log(**facts):
    with open(os.environ["SHOP_LOG"], "a") as file:
        file.write(json.dumps(facts) + "\n")


def keep():
    KEPT.append(bytearray(1 << 20))  # KEEP


def pay(key):
    start = time.time()
    time.sleep(0.012)  # USUAL WAIT
    if "slow" in key:
        time.sleep(SLOW_S)  # RARE WAIT
    log(key=key, start=start, end=time.time())


async def pay_async(key):
    start = time.time()
    await asyncio.sleep(0.012)  # USUAL AWAIT
    if "slow" in key:
        await asyncio.sleep(SLOW_S)  # RARE AWAIT
    log(key=key, start=start, end=time.time())


def gather_crowd():
    KEPT.extend(asyncio.ensure_future(asyncio.sleep(600)) for _ in range(1000))


async def linger():
    start = time.time()
    await asyncio.sleep(3)  # LONG AWAIT
    log(start=start, end=time.time())


async def follow_up(request):
    await asyncio.get_running_loop().run_in_executor(None, time.sleep, 1)
    log(key="followed up")


def wsgi_middleware(app):
    def wrapped(environ, start_response):
        kind = environ.get("HTTP_KIND")
        do("before", kind)
        response = app(environ, start_response)
        do("after", kind)
        return response

    return wrapped
