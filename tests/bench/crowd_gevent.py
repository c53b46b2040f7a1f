"""As crowd.py, with greenlets. usage: crowd_gevent.py GREENLETS idle|busy"""

import random
import sys

import gevent.event

COUNT, BUSY = int(sys.argv[1]), sys.argv[2] == "busy"


def listen():
    gevent.event.Event().wait()  # LISTENS


def poll():
    while True:
        gevent.sleep(random.uniform(0.5, 1.5) if BUSY else 3600)  # SLEEPS


def client(number):
    return listen() if number % 4 else poll()


greenlets = [gevent.spawn(client, number) for number in range(COUNT)]
gevent.sleep(0.001)
print("ready", flush=True)
while BUSY:
    sum(range(50000))
    gevent.sleep(0)
gevent.joinall(greenlets)
