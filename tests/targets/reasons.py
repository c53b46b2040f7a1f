"""A thread for each reason to wait, and steps that use the GIL and the collector.

Each step answers with the wall and CPU time that it measured.
"""

import ctypes
import gc
import os
import select
import socket
import subprocess
import threading
import time
import zlib

from harness import answer, requests

held = threading.Lock()
held.acquire()
quiet, other_end = socket.socketpair()
pipe = os.pipe()
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
libc = ctypes.CDLL(None)


def sleep():
    time.sleep(600)  # SLEEP


def lock():
    held.acquire()  # LOCK


def timed_lock():
    held.acquire(timeout=600)  # TIMED_LOCK


def receive():
    quiet.recv(1)  # RECEIVE


def poll():
    poller = select.poll()
    poller.register(pipe[0], select.POLLIN)
    poller.poll(600000)  # POLL


def reap():
    os.waitpid(child.pid, 0)  # CHILD


def spin(count):
    for _ in range(count): pass  # SPIN


def compress():
    data = os.urandom(1 << 21)
    for _ in range(2): zlib.compress(data)  # RELEASED


def collect():
    nest = [[] for _ in range(100000)]
    for _ in range(10): gc.collect()  # COLLECT
    return nest


def sleep_with_the_gil():
    ctypes.PyDLL(None).usleep(500000)  # HOG


def wait_for_the_gil():
    hog = threading.Thread(target=sleep_with_the_gil, name="hog")
    hog.start()
    while hog.is_alive():
        time.sleep(0.005)


def rename():
    threading.current_thread().name = "renamed"


def foreign():
    """A thread that only the C library and the kernel know."""
    thread = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)
    libc.pthread_setname_np(thread, b"from-c")


foreign()
for wait in (sleep, lock, timed_lock, receive, poll, reap):
    threading.Thread(target=wait, name=f"w\xe4its in {wait.__name__} for long", daemon=True).start()
for words in requests():
    wall, cpu = time.monotonic(), time.thread_time()
    globals()[words[0]](*map(int, words[1:]))
    answer({"wall": time.monotonic() - wall, "cpu": time.thread_time() - cpu})
