"""One line leaks into a method's cache, a log handler and a traceback. healthy() keeps nothing."""

import functools
import json
import logging
import logging.handlers
import time

from harness import ready, run

DOCUMENT = json.dumps([{"id": n, "name": f"n{n}" * 5} for n in range(100)])
NOT_FOUND = KeyError("not found")  # its __traceback__ grows at every raise
log = logging.getLogger("audit")
log.propagate = False
log.addHandler(logging.handlers.MemoryHandler(100))  # with no target, it never empties its buffer


def fetch():
    return json.loads(DOCUMENT)  # ALLOC


class Pricer:
    def __init__(self):
        self.rows = fetch()

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def total(self):
        return len(self.rows)


def lookup():
    rows = fetch()  # noqa: F841
    raise NOT_FOUND


def audit():
    log.warning("saw %s", fetch())


def healthy():
    return len(fetch())


def step():
    total = Pricer().total()
    audit()
    try:
        lookup()
    except KeyError:
        time.sleep(0.01)
    return total == healthy() == healthy()


ready()
run(step)
