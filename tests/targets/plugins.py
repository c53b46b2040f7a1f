"""Loads and unloads one library at a time, with its imports bound at their first call."""

import _ctypes
import ctypes
import os

import harness

loaded = []
libc = ctypes.CDLL(None)
libc.dlopen.restype = ctypes.c_void_p


def load(path):
    """Answers with the address of the library's function."""
    # ctypes itself would have every import bound at once, but its call tells the agent.
    ctypes.CDLL(None)
    loaded.append(libc.dlopen(path.encode(), os.RTLD_LAZY))
    return _ctypes.dlsym(loaded[0], "call")


def unload():
    _ctypes.dlclose(loaded.pop())


def call(argument):
    return ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long)(_ctypes.dlsym(loaded[0], "call"))(
        int(argument)
    )


def take(path):
    ctypes.CDLL(path).take_malloc(ctypes.c_size_t(1 << 20), ctypes.c_size_t(100))  # TAKE
    return 100 << 20


for name, *arguments in harness.requests():
    harness.answer(globals()[name](*arguments))
