"""Single slow requests in old history, after every roll-up."""

import json
import random
from collections import defaultdict

from cli.profiles import NS, chunk, frame
from cli.web import request
from fleet.helpers import at, hours_ago, install, nanoseconds
from support import history


def slowest_of(requests):
    """What the manual says that one minute keeps."""
    ordered = sorted(requests, key=lambda each: each["start_ns"] - each["end_ns"])
    leaders = {}
    for each in ordered:
        leaders.setdefault(each["endpoint"], each)
    return {each["start_ns"] for each in [*ordered[:10], *list(leaders.values())[:10]]}


def test_each_minute_keeps_its_slowest_through_roll_ups_and_restarts(profd):
    first, rng, chunks, minutes = hours_ago(24 * 9), random.Random(1), [], defaultdict(list)
    for second in range(first, first + 2 * 3600, 20):
        made = chunk(second) | {"end_ns": nanoseconds(second + 20), "requests": []}
        for _ in range(10):
            endpoint, line = rng.choice([0, 0, 0, rng.randrange(30)]), rng.randrange(1, 10**6)
            took = line / 10**6 + 5 * (endpoint == 0)
            part = [frame("f", "/a.py", 1, line)], "wait", took
            made["requests"].append(request(f"GET /{endpoint}", second + 20 * rng.random(), part))
        minutes[made["start_ns"] // (60 * NS)] += made["requests"]
        chunks.append(made)
    install(profd, chunks)
    history.roll_up(profd)
    history.stop(profd)
    history.roll_up(profd)
    assert history.sql(profd, "SELECT min(end_ns - start_ns) FROM chunks") == [(3600 * NS,)]

    def slow(*flags):
        return json.loads(profd.profctl("slow", "--json", *flags).stdout)["rows"]

    rows = slow()
    assert {each["start_ns"] for each in rows} == set().union(*map(slowest_of, minutes.values()))
    assert all(round(each["wait_s"] % 5 * 10**6) == each["lines"][0]["line"] for each in rows)
    one_minute = slow("--since", at(first + 600), "--until", at(first + 660))
    assert {each["start_ns"] for each in one_minute} == slowest_of(
        minutes[nanoseconds(first + 600) // (60 * NS)]
    )
