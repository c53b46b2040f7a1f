"""A heap of known objects, for a census. Each request changes it or describes it."""

import array
import collections
import ctypes
import datetime
import gc
import mmap
import os
import sys
import threading

import harness


class Plain:
    def __init__(self, number):
        self.kind = str  # a type in the place where an object has its own
        self.number = number


class Slotted:
    __slots__ = ("a", "b")


class Empty:
    __slots__ = ()


class Wide:
    __slots__ = tuple(f"slot{i}" for i in range(100))


class Text(str):
    pass


class Table(dict):
    pass


class Outer:
    class Inner(list):
        pass


class Meta(type):
    pass


Odd = Meta("\x1b[31m\u00e9", (), {"__module__": "far.away"})
Point = collections.namedtuple("Point", "x y")
KEPT = []


def name_of(kind):
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return module + kind.__qualname__


def encoded(text):
    ctypes.pythonapi.PyUnicode_AsUTF8(ctypes.py_object(text))
    return text


def specimens():
    """Objects that own all that they take, small and large, and refer to nothing new."""
    for i in range(1, 400):
        size = i**2 if i % 40 == 0 else i
        yield from (Slotted(), Empty(), Wide(), Odd(), Point(None, int))
        yield from ("a" * (size + 1), "\xe9" * (size + 1), encoded("\u20ac" * (size + 1)))
        yield from ("\U0001f40d" * (size + 1), Text("b" * size))
        yield from (b"c" * (size + 1), 1000 << size, i + 0.5, complex(i, i), object())
        yield from ([int, str] * size, (float,) * (size + 20), Outer.Inner([None] * size))
        yield from (dict.fromkeys(range(i % 250)), dict.fromkeys("abcdefghijklm"[: i % 14]))
        yield from (Table.fromkeys(range(i % 250)), set(range(i % 250)))
        yield frozenset(range(i % 99 + 1))
        yield collections.OrderedDict.fromkeys(range(i % 250))
        yield from (collections.deque([None] * size), array.array("i", [0] * size))
        yield datetime.timedelta(i)
        # From 3.15 its buffer is a bytes object.
        if sys.version_info < (3, 15):
            yield bytearray(size)
    # Large enough for mappings and segments of their own.
    yield from (bytes(40 << 20), "d" * (3 << 20), (None,) * 200_000)


def arrays():
    import numpy

    for i in range(50):
        whole = numpy.zeros((i, 1000), order="CF"[i % 2])
        yield from (whole, whole[::2], numpy.ones(i * 999, "int8"))


def keep(objects):
    """Returns the count and bytes of each type, as sys.getsizeof has them."""
    sums, batch = {}, list(objects)
    KEPT.append(batch)
    for each in [*batch, batch]:
        count, size = sums.get(name_of(type(each)), (0, 0))
        sums[name_of(type(each))] = count + 1, size + sys.getsizeof(each)
    return sums


def in_thread(work):
    """Leaves the objects in the arena, or the abandoned segments, of a thread that has ended."""
    results = []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    thread.join()
    return results[0]


def litter():
    """Leaves the remains of freed and moved objects about."""
    dead = [*specimens(), *(tuple(iter([None] * size)) for size in range(0, 3000, 7))]
    for size in range(1, 300):
        text = "e" * size
        for _ in range(6):
            text += "f" * (size * 3)
    del dead


def tracked():
    counts = collections.Counter(map(type, gc.get_objects()))
    names = collections.Counter()
    for kind, count in counts.items():
        names[name_of(kind)] += count
    return names


def churn(stop):
    ring = collections.deque(maxlen=500)
    while not stop.is_set():
        for size in range(0, 4000, 13):
            ring.append([Slotted(), "g" * size, b"h" * (size * 9), {size: (None,) * size}])
        gc.collect(0)


def damage():
    """Spoils a free list, a chunk's size, a length, a type pointer and two table pointers."""
    victims = [Slotted() for _ in range(4000)], [b"i" * 3000 + bytes(1) for _ in range(99)]
    extra = [(None,) * 30 + (i,) for i in range(2)], dict.fromkeys(range(50)), [None] * 50
    KEPT.append((victims, extra))
    head = object.__basicsize__

    def poke(address, value):
        ctypes.c_uint64.from_address(address).value = value

    poke(id(victims[1][50]) - 8, 0x4141414141414141)
    poke(id(extra[0][0]) + head, 1 << 60)
    poke(id(extra[0][1]) + head - 8, id(extra[2]))
    poke(id(extra[1]) + head + 16, id(victims[1][0]))
    poke(id(extra[2]) + head + 16, 1 << 59)
    block = id(victims[0][2000]) - (0 if head > 16 else 16)
    del victims[0][2000]
    poke(block, block)


def brief_thread():
    """Its one call gets it a heap of its own, in which nothing is left when it ends."""
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
    libc.malloc.restype = ctypes.c_void_p
    libc.pthread_create(ctypes.byref(thread), None, libc.free, ctypes.c_void_p(libc.malloc(4000)))
    libc.pthread_join(thread, None)


def main():
    gc.disable()
    gc.unfreeze()  # 3.12 starts with some objects hidden from gc.get_objects
    stop = threading.Event()
    for verb, *words in harness.requests():
        result = None
        if verb == "grow":
            result = in_thread(lambda: keep(specimens())) if words else keep(specimens())
            litter()
        elif verb == "arrays":
            result = keep(arrays())
        elif verb == "plain":
            KEPT.extend(Plain(i) for i in range(int(words[0])))
        elif verb == "clear":
            KEPT.clear()
        elif verb == "tracked":
            result = tracked()
        elif verb == "reserve":
            KEPT.append(mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE | 0x4000))  # MAP_NORESERVE
        elif verb == "churn":
            for _ in range(2):
                threading.Thread(target=churn, args=(stop,)).start()
        elif verb == "brief_thread":
            brief_thread()
        elif verb == "fork" and (result := os.fork()) == 0:
            stop.wait()
        elif verb == "exec":
            os.execv(sys.executable, [sys.executable, *sys.argv])
        elif verb == "damage":
            # Nothing may allocate from the spoilt pool afterwards.
            damage()
            os.write(1, b"null\n")
            os.read(0, 1)
            os._exit(0)
        # The method cache is the last owner of some names, and frees them as its slots collide.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        harness.answer(result)
    stop.set()


main()
