"""Keeps small objects in short bursts, amid gigabytes of others that pass."""

import tracemalloc

from hooks import churn, has_agent  # noqa: F401

import harness

KEPT = []


def strings():
    KEPT.append([str(n) * 2 for n in range(10**6, 10**6 + 500000)])  # STRINGS


def floats():
    KEPT.append([n + 0.5 for n in range(10**6)])  # FLOATS


def dicts():
    KEPT.append([{"a": n, "b": (n, n)} for n in range(150000)])  # DICTS


def fragment():
    """Leaves pymalloc with room for all of the above, so that they need no new memory."""
    KEPT.append([bytes(400) for _ in range(400_000)][::500])


def keep():
    short = bytes(230)
    for step in (strings, floats, dicts):
        for _ in range(2_000_000):
            short + short
        step()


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
