"""Keeps objects in every way that a program does. `drop` lets one go and says what was freed."""

import asyncio
import collections
import contextvars
import ctypes
import dataclasses
import functools
import gc
import logging
import logging.handlers
import os
import queue
import random
import sys
import threading
import time
import tracemalloc
import types
import weakref

import harness

COUNT = 600
SECRET = "".join(["hun", "ter", str(1 + 1)])  # made at run time, as a user's data is
DROPS = {}


class Item:
    def __init__(self, number):
        self.text = f"{SECRET} {number}" * 20
        self.parts = [number + 0.5, {"blob": bytes(300 + number % 2)}]


class Slotted:
    __slots__ = ("first", "second")


class Registry:
    by_name = {}  # noqa: RUF012


class Pricer:
    @functools.lru_cache(maxsize=None)  # noqa: B019
    def total(self, item):
        return 1


@dataclasses.dataclass
class Service:
    sessions: dict
    spare: object = None


class Indexed:
    def __init__(self, rows):
        self.in_order = rows
        self.by_id = dict(enumerate(rows))


class Link:
    def __init__(self, before, item):
        self.before, self.item, self.after = before, item, None
        if before:
            before.after = self


class Cycle:
    def __init__(self):
        self.me, self.item = self, Item(0)


def items(count=COUNT):
    return [Item(number) for number in range(count)]


def keep_global(name, value, path=""):
    globals()[name] = value
    DROPS[f"__main__.{name}{path}"] = lambda: globals().pop(name)


def make_counter():
    seen = items()

    def count():
        return len(seen)

    return count


def numbers():
    pending = items()
    yield len(pending)


def fail(error):
    rows = items(COUNT // 20)  # noqa: F841
    raise error


def raise_often(error, times):
    for _ in range(times):
        try:
            fail(error)
        except KeyError:
            pass
    return error


def in_thread(name, path, work):
    """`work` is given a function that says it is ready and waits to be dropped."""
    ready, dropped, done = threading.Event(), threading.Event(), threading.Event()

    def run():
        work(lambda: (ready.set(), dropped.wait()))
        done.set()
        threading.Event().wait()  # its end would free its own state too

    threading.Thread(target=run, name=name, daemon=True).start()
    ready.wait()
    DROPS[path] = lambda: (dropped.set(), done.wait())


def worker(wait):
    backlog = items()  # noqa: F841
    wait()


def with_context(wait):
    REQUEST_LOG.set(items())
    wait()
    REQUEST_LOG.set(None)


async def consume():
    batch = items()  # noqa: F841
    await asyncio.sleep(1000)


async def serve():
    await consume()


def run_loop(wait):
    loop = asyncio.new_event_loop()
    task = loop.create_task(serve())
    loop.call_soon(wait)
    loop.call_soon(task.cancel)
    reference = weakref.ref(task)
    del task
    loop.run_until_complete(asyncio.sleep(0.001))
    loop.close()
    assert reference() is None or reference().cancelled()


REQUEST_LOG = contextvars.ContextVar("request_log")
log = logging.getLogger("audit")
log.propagate = False
log.addHandler(logging.handlers.MemoryHandler(100))


def keep_in_containers():
    keep_global("LIST", items())
    keep_global("TUPLE", tuple(items()))
    keep_global("SET", set(items()))
    keep_global("DEQUE", collections.deque(items()))
    keep_global("ORDERED", collections.OrderedDict((it.text, it) for it in items()))
    keep_global("DEFAULT", collections.defaultdict(list, {it.text: [it] for it in items()}))
    keep_global("BLOB", bytearray(1 << 20))
    keep_global("SIMPLE", queue.SimpleQueue())
    keep_global("QUEUE", queue.Queue(), ".queue")
    for name in ("SIMPLE", "QUEUE"):
        for item in items():
            globals()[name].put(item)
    keep_global("WEAK", [weakref.ref(item) for item in globals()["LIST"]])
    del DROPS["__main__.WEAK"]


def keep_in_objects():
    Registry.by_name.update((item.text, item) for item in items())
    DROPS["__main__.Registry.by_name"] = Registry.by_name.clear
    keep_global("service", Service({SECRET: items()}), ".sessions")
    keep_global("slotted", Slotted(), ".second")
    globals()["slotted"].second = items()
    keep_global("indexed", Indexed(items()))
    keep_global("chain", functools.reduce(Link, items(), None))
    keep_global("secretive", types.SimpleNamespace(**{SECRET: items()}))
    keep_global("nested", {SECRET: Service(items())}, "[...].sessions")
    keep_global("LOCAL", threading.local())
    globals()["LOCAL"].rows = items()
    for item in items():
        log.warning("saw %s", item)
    DROPS["__main__.log.handlers[0].buffer"] = log.handlers[0].buffer.clear


def keep_in_code():
    pricer = Pricer()
    for item in items():
        pricer.total(item)
    DROPS["__main__.Pricer.total"] = lambda: Pricer.total.cache_clear()
    keep_global("bounded", functools.lru_cache(maxsize=COUNT)(Item))
    for number in range(COUNT + 50):
        globals()["bounded"](number)
    keep_global("counter", make_counter(), ": closure variable seen")
    keep_global("generator", numbers(), ": numbers() local pending")
    next(globals()["generator"])
    keep_global("partial", functools.partial(print, rows=items()), ".keywords")
    keep_global("defaulted", lambda rows=items(): rows, ".__defaults__")  # noqa: B008


def keep_in_threads():
    in_thread("drain", 'thread "drain": worker() local backlog', worker)
    in_thread("web", 'thread "web": context variable request_log', with_context)
    in_thread("loop", "task serve(): consume() local batch", run_loop)


def build():
    gc.collect()  # empties the free lists, whose blocks tracemalloc would never hear of
    tracemalloc.start()
    keep_in_containers()
    keep_in_objects()
    keep_in_code()
    keep_in_threads()
    keep_global("NOT_FOUND", raise_often(KeyError(), 20), ".__traceback__")
    gc.collect()
    return list(DROPS)


def name_after_data():
    """Stores under a user's text in a class and a module, and a global that no live code names."""
    setattr(Registry, SECRET + "_attribute", items())
    globals()[SECRET + "_key"] = items()
    sys.modules["imported"] = module = types.ModuleType("imported")
    exec("".join(["PRE", "LOADED = items()"]), {"items": items}, vars(module))


def start_child():
    """Returns the pid of a child that lives as long as this process."""
    reading, writing = os.pipe()
    if child := os.fork():
        return child
    os.close(writing)
    os.read(reading, 1)
    os._exit(0)


def arrays():
    import numpy

    gc.collect()  # empties the free lists, whose blocks tracemalloc would never hear of
    tracemalloc.start()
    keep_global("MATRIX", numpy.ones((500, 300)))
    keep_global("VIEW", numpy.ones(200000)[:5], ".base")
    keep_global("OBJECTS", numpy.array(items()))
    return list(DROPS)


def count_items():
    return sum(type(each) is Item for each in gc.get_objects())


def drop(*words):
    """The bytes and the instances of Item that go."""
    gc.collect()
    count, before = count_items(), tracemalloc.get_traced_memory()[0]
    DROPS.pop(" ".join(words))()
    gc.collect()
    gc.collect()  # a free-threaded build puts off freeing some of what the first one cleared
    return [before - tracemalloc.get_traced_memory()[0], count - count_items()]


def obscure():
    """Garbage, a list that only C holds, and items that two globals share."""
    gc.disable()
    for _ in range(COUNT):
        Cycle()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(items(2 * COUNT)))
    globals()["LEFT"] = items(3 * COUNT)
    globals()["RIGHT"] = list(globals()["LEFT"])
    globals()["ONE"] = globals()["SAME"] = items(4 * COUNT)


def churn():
    """Never rests: it raises one exception over and over, replaces a list and resizes a dict."""

    def work():
        error, table = globals()["RAISED"], globals()["TABLE"]
        for turn in range(sys.maxsize):
            if turn < 20000:
                raise_cheaply(error)
            globals()["REPLACED"] = list(globals()["REPLACED"])
            table.update((number, [{"n": str(number)}]) for number in range(300))
            table.clear()
            time.sleep(0)

    keep_global("LASTING", items(20 * COUNT))
    keep_global("REPLACED", items(2 * COUNT))
    keep_global("RAISED", raise_often(KeyError(), 60))
    keep_global("TABLE", {})
    threading.Thread(target=work, daemon=True).start()


def churn_tasks():
    """Runs short tasks without end, whose coroutines and the ones they await swap addresses."""

    async def inner():
        await asyncio.sleep(0.001)

    async def outer():
        await inner()

    async def spawner():
        while True:
            await asyncio.gather(*(outer() for _ in range(random.randrange(20, 200))))

    threading.Thread(target=asyncio.run, args=(spawner(),), daemon=True).start()


def raise_cheaply(error):
    try:
        raise error
    except KeyError:
        pass


class Vertex:
    __slots__ = ("a", "b", "more")


class Junction:
    def __init__(self):
        self.a = self.b = self.more = None


def tangle(seed):
    """Hangs a random forest on some globals, and adds random references, which make cycles."""
    chance = random.Random(int(seed))
    globals()["ROOTS"] = types.SimpleNamespace(left=Junction(), right=Junction())
    globals()["SPARE"] = Junction()
    roots = globals()["ROOTS"]
    made = [roots.left, roots.right, globals()["SPARE"]]

    def link(source, target):
        free = [name for name in "ab" if getattr(source, name, None) is None]
        if free:
            setattr(source, free[0], target)
        else:
            source.more = [*(getattr(source, "more", None) or ()), target]

    for _ in range(300):
        made.append(chance.choice([Vertex, Vertex, Junction])())
        link(chance.choice(made[:-1]), made[-1])
    for _ in range(chance.choice([3, 10, 40])):
        link(chance.choice(made), chance.choice(made))


def reachable(without):
    seen, pending = {}, [globals()["ROOTS"], globals()["SPARE"]]
    while pending:
        each = pending.pop()
        if each is not without and id(each) not in seen and not isinstance(each, type):
            seen[id(each)] = each
            pending += gc.get_referents(each)
    return sum(type(each) is Vertex for each in seen.values())


def dominated(*paths):
    """For each path, the instances of Vertex that can be reached only through its object."""
    return {path: reachable(None) - reachable(eval(path, sys.modules.copy())) for path in paths}


def grow(count):
    globals().setdefault("GROWING", []).extend(items(int(count)))


def numerous(count):
    globals()["NUMEROUS"] = [number + 0.5 for number in range(int(count))]


for verb, *words in harness.requests():
    harness.answer(globals()[verb](*words))
