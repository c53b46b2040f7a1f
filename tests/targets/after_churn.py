"""Keeps small objects in short bursts, amid gigabytes of others that pass."""

import sys
import tracemalloc

from hooks import churn, has_agent  # noqa: F401

import harness

KEPT = []


def strings():
    KEPT.append([str(n).zfill(300) for n in range(100_000)])  # STRINGS


def floats():
    KEPT.append([n + 0.5 for n in [1] * 10**6])  # FLOATS


def dicts():
    KEPT.append([{"a": n, "b": (n, n)} for n in range(150000)])  # DICTS


def fragment():
    """Leaves pymalloc with room for all of the above, so that they need no new memory."""
    KEPT.append([bytes(400) for _ in range(400_000)][::500])


def let_pass():
    """A gigabyte of small objects."""
    short = bytes(230)
    for _ in range(2_000_000):
        short + short


def keep_between():
    for step in (strings, floats, dicts):
        let_pass()
        step()


def keep_after():
    """Keeps a little at the end of a longer growth, and answers with the size of that."""
    let_pass()
    long, short = bytes(230), bytes(80)
    kept, last, indices = [None] * 100_000, [None] * 1000, list(range(1000))
    for index in range(len(kept)):
        kept[index] = long + long
    for index in indices:
        last[index] = short + short  # LAST
    KEPT.append((kept, last))
    return len(last) * sys.getsizeof(last[0])


def traced():
    """The bytes that each function keeps, by tracemalloc."""
    sizes = {}
    for step in (strings, floats, dicts):
        tracemalloc.start()
        step()
        sizes[step.__name__.upper()] = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    return sizes


for (name,) in harness.requests():
    harness.answer(globals()[name]())
