"""Books work on the stand-in GPU of tests/gpu, from a thread that is not the main one.

Each request is a step and its seconds; the answer is for how long the GPU works in it.
"""

import ctypes
import os
import threading
import time

from harness import answer, requests

cuda = ctypes.CDLL("libcuda.so.1")
device = os.open("/dev/nvidia0", os.O_WRONLY | os.O_APPEND)


def launch(seconds):
    start = time.time_ns()
    end = start + int(seconds * 1e9)
    os.write(device, f"job {os.getpid()} {start} {end}\n".encode())
    return ctypes.c_int64(end)


def spin(seconds):
    cuda.spin_until(launch(seconds))  # SPIN
    return seconds


def block(seconds):
    cuda.block_until(launch(seconds))  # BLOCK
    return seconds


def overlap(seconds):
    launch(seconds)
    time.sleep(seconds)  # OVERLAP
    return seconds


def alternate(seconds):
    """Much faster than the driver's period."""
    rounds = int(seconds / 0.06)
    for _ in range(rounds):
        time.sleep(0.03)  # LOAD
        cuda.block_until(launch(0.03))  # TRAIN
    return rounds * 0.03


def rest(seconds):
    time.sleep(seconds)  # REST
    return 0


def hold(size):
    os.write(device, f"hold {os.getpid()} {size:.0f} 0\n".encode())
    return 0


def work():
    hold(0)
    for step, amount in requests():
        answer(globals()[step](float(amount)))


def heartbeat():
    while True:
        time.sleep(0.05)  # HEARTBEAT


cuda.start()
threading.Thread(target=heartbeat, daemon=True).start()
worker = threading.Thread(target=work)
worker.start()
worker.join()
