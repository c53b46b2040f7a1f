"""Saved heaps from a simulated sampler, whose programs are known to leak or not."""

import math
import random
from collections import Counter, defaultdict

from cli.profiles import NO_PID, NS, chunk, frame, process, row
from cli.service import HEAP, START_NS

INTERVAL = 512 * 1024
FOREVER = math.inf
EXIT = 2
ROOT = frame("<module>", "/app.py", 1, 999)


def stack_of(line):
    return ROOT, frame(f"f{line}", "/app.py", line, line)


def small(rng, rate, lifetime):
    """The sampled ones among small blocks of `rate` bytes a second: (moment, bytes, lifetime)."""
    moment = rng.expovariate(rate / INTERVAL)
    while moment < 1:
        yield moment, INTERVAL, lifetime() if callable(lifetime) else lifetime
        moment += rng.expovariate(rate / INTERVAL)


def resized(age, rate, head_start=0):
    """One buffer that grows by an eighth whenever it is full, as a list does."""
    size = 2 * INTERVAL
    while (born := size / 1.125 / rate - head_start) < age + 1:
        if born >= age:
            yield born - age, round(size), size / 9 / rate
        size *= 1.125


def simulate(lines, seconds, start=0, pid=NO_PID, seed=1, exits=False, tidies=False):
    """A chunk for each second of one process. `lines` maps a line to a function of (rng, age).

    One that `tidies` frees everything in its last second.
    """
    rng, owner = random.Random(seed), process(pid)
    flows, live = defaultdict(Counter), Counter()
    for age in range(seconds):
        for line, allocate in lines.items():
            for moment, size, lifetime in allocate(rng, age):
                flows[age, line].update(alloc_bytes=size, alloc_count=1, alloc_samples=1)
                freed = min(age + moment + lifetime, seconds - tidies)
                flows[int(freed), line].update(freed_bytes=size, freed_count=1, freed_samples=1)
    for age in range(seconds):
        end_ns, rows = START_NS + (start + age + 1) * NS, []
        for line in lines:
            flow = flows[age, line]
            live[line] += flow["alloc_bytes"] - flow["freed_bytes"]
            if flow or live[line]:
                rows.append({**row(*stack_of(line), owner=owner), **flow, "live_bytes": live[line]})
        state = {"process": owner, "since_ns": START_NS + start * NS, "time_ns": end_ns}
        state.update(live_bytes=sum(live.values()), interval_bytes=INTERVAL)
        gone = [{"time_ns": end_ns - 1, "kind": EXIT, "pid": pid}] * (exits and age == seconds - 1)
        yield chunk(start + age, rows, measured=HEAP, heaps=[state], events=gone)
