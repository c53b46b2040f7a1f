"""Damages its own interpreter's structures, works a while, and repairs them.

Nothing that the work itself does looks at what is damaged. Asked to `wait`, it names each damage
and waits for a line in place of the work.
"""

import ctypes
import functools
import gc
import sys
import time

from harness import answer, requests

HEADER = object.__basicsize__
SOURCE = "def victim_{0}(then):\n    return then()\n"
gc.disable()


def word(address):
    return ctypes.c_int64.from_address(address)


def find(value, start):
    return next(word(at) for at in range(start, start + 256, 8) if word(at).value == value)


def raw(frame):
    """The interpreter's own record: from 3.11 the frame object only points to it."""
    return word(id(frame) + HEADER + 8).value if sys.version_info >= (3, 11) else id(frame)


def link(frame):
    return find(raw(frame.f_back), raw(frame))


def line_table(code):
    return code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab


# Each gives the word to change and its new value, for the frame of a fresh function.
DAMAGE = {
    "cycle": lambda frame: (link(frame.f_back), raw(frame)),
    "self-cycle": lambda frame: (link(frame), raw(frame)),
    "wild-link": lambda frame: (link(frame), 0x10),
    "huge-name": lambda frame: (word(id(frame.f_code.co_name) + HEADER), 1 << 62),
    "negative-file": lambda frame: (word(id(frame.f_code.co_filename) + HEADER), -5),
    "huge-line-table": lambda frame: (word(id(line_table(frame.f_code)) + HEADER), 1 << 40),
    "wild-name": lambda frame: (find(id(frame.f_code.co_filename), id(frame.f_code)), 0x10),
}


def spin(total=0):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        for i in range(20000): total ^= i


def damaged(name):
    place, value = DAMAGE[name](sys._getframe(1))
    sound, place.value = place.value, value
    if waits:
        answer(name)
        sys.stdin.readline()
    else:
        spin()
    place.value = sound


def healthy(total=0):
    start = time.thread_time()
    while time.thread_time() - start < 0.3:
        for i in range(50000): total ^= i  # HEALTHY
    return time.thread_time() - start


def attempt(number, name):
    space = {}
    exec(compile(SOURCE.format(number), f"<victim {number}>", "exec"), space)
    space[f"victim_{number}"](functools.partial(damaged, name))


for words in requests():
    waits = words == ["wait"]
    for number, name in enumerate(DAMAGE):
        attempt(number, name)
    answer(healthy())
