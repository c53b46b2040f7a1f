"""A server's processes. usage: workers.py COUNT BUSY_SHARE [churn]

Forks that many workers, which are busy for that share of one core between them. With `churn` each
keeps compiling new code and starting threads, and is replaced after a few seconds.
"""

import argparse  # noqa: F401  (libraries for profd to parse)
import decimal  # noqa: F401
import json
import os
import random
import sqlite3  # noqa: F401
import sys
import threading
import time

COUNT, SHARE, CHURNS = int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:] == ["churn"]
REQUEST_S = 0.02
REQUESTS_PER_LIFE = 10
SOURCE = "def handler_{0}(then):\n    return [then() for _ in range(1)]\n"


def respond():
    end = time.thread_time() + REQUEST_S
    while time.thread_time() < end:
        json.loads(json.dumps([{"n": n} for n in range(100)]))


def respond_in_new_code():
    name, scope = random.getrandbits(64), {}
    exec(compile(SOURCE.format(name), f"<generated {name}>", "exec"), scope)
    thread = threading.Thread(target=scope[f"handler_{name}"], args=[respond], name=f"job {name}")
    thread.start()
    thread.join()


def start_worker():
    if os.fork():
        return
    for _ in range(REQUESTS_PER_LIFE if CHURNS else sys.maxsize):
        time.sleep(random.uniform(0, 2) * REQUEST_S * (COUNT / SHARE - 1))
        respond_in_new_code() if CHURNS else respond()
    os._exit(0)


for _ in range(COUNT):
    start_worker()
print("ready", flush=True)
while os.wait():
    start_worker()
