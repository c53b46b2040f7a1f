"""A busy thread with a child, beside one that sleeps in epoll_wait."""

import select
import subprocess
import threading

import harness

threading.Thread(target=select.epoll().poll, daemon=True).start()
with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
    harness.ready()
    harness.run(lambda: sum(range(20000)) == harness.SPIN_TOTAL)
