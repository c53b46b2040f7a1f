"""Threads that wait in every way that a dump tells apart, and what they know of themselves.

Each line of input names scenes to start. The answer comes once their threads have come to rest,
and gives every thread's ids and stack as Python sees them.
"""

import ctypes
import os
import queue
import socket
import sys
import threading
import time

from harness import answer, requests

FOREVER = 3600
GLOBAL_LOCK = threading.Lock()


def start(name, function, *args):
    thread = threading.Thread(target=function, args=args, name=name, daemon=True)
    thread.start()
    return thread


def hold(lock, holding):
    with lock:
        holding.set()
        time.sleep(FOREVER)


def want(lock):
    with lock:  # WANT
        pass


class Account:
    def __init__(self):
        self.lock = threading.Lock()

    def hold(self, holding):
        self.lock.acquire()
        try:
            holding.set()
            time.sleep(FOREVER)
        finally:
            self.lock.release()


def contend(name, lock, holder=None):
    holding = threading.Event()
    start(f"{name}-owner", holder or (lambda event: hold(lock, event)), holding)
    holding.wait()
    start(f"{name}-waiter", want, lock)


def held_once():
    """Leaves traces of the lock in its frame, and no longer has it."""
    with GLOBAL_LOCK:
        pass
    GLOBAL_LOCK.acquire()
    GLOBAL_LOCK.release()
    former_done.set()
    time.sleep(FOREVER)


former_done = threading.Event()


def wait_in(condition, entered):
    with condition:
        entered.set()
        condition.wait()


def waits():
    for number in range(3):
        start(f"sleeper-{number}", time.sleep, FOREVER)
    ends = socket.socketpair()
    start("reader", lambda: ends[0].recv(1))
    start("event", threading.Event().wait)
    start("queue", queue.Queue().get)
    start("joiner", start("名前 \x1b[31m", threading.Semaphore(0).acquire).join)
    contend("with", threading.Lock())
    contend("rlock", threading.RLock())
    account = Account()
    contend("acquire", account.lock, account.hold)

    start("former", held_once)
    former_done.wait()
    start("brief", GLOBAL_LOCK.acquire).join()
    start("orphan-waiter", want, GLOBAL_LOCK)

    lock, entered = threading.Lock(), threading.Event()
    start("condition", wait_in, threading.Condition(lock), entered)
    entered.wait()
    contend("guard", lock)

    signal = threading.Lock()
    start("signalled", lambda: await_signal(signal))
    cross("timed", threading.Lock, lambda lock: lock.acquire(timeout=FOREVER))


def await_signal(lock):
    lock.acquire()
    lock.acquire()


def cross(name, make_lock, take=want):
    def both(mine, theirs):
        with mine:
            barrier.wait()
            take(theirs)

    barrier = threading.Barrier(2)
    first, second = make_lock(), make_lock()
    start(f"{name}-a", both, first, second)
    start(f"{name}-b", both, second, first)


def twice(lock):
    with lock:
        want(lock)


def join_holding(lock):
    with lock:
        start("joined", want, lock).join()


def deadlocks():
    cross("plain", threading.Lock)
    cross("reentrant", threading.RLock)
    start("twice", twice, threading.Lock())
    start("joining", join_holding, threading.RLock())


class Custom:
    __slots__ = ()


def with_values(argument, *rest, flag=True):
    text = "it's a \\ naïve\n☃"  # noqa: F841
    numbers = [0, -1, 2**62, -(2**40), 0.1, 1e22, 1e-7, 100.0, float("inf")]  # noqa: F841
    nested = {"key": (1,), 2: [None, {3}], b"\x00\xff": frozenset(), "class": dict}  # noqa: F841
    large = list(range(100000))  # noqa: F841
    custom = Custom()  # noqa: F841
    secret = "-".join(["hunter2"] * 2)  # noqa: F841
    loop = []
    loop.append(loop)
    gone = captured = 7
    del gone
    REPRS.update({name: repr(value) for name, value in locals().items()})
    (lambda: time.sleep(FOREVER + captured + argument))()


REPRS = {}


def recurse(depth):
    return recurse(depth - 1) if depth else time.sleep(FOREVER)


def values():
    start("values", with_values, 42, "a", "b")
    start("deep", recurse, 900)


def gil_deadlock():
    """One thread takes a C mutex and then needs the GIL; the other does the opposite."""
    mutex = ctypes.create_string_buffer(64)
    locked = threading.Event()

    def mutex_first():
        ctypes.CDLL(None).pthread_mutex_lock(mutex)
        locked.set()
        while True:
            pass

    start("mutex-first", mutex_first)
    locked.wait()
    answer({})
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def stack_of(frame):
    frames = []
    while frame:
        frames.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames


def others():
    """None while one of them has not come to rest. One that waits for the GIL wakes again."""
    found = {}
    for thread in threading.enumerate()[1:]:
        with open(f"/proc/self/task/{thread.native_id}/stat", "rb") as stat:
            if stat.read().rpartition(b")")[2].split()[0] != b"S":
                return None
        with open(f"/proc/self/task/{thread.native_id}/schedstat") as schedstat:
            found[thread.name] = {
                "tid": thread.native_id,
                "ident": thread.ident,
                "stack": stack_of(sys._current_frames()[thread.ident]),
                "ran": schedstat.read(),
            }
    return found


def at_rest():
    before = None
    while True:
        time.sleep(0.05)
        now = others()
        if now is not None and now == before:
            return now
        before = now


for scenes in requests():
    for scene in scenes:
        globals()[scene]()
    answer({"threads": at_rest(), "reprs": REPRS})
os._exit(0)
