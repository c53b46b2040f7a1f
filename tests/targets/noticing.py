"""A lone process that takes, one for each request, the steps after which it could notice a tracer.

`work` answers with its CPU time.
"""

import fcntl
import os
import signal
import subprocess
import sys
import termios
import threading
import time

from harness import answer, requests


def work(total=0):
    start = time.thread_time()
    while time.thread_time() - start < 0.25:
        for i in range(50000): total ^= i  # HOT
    return time.thread_time() - start


def start_thread():
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()


def handle_a_signal():
    signal.signal(signal.SIGUSR1, lambda *_: None)
    os.kill(os.getpid(), signal.SIGUSR1)


def start_child():
    children.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE))


def take_terminal():
    """The leader of a session is in the foreground of the terminal that it takes."""
    fcntl.ioctl(os.openpty()[1], termios.TIOCSCTTY, 0)
    # Closing the terminal's other end at exit sends a hangup.
    signal.signal(signal.SIGHUP, lambda *_: None)


def ignore_hangup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def handle_urgent_data():
    signal.signal(signal.SIGURG, lambda *_: None)


def replace_program():
    os.execv(sys.executable, [sys.executable, __file__])


children = []
for (step,) in requests():
    answer(globals()[step]())
