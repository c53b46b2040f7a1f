"""Ends badly in the way that each line of input asks, beside a thread that only waits."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time

import harness

kept = []


def idle():
    threading.Event().wait()  # IDLE


def grow():
    while True:
        kept.append(b"x" * (1 << 20))  # GROW
        time.sleep(0.004)


def churn():
    for _ in range(6):
        b"y" * (40 << 20 | len(kept))  # CHURN


def fault():
    ctypes.string_at(8)  # FAULT


def fault_in_thread():
    faulthandler.enable()
    threading.Timer(0.3, fault).start()


def crowd():
    for _ in range(100):
        threading.Thread(target=idle, daemon=True).start()


def handle_term():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))


def crash_loop():
    for _ in range(13):
        if not (pid := os.fork()):
            time.sleep(0.06)
            os._exit(3)
        os.waitpid(pid, 0)


def crash_child():
    if not (pid := os.fork()):
        time.sleep(0.5)
        fault()
    os.waitpid(pid, 0)


def fail():
    sys.exit(3)


threading.Thread(target=idle, name="idler", daemon=True).start()
for (word,) in harness.requests():  # READ
    globals()[word]()
    harness.answer(None)
