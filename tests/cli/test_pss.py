"""Views lead with PSS where processes are summed, and with RSS where it is unknown."""

import json
import random
import re

import pytest

from cli import service
from cli.profiles import MB, NO_PID, PROCESS, chunk, frame, process, row, save

WORKER = process(NO_PID + 7)
ROWS = [row(frame("f", "<a>", 1, 2), python=1)]


def unsharing(seconds=20):
    """Two processes of 200M share all of it at first, and 10M less each second."""
    return [
        chunk(
            second,
            ROWS,
            [(PROCESS, 200 * MB), (WORKER, 200 * MB)],
            pss=[(PROCESS, (100 + 5 * second) * MB), (WORKER, (100 + 5 * second) * MB)],
        )
        for second in range(seconds)
    ]


def test_summed_processes_lead_with_pss(profd, scratch):
    path = save(scratch / "p.profd", unsharing())
    memory = profd.report(path)["memory"]
    assert (memory["summed"], memory["pss_bytes"], memory["rss_bytes"]) == (
        True,
        390 * MB,
        400 * MB,
    )
    assert (memory["pss_growth_bytes_per_s"], memory["growth_bytes_per_s"]) == (10 * MB, 0)
    assert [point["pss_bytes"] // MB for point in memory["timeline"]] == [*range(200, 400, 10)]
    said = profd.profctl("report", path).stdout
    assert re.search(r"PSS 390M ▁.*█ max 390M \+10M/s \(RSS 400M\)", said)
    assert re.search(r"PSS max.*390M", profd.profctl("timeline", path).stdout, re.S)
    slots = json.loads(profd.profctl("timeline", path, "--json").stdout)["rows"]
    assert (slots[-1]["max_pss_bytes"], slots[-1]["max_rss_bytes"]) == (390 * MB, 400 * MB)


def test_rss_stands_in_if_pss_is_unknown_for_some_of_the_time(profd, scratch):
    chunks = unsharing()
    chunks[0] = chunk(0, ROWS, [(PROCESS, 200 * MB), (WORKER, 200 * MB)])
    path = save(scratch / "p.profd", chunks)
    assert "pss_bytes" not in profd.report(path)["memory"]
    for command in ("report", "timeline"):
        said = profd.profctl(command, path).stdout
        assert "RSS" in said and "400M" in said and "PSS" not in said


def test_thinning_keeps_the_highest_sum_of_pss_exact(profd, scratch):
    dice, owners = random.Random(2), [process(NO_PID + i) for i in range(4)]
    shares, highest, chunks = [0] * 4, 0, []
    for second in range(5000):
        for i in range(4):
            shares[i] = dice.randrange(1, 1000) * MB
            highest = max(highest, sum(shares))
        rss = [(owner, dice.randrange(1000, 2000) * MB) for owner in owners]
        chunks.append(chunk(second, rss=rss, pss=list(zip(owners, shares))))
    memory = profd.report(save(scratch / "p.profd", chunks))["memory"]
    assert (memory["max_pss_bytes"], memory["pss_bytes"]) == (highest, sum(shares))


def test_top_points_to_memory_when_pss_grows_and_rss_does_not(profd, scratch):
    said = profd.profctl("top", save(scratch / "p.profd", unsharing())).stderr
    assert re.search(r"PSS grew by 1\d0M, and RSS did not. See: profctl memory", said)


@pytest.mark.parametrize(("heap_mb_per_s", "pointed"), [(0, True), (9, False)])
@pytest.mark.parametrize("command", ["top", "leaks"])
def test_memory_that_grows_without_the_heap_is_pointed_out(
    profd, scratch, command, heap_mb_per_s, pointed
):
    chunks = []
    for second in range(20):
        each = chunk(second, ROWS, [(PROCESS, (50 + 10 * second) * MB)], measured=service.HEAP)
        heap = (10 + heap_mb_per_s * second) * MB
        each["memory"][0].update(heap_bytes=heap, max_heap_bytes=heap)
        state = {"process": PROCESS, "since_ns": service.START_NS, "time_ns": each["end_ns"]}
        chunks.append({**each, "heaps": [{**state, "live_bytes": heap, "peak_bytes": heap}]})
    said = profd.profctl(command, save(scratch / "p.profd", chunks)).stderr
    assert ("and the heap did not. See: profctl memory" in said) == pointed
