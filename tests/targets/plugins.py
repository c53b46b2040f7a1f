"""Loads and unloads one library at a time, with its imports bound at their first call."""

import _ctypes
import ctypes
import os
import threading

from hooks import allocator, churn, has_agent  # noqa: F401

import harness

loaded, endings = [], []
libc = ctypes.CDLL(None)
libc.dlopen.restype = ctypes.c_void_p


def load(path):
    """Answers with the address of the library's function."""
    # ctypes itself would have every import bound at once.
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


def begin_unloading(path):
    """Leaves a thread in the middle of dlclose, in the destructor of slow_exit.c."""
    library, begun, go_on = ctypes.CDLL(path), os.pipe(), os.pipe()
    ctypes.c_int.in_dll(library, "begun_fd").value = begun[1]
    ctypes.c_int.in_dll(library, "go_on_fd").value = go_on[0]
    thread = threading.Thread(target=libc.dlclose, args=[ctypes.c_void_p(library._handle)])
    thread.start()
    os.read(begun[0], 1)
    endings.append(lambda: os.write(go_on[1], b".") and thread.join())


def begin_reloading(path, *plugins):
    def work():
        rounds.append(library.reload(*map(str.encode, plugins)))

    def stop():
        is_over.value = 1
        thread.join()
        return rounds[0]

    library, rounds = ctypes.CDLL(path), []
    is_over = ctypes.c_int.in_dll(library, "is_over")
    thread = threading.Thread(target=work)
    thread.start()
    endings.append(stop)


def end():
    return endings.pop()()


def is_hooked():
    """It calls nothing that takes the loader's lock."""
    return allocator() != first_allocator


first_allocator = allocator()
for name, *arguments in harness.requests():
    harness.answer(globals()[name](*arguments))
