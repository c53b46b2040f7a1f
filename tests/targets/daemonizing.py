"""Forks twice and leaves its session at once, as a daemon does. Prints the CPU time of its work."""

import os
import time

if os.fork():
    os._exit(0)
os.setsid()
if os.fork():
    os._exit(0)
total, start = 0, time.thread_time()
while time.thread_time() - start < 0.4:
    for i in range(50000): total ^= i  # HOT
print(time.thread_time() - start)
