"""Calls native code from the folder in argv[1], which it loads only when a step asks for it.

A step is a function's name and how many seconds of CPU time to repeat it for.
"""

import ctypes
import importlib
import sys
import threading
import time

from harness import answer, requests

sys.path.insert(0, sys.argv[1])
ROUNDS = 2000000
NUMBERS = [i * 7919 % 50021 for i in range(50000)]


def extension():
    return importlib.import_module("extension")


def inner():
    extension().work(ROUNDS)  # INNER


def middle():
    inner()


def outer():
    extension().call_back(middle)  # OUTER


def nothing():
    pass


def rapid():
    call_back = extension().call_back
    for _ in range(10000):
        call_back(nothing)


def asleep():
    extension().nap()


def clock():
    extension().read_clock(ROUNDS // 20)


def thread():
    extension().work_in_thread(ROUNDS * 200)


def handler():
    extension().work_in_handler(ROUNDS)


def blind():
    extension().work_blindly(ROUNDS)  # BLIND


def shapes():
    ctypes.CDLL(sys.argv[1] + "/libshapes.so").run(ctypes.c_long(ROUNDS * 5))


def ledger():
    ctypes.CDLL(sys.argv[1] + "/libledger.so").run(ctypes.c_long(ROUNDS * 5))


def compiled():
    importlib.import_module("compiled").run_all(ROUNDS)


def arrays():
    numpy = importlib.import_module("numpy")
    numpy.sort(numpy.random.default_rng(1).random(100000))  # SORT


def builtin():
    sorted(NUMBERS)


for name, seconds in requests():
    if name == "asleep":
        threading.Thread(target=extension().call_back, args=(asleep,), daemon=True).start()
    end = time.process_time() + float(seconds)
    while time.process_time() < end:
        globals()["nothing" if name == "asleep" else name]()
    answer(name)
