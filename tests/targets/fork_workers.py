"""An idle parent forks short-lived workers in turn, beside a non-Python child and a zombie."""

import os
import subprocess
import sys
import time

from harness import SPIN_TOTAL, lifetime, ready


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


zombie = subprocess.Popen(["true"])
other = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
ready()
status = 0
for _ in lifetime():
    pid = os.fork()
    if pid == 0:
        while time.process_time() < 0.25:
            if not spin():
                os._exit(1)
        os._exit(0)
    status |= os.waitpid(pid, os.WUNTRACED)[1]  # WAIT
other.stdin.close()
codes = status, zombie.wait(), other.wait()
sys.exit(f"disturbed: child statuses {codes}" if any(codes) else 0)
