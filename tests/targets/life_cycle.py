"""The odd turns in a process's life, one for each request."""

import ctypes
import os
import resource
import sys
import threading
import time

from harness import answer, requests

SYS_EXIT = 60


def work(total=0):
    start = time.thread_time()
    while time.thread_time() - start < 0.3:
        for i in range(50000): total ^= i  # HOT


def serve():
    for name, *args in requests():
        answer(globals()[name](*args))


def vfork(fifo):
    """The child blocks before its exec until the FIFO is opened, and we sleep uninterruptibly."""
    actions = [(os.POSIX_SPAWN_OPEN, 0, fifo, os.O_RDONLY, 0)]
    child = os.posix_spawn("/bin/true", ["true"], {}, file_actions=actions)  # VFORK
    return os.waitpid(child, 0)[1]


def many_vforks():
    return [os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1] for _ in range(100)]


def exec_from_thread():
    threading.Thread(target=time.sleep, args=(3600,)).start()
    threading.Thread(target=os.execv, args=(sys.executable, [sys.executable, __file__])).start()
    time.sleep(3600)


def end_main_thread():
    threading.Thread(target=lambda: (serve(), os._exit(0))).start()
    ctypes.CDLL(None).syscall(SYS_EXIT, 0)


def leave(status):
    os._exit(int(status))


def crash():
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))
    ctypes.string_at(8)


serve()
