"""Functions that look like those of frameworks, with anything but a request in their variables.

The heap agent follows these variables in place. It answers with how many calls it made.
"""

import asyncio
import collections
import itertools
import random
import types
from concurrent.futures import Future

from harness import answer, requests

NAMES = """ctx request _request method view_args url_rule rule endpoint self future scope _coro args
_done_callbacks destination outer awaitable resolver_match route name environ""".split()
CHANCE = random.Random(1)


class Plain:
    pass


class Slotted:
    __slots__ = NAMES


class Mapping(dict):
    pass


class Counted(int):
    pass


class Text(str):
    pass


async def waits(scope, request, self):
    await asyncio.sleep(0)


def coroutine(inner):
    made = waits(inner(), inner(), inner())
    for _ in range(CHANCE.choice((1, 2))):
        try:
            made.send(None)
        except StopIteration:
            pass
    return made


def closure(destination, outer):
    return lambda: (destination, outer)


def filled(made, inner):
    for name in CHANCE.sample(NAMES, 12):
        setattr(made, name, inner())
    if CHANCE.random() < 0.3:
        delattr(made, name)
    if CHANCE.random() < 0.3 and type(getattr(made, "__dict__", None)) is dict:
        vars(made)[CHANCE.random()] = 1
    return made


def future(inner):
    made = LOOP.create_future()
    for _ in range(CHANCE.randrange(3)):
        made.add_done_callback(closure(inner(), inner()))
    return made


LEAVES = [None, 7, 1 << 80, 0.5, "", "/a", "é", "x" * 999, b"/b", Text("/c"), (), [], {}, len, int]
MAKERS = [
    *[lambda inner, of=of: filled(of(), inner) for of in (Plain, Slotted, Mapping, Counted)],
    lambda inner: filled(types.SimpleNamespace(), inner),
    lambda inner: filled(type("Class", (), {}), inner),
    lambda inner: {"path": inner(), 3: 4, "method": inner(), "PATH_INFO": inner()},
    lambda inner: collections.OrderedDict(asgi=inner(), REQUEST_METHOD=inner()),
    lambda inner: [inner()],
    lambda inner: (inner(),),
    lambda inner: closure(inner(), inner()),
    coroutine,
    future,
]
BODY = """
def call(self, ctx, request, environ, request_start, name, churn):
    churn(self)
    del request
    return lambda: ctx
"""


def impostor(file, qualified):
    names = {}
    exec(compile(BODY, file, "exec"), names)
    code = names["call"].__code__
    renamed = {key: qualified for key in ("co_name", "co_qualname") if hasattr(code, key)}
    return types.FunctionType(code.replace(**renamed), {})


def churn(holder):
    """Allocates a lot, some of it while the holder's own storage changes."""
    for number in range(12):
        if type(holder) in (Plain, Mapping):
            setattr(holder, f"extra{number}", bytes(20_000))
        bytes(50_000)


LOOP = asyncio.new_event_loop()
LOOP.run_until_complete(asyncio.sleep(0))
IMPOSTORS = [
    impostor("/lib/flask/app.py", "Flask.wsgi_app"),
    impostor("/lib/django/core/handlers/exception.py", "inner"),
    impostor("/lib/celery/app/trace.py", "trace_task"),
    impostor("/lib/gunicorn/workers/sync.py", "handle_request"),
    impostor("/lib/concurrent/futures/thread.py", "_WorkItem.run"),
]


async def serve(rounds):
    things = LEAVES.copy()
    for call in itertools.islice(itertools.cycle(IMPOSTORS), rounds):
        things.append(CHANCE.choice(MAKERS)(lambda: CHANCE.choice(things)))
        del things[len(LEAVES) : -30]
        work = Future()
        work.add_done_callback(closure(things[-1], None))
        item = types.SimpleNamespace() if CHANCE.random() < 0.2 else Plain()
        item.future = work
        call(CHANCE.choice((item, things[-1])), *CHANCE.choices(things, k=5), churn)
        await asyncio.sleep(0)
    return rounds


for (rounds,) in requests():
    answer(LOOP.run_until_complete(serve(int(rounds))))
