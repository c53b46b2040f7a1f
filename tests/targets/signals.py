"""Signals and timers that must each arrive exactly once, while the thread works.

A wake-up pipe gets a byte for every delivery, even where Python would call one handler for two.
Answers with how many of each signal were sent and how many arrived. With the argument
`no-urg`, SIGURG has no handler.
"""

import fcntl
import os
import signal
import socket
import sys
import threading
import time
from collections import Counter

from harness import answer, requests

ROUNDS = 150
arrivals, wakeup = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wakeup)
for number in (
    signal.SIGURG,
    signal.SIGRTMIN,
    signal.SIGALRM,
    signal.SIGPROF,
    signal.SIGVTALRM,
    signal.SIGTRAP,
    signal.SIGIO,
):
    signal.signal(number, lambda *_: None)
if "no-urg" in sys.argv:
    signal.signal(signal.SIGURG, signal.SIG_DFL)

listener = socket.create_server(("127.0.0.1", 0))
sender = socket.create_connection(listener.getsockname())
sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
receiver = listener.accept()[0]
fcntl.fcntl(receiver, fcntl.F_SETOWN, os.getpid())


def spin(total=0):
    for i in range(5000):
        total ^= i  # HOT


def await_one(arrived):
    """Works on until some signal has arrived; gives up after a second of CPU time."""
    end = time.thread_time() + 1
    while time.thread_time() < end:
        spin()
        try:
            return arrived.update(os.read(arrivals, 4096))
        except BlockingIOError:
            pass


def urgent_data():
    sender.send(b"!", socket.MSG_OOB)


def readable_pipe():
    """SIGURG with a descriptor and a poll code in its siginfo: just what a perf event sends."""
    read_end, write_end = os.pipe()
    fcntl.fcntl(read_end, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGURG)
    fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
    os.write(write_end, b"!")
    os.close(read_end)
    os.close(write_end)


SOURCES = {
    "realtime": (signal.SIGRTMIN, lambda: os.kill(os.getpid(), signal.SIGRTMIN)),
    "trap": (signal.SIGTRAP, lambda: os.kill(os.getpid(), signal.SIGTRAP)),
    "real-timer": (signal.SIGALRM, lambda: signal.setitimer(signal.ITIMER_REAL, 0.001)),
    "cpu-timer": (signal.SIGPROF, lambda: signal.setitimer(signal.ITIMER_PROF, 0.001)),
    "urg-kill": (signal.SIGURG, lambda: os.kill(os.getpid(), signal.SIGURG)),
    "urg-thread": (
        signal.SIGURG,
        lambda: signal.pthread_kill(threading.get_ident(), signal.SIGURG),
    ),
    "urg-socket": (signal.SIGURG, urgent_data),
    "urg-pipe": (signal.SIGURG, readable_pipe),
}

for (name,) in requests():
    number, send = SOURCES[name]
    arrived = Counter()
    for _ in range(ROUNDS):
        for _ in range(5):
            spin()
        send()
        await_one(arrived)
    answer({"sent": {number: ROUNDS}, "arrived": arrived})
