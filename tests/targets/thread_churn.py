"""All the work is done in threads that live a few milliseconds."""

import threading

from harness import ready, run


def job(out):
    total = 0
    for i in range(100000): total += i  # HOT
    out.append(total)


def step():
    out = []
    worker = threading.Thread(target=job, args=(out,))
    worker.start()
    worker.join()
    return out == [4999950000]


ready()
run(step)
