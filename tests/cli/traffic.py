"""A made-up service that opens a window for each request, and is sampled as a real one is."""

import math
import random
from collections import namedtuple

from cli.profiles import NS, PROCESS, chunk, frame, row

SERVE = frame("serve", "/app.py", 1, 2)
WORK, QUERY = frame("work", "/app.py", 4, 5), frame("query", "/app.py", 7, 8)
SAMPLE_S = 0.01

# How many requests come each second, and the mean seconds that one computes, waits and queues.
Load = namedtuple("Load", "rate cpu wait queued", defaults=[0, 0])


def sampled(rng, seconds):
    """What a sampler at 100 Hz makes of a time."""
    ticks = seconds / SAMPLE_S
    return max(round(rng.gauss(ticks, math.sqrt(ticks))), 0) * SAMPLE_S


def openings(name, lengths_ns, owner=PROCESS):
    return {"name": name, "lengths_ns": lengths_ns, "open_ns": sum(lengths_ns), "process": owner}


def seconds_of(loads, seconds, seed, first=0, owner=PROCESS):
    """Chunks in which each window that `loads` names has that load."""
    rng = random.Random(seed)
    for second in range(first, first + seconds):
        rows, sums = [], []
        for name, load in loads.items():
            sizes = [rng.uniform(0.5, 1.5) for _ in range(load.rate)]
            length_s = load.cpu + load.wait + load.queued
            cpu, wait, queued = (sampled(rng, sum(sizes) * each) for each in load[1:])
            inside = {"windows": name + "\n"}
            rows.append(row(SERVE, WORK, owner=owner, python=cpu, wait=queued) | inside)
            rows[-1]["cpu_wait_s"] = rows[-1]["wait_s"]
            rows.append(row(SERVE, QUERY, owner=owner, wait=wait) | inside)
            sums.append(openings(name, [round(size * length_s * NS) for size in sizes], owner))
        yield chunk(second, rows, measured=["cpu_wait_s"], openings=sums)


def assert_figures(found, chunks, name):
    """Holds a row of --by window to the lengths themselves."""
    sums = [each for made in chunks for each in made["openings"] if each["name"] == name]
    lengths = sorted(length / NS for each in sums for length in each["lengths_ns"])
    rows = [each for made in chunks for each in made["rows"] if each["windows"] == name + "\n"]
    cpu_s = sum(each.get("python_s", 0) for each in rows) / NS
    assert (found["count"], found["max_s"]) == (len(lengths), lengths[-1])
    assert math.isclose(found["wall_each_s"], sum(lengths) / len(lengths))
    assert math.isclose(found["cpu_each_s"], cpu_s / len(lengths))
    for key, share in [("p50_s", 0.5), ("p99_s", 0.99)]:
        true = lengths[math.ceil(share * len(lengths)) - 1]
        assert abs(found[key] - true) <= true / 64
