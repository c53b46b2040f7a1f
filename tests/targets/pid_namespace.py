"""The work runs in this process's only child, which is pid 1 of a new pid namespace."""

import ctypes
import os
import sys
import threading
import time

from harness import SPIN_TOTAL, ready, run

CLONE_NEWPID = 0x20000000


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


def parked():
    time.sleep(3600)  # WAIT


if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWPID) != 0:
    sys.exit("unshare: " + os.strerror(ctypes.get_errno()))
child = os.fork()
if child:
    os._exit(1 if os.waitpid(child, 0)[1] else 0)
threading.Thread(target=parked, daemon=True).start()
ready()
run(spin)
