"""Compiles, runs and frees functions that differ only in name, so that addresses repeat.

Only call_red() ever calls red() and only call_tan() calls tan(). Prints how often the address of
one was the address of the other.
"""

import gc
import random
import sys

from harness import answer, lifetime, ready

SOURCE = "def {}(count):\n    for i in range(count): count ^= i\n"
addresses = {"red": set(), "tan": set()}


def build(name):
    space = {}
    exec(compile(SOURCE.format(name), f"<{name}>", "exec"), space)
    addresses[name].add(id(space[name].__code__))
    return space.pop(name)


def call_red(count):
    build("red")(count)


def call_tan(count):
    build("tan")(count)


ready()
for _ in lifetime():
    random.choice([call_red, call_tan])(random.choice([20000, 100000, 1000000]))
    if "t" in sys.abiflags:  # there only a collection frees code
        gc.collect()
answer(len(addresses["red"] & addresses["tan"]))
