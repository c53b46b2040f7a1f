"""Loads builds of allocations.cc so that they do not use the malloc that the program does."""

import _ctypes
import ctypes
import os

from hooks import churn, has_agent, is_hooked  # noqa: F401

import harness

NEW_NAMESPACE = ctypes.c_long(-1)
BLOCK, BLOCKS = 3000, 10000
libc, loaded = ctypes.CDLL(None), []
libc.dlopen.restype = libc.dlmopen.restype = ctypes.c_void_p


def load(path):
    # ctypes itself would have every import bound at once.
    loaded.append(libc.dlopen(path.encode(), os.RTLD_DEEPBIND | os.RTLD_LAZY))
    return bool(loaded[-1])


def load_apart(path):
    loaded.append(libc.dlmopen(NEW_NAMESPACE, path.encode(), os.RTLD_NOW))
    return bool(loaded[-1])


def function(name, *arguments):
    return ctypes.CFUNCTYPE(None, *arguments)(_ctypes.dlsym(loaded[-1], name))


def take(way):
    function(f"take_{way}", ctypes.c_size_t, ctypes.c_size_t)(BLOCK, BLOCKS)  # TAKE
    return BLOCK * BLOCKS


def release(way):
    function(f"release_{way}")()


for name, *arguments in harness.requests():
    harness.answer(globals()[name](*arguments))
