"""Allocates and copies while the objects that could lead to a request are half changed.

Each step answers when it has survived. "serve" lets profd see Flask, and so look for requests.
"""

import asyncio

import flask

from harness import answer, requests

# Where a freed object lay, these bytes pass for one with a single reference and a wild type.
LIKE_AN_OBJECT = (1).to_bytes(8, "little")
kept = []
site = flask.Flask(__name__)


@site.route("/keep")
def keep():
    kept.append(bytes(1 << 20))
    return str(sum(range(200_000)))


def serve():
    site.test_client().get("/keep")


def insert_in_front(items):
    for _ in range(300):
        items[:] = [None] * 10_000
        # The list is made longer first, and its new end is rubbish until its items have moved.
        items[:0] = [None] * 30_000


async def share_a_list():
    args = []
    await asyncio.get_running_loop().run_in_executor(None, insert_in_front, args)


def move_items():
    asyncio.run(share_a_list())


class Environ(dict):
    pass


class Farewell:
    def __del__(self):
        self.litter = [LIKE_AN_OBJECT * count for count in range(2, 12) for _ in range(20)]


def application(environ, start_response):
    return sum(range(20_000))


def end_frames():
    """The second argument's finalizer runs when the first has been freed."""
    for _ in range(2000):
        application(Environ(), Farewell())


for (step,) in requests():
    globals()[step]()
    answer("alive")
