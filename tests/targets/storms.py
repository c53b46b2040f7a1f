"""Work in many short lives, or in many threads at once.

To a line "KIND SECONDS" it repeats that work for so much CPU time, and answers with the exact
amount, as the kernel counts it for the process and its children. The threads for `contention`
exist from the start, if that is the argument.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
import time

from harness import answer, requests

CONTENDERS = 32
CHILD = """import time
def heavy():
    end = time.thread_time() + 0.03
    while time.thread_time() < end: sum(range(5000))
heavy()"""


def light():
    end = time.thread_time() + 0.005
    while time.thread_time() < end: sum(range(5000))


def short_children():
    subprocess.run([sys.executable, "-S", "-c", CHILD], check=True)
    light()


def forks():
    os.waitpid(os.fork() or os._exit(0), 0)


def threads():
    worker = threading.Thread(target=lambda: sum(range(2000)))
    worker.start()
    worker.join()


def contend(total=0):
    while True:
        together.wait()
        for i in range(600000): total ^= i
        together.wait()


def contention():
    together.wait()
    together.wait()


def signals():
    for _ in range(100):
        os.kill(os.getpid(), signal.SIGUSR1)


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


signal.signal(signal.SIGUSR1, lambda *_: None)
together = threading.Barrier(CONTENDERS + 1)
if "contention" in sys.argv:
    for _ in range(CONTENDERS):
        threading.Thread(target=contend, daemon=True).start()
for kind, seconds in requests():
    start = cpu_seconds()
    while cpu_seconds() - start < float(seconds):
        globals()[kind]()
    answer(cpu_seconds() - start)
