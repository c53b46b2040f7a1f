"""Writes three tracemalloc dumps into a folder, and prints what tracemalloc makes of them."""

import json
import os
import sys
import tracemalloc

kept = {}
ODD_CODE = compile("kept['odd'] = bytes(70000)", "/donn\udce9es/計算.py", "exec")


def grow(count):
    return [bytes(1000) for _ in range(count)]


def summary(statistics, *fields):
    return [
        [[[os.fsencode(f.filename).hex(), f.lineno] for f in each.traceback]]
        + [getattr(each, field) for field in fields]
        for each in statistics
    ]


tracemalloc.start(5)
snapshots = []
for slot, count in enumerate((3000, 100, 1500)):
    kept[slot] = grow(count)
    kept["passing"] = bytes(500000 * (slot == 1))
    exec(ODD_CODE)
    own = tracemalloc.Filter(False, tracemalloc.__file__)
    snapshots.append(tracemalloc.take_snapshot().filter_traces([own]))
tracemalloc.stop()
for slot, snapshot in enumerate(snapshots):
    # In order of name only if numbers go by their value.
    path = os.path.join(sys.argv[1], f"dump-{slot + 9}")
    snapshot.dump(path)
    os.utime(path, (1700000000 + 60 * slot,) * 2)
live = [summary(each.statistics("traceback"), "size", "count") for each in snapshots]
changes = {
    f"{a}-{b}": summary(
        snapshots[b].compare_to(snapshots[a], "traceback"), "size_diff", "count_diff"
    )
    for a, b in ((0, 1), (0, 2), (1, 2))
}
print(json.dumps({"live": live, "changes": changes}))
