"""A parent, a fork, a program that a shell starts, and an orphan each burn in one function."""

import os
import subprocess
import sys
import time

SECONDS = float(sys.argv[1])
kept = []


def until():
    return time.process_time() + SECONDS


def parent(end):
    while time.process_time() < end:
        sum(range(20000))


def forked(end):
    while time.process_time() < end:
        sum(range(20000))


def started(end):
    while time.process_time() < end:
        sum(range(20000))
        kept.append(b"x" * 9000)


def orphan(end):
    while time.process_time() < end:
        sum(range(20000))


if sys.argv[2:]:
    started(until())
    sys.exit()
ended, ending = os.pipe()
if not os.fork():
    child = os.fork()
    (forked if child else orphan)(until() if child else until() + SECONDS)
    os._exit(0)
os.close(ending)
shell = subprocess.Popen(["sh", "-c", '"$@"; true', "sh", sys.executable, *sys.argv, "started"])
parent(until())
os.wait()
shell.wait()
os.read(ended, 1)
