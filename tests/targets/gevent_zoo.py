"""Greenlets that wait and work in several ways, and time each marked line themselves."""

from gevent import monkey

monkey.patch_all()

import collections  # noqa: E402
import sys  # noqa: E402
import time  # noqa: E402

import gevent.event  # noqa: E402
import gevent.socket  # noqa: E402

from harness import answer, ready  # noqa: E402

real_sleep = monkey.get_original("time", "sleep")
spent = collections.Counter()
never = gevent.event.Event()


class Timed:
    def __init__(self, mark, clock=time.monotonic):
        self.mark, self.clock = mark, clock

    def __enter__(self):
        self.start = self.clock()

    def __exit__(self, *_):
        spent[self.mark] += self.clock() - self.start


def stuck():
    never.wait()  # STUCK


def sleeper():
    for _ in range(10):
        with Timed("SLEEPS"):
            time.sleep(0.2)  # SLEEPS


def listener(event):
    # Through C and back, so that the chain of frames has shims in it.
    with Timed("LISTENS"):
        any(map(lambda _: event.wait(), [0]))  # LISTENS


def blocker():
    for _ in range(3):
        time.sleep(0.2)
        with Timed("BLOCKS"):
            real_sleep(0.15)  # BLOCKS


def spinner(mark):
    for _ in range(3):
        time.sleep(0.2)
        with Timed(mark, time.thread_time), Timed("SPINS"):
            for _ in range(6000000): pass  # SPINS


def mixed():
    event = gevent.event.Event()
    listeners = [gevent.spawn(listener, event) for _ in range(3)]
    named = gevent.spawn(spinner, "named")
    named.name = "named"
    jobs = [named, gevent.spawn(spinner, "spinner"), gevent.spawn(sleeper), gevent.spawn(blocker)]
    with Timed("JOINS"):
        gevent.joinall(jobs)  # JOINS
    event.set()
    gevent.joinall(listeners)


def one_of_many():
    with Timed("MANY"):
        time.sleep(2)  # MANY


def crowd():
    gevent.joinall([gevent.spawn(one_of_many) for _ in range(5000)])


def spin():
    time.sleep(0.01)
    answer("spinning")
    while True: pass  # FOR_EVER


def block():
    gevent.spawn(spin).join()  # BLOCKED


def threads():
    """Two threads of the pool. One starts a hub of its own, and then blocks."""

    def second_hub():
        spent["tid"] = monkey.get_original("threading", "get_native_id")()
        gevent.spawn(sleeper).join()
        real_sleep(1)

    pool = gevent.get_hub().threadpool
    for job in [pool.spawn(second_hub), pool.spawn(real_sleep, 1)]:
        job.get()


def in_window(name):
    import profd

    with profd.window(name):
        for _ in range(5):
            with Timed(name + " cpu", time.thread_time):
                for _ in range(2000000): pass
            with Timed(name + " await"):
                time.sleep(0.2)


def windows():
    jobs = [gevent.spawn(in_window, name) for name in ("a", "b")]
    gevent.joinall([*jobs, gevent.spawn(spinner, "spinner"), gevent.spawn(sleeper)])


old = [gevent.spawn(stuck) for _ in range(20)]
gevent.sleep(0)
ready()
while True:
    gevent.socket.wait_read(0)  # READS
    if not (command := sys.stdin.readline().strip()):
        break
    spent.clear()
    with Timed("all"):
        globals()[command]()
    answer(spent)
