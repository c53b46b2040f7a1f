"""A job that gathers 2 MB from a pool's workers 100 times, and finishes when it has them all."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def work(number):
    time.sleep(0.16)
    return [bytes([number]) * 100000 for _ in range(20)]


if __name__ == "__main__":
    if sys.argv[1] == "pool":
        with multiprocessing.Pool(2) as pool:
            parts = pool.map(work, range(100), chunksize=1)
    else:
        with ProcessPoolExecutor(2) as pool:
            parts = list(pool.map(work, range(100)))
    sys.exit(len(parts) != 100)
