"""Lets a target see for itself whether the heap agent is in, and give it a chance to come."""

import ctypes

get_allocator, dladdr = ctypes.pythonapi.PyMem_GetAllocator, ctypes.CDLL(None).dladdr


def allocator():
    table = (ctypes.c_void_p * 5)()
    get_allocator(2, table)
    return table[1]


def is_outside_files(address):
    return not dladdr(ctypes.c_void_p(address), (ctypes.c_void_p * 4)())


def is_hooked():
    """Whether the allocator of objects has a hook. It takes the loader's lock."""
    return is_outside_files(allocator())


def has_agent():
    """Whether the loader names a hook, which it does whatever allocator CPython uses."""
    return is_outside_files(ctypes.cast(ctypes.CDLL(None).munmap, ctypes.c_void_p).value)


def churn():
    for _ in range(20000):
        bytes(1000)
