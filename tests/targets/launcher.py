"""Starts children in the ways that services do. Answers with the pid and how it ended.

Run with the argument `work`, it is such a child.
"""

import os
import shlex
import signal
import subprocess
import sys
import time

from harness import answer, requests

WORKER = [sys.executable, __file__, "work"]


def work(total=0):
    start = time.thread_time()
    while time.thread_time() - start < 0.4:
        for i in range(50000): total ^= i  # HOT


def forked(end):
    pid = os.fork()
    if not pid:
        work()
        end()
    return pid


def shell(script):
    return os.posix_spawn("/bin/sh", ["sh", "-c", script.format(shlex.join(WORKER))], os.environ)


WAYS = {
    "fork": lambda: forked(lambda: os._exit(0)),
    "fail": lambda: forked(lambda: os._exit(7)),
    "crash": lambda: forked(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "spawn": lambda: os.posix_spawn(WORKER[0], WORKER, os.environ),
    "fork-exec": lambda: os.spawnv(os.P_NOWAIT, WORKER[0], WORKER),
    "shell-exec": lambda: shell("sleep 0.2; exec {}"),
    "shell-child": lambda: shell("sleep 0.2; env {} | cat; true"),
}

if sys.argv[1:] == ["work"]:
    work()
else:
    for (way,) in requests():
        if way == "cat":
            cat = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
            answer(cat.pid)
        else:
            answer(os.waitpid(WAYS[way](), 0))
