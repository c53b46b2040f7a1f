"""Signals, thread starts or forks, as fast as they go.

To a line "KIND SECONDS" it answers with its turns a second.
"""

import os
import signal
import sys
import threading
import time


def with_signals():
    os.kill(os.getpid(), signal.SIGUSR1)


def with_threads():
    worker = threading.Thread(target=int)
    worker.start()
    worker.join()


def with_forks():
    os.waitpid(os.fork() or os._exit(0), 0)


signal.signal(signal.SIGUSR1, lambda *_: None)
print("ready", flush=True)
for line in iter(sys.stdin.readline, ""):
    kind, seconds = line.split()
    work, turns, start = globals()[f"with_{kind}"], 0, time.perf_counter()
    while (passed := time.perf_counter() - start) < float(seconds):
        work()
        turns += 1
    print(turns / passed, flush=True)
