"""One buffer that is never done growing, beside a cache that soon is."""

import time

from harness import ready, run

log, cache = bytearray(), []
ENTRY = bytes(50000)


def step():
    log.extend(ENTRY)  # GROWS
    if len(cache) < 100:
        cache.append(b"c" * 400000)  # CACHE
    time.sleep(0.01)
    return True


ready()
run(step)
