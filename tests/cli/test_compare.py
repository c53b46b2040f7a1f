"""diff and merge."""

import json
import random

import pytest
from pytest import approx

from cli.profiles import MB, NS, chunk, frame, no_line, process, row, save

ORIGIN = 1_700_000_000


def release(folder, shift=0, start=0, seconds=30, **cpu):
    """Two files called views.py, each with a function `index`."""
    rows = [
        row(frame("index", f"/srv/{folder}/{app}/views.py", 1 + shift, 3 + shift), python=each)
        for app, each in cpu.items()
    ]
    return [chunk(start + i, rows) for i in range(seconds)]


def diff(profd, *args):
    return json.loads(profd.profctl("diff", "--json", *args).stdout)


@pytest.mark.parametrize("by", ["function", "line", "file"])
def test_code_is_matched_across_folders_and_compared_per_second(profd, scratch, by):
    old = save(scratch / "a.profd", release("r1", cart=0.2, shop=0.3, blog=0.1))
    new = save(scratch / "b.profd", release("r2", 7, seconds=90, cart=0.4, shop=0.3))
    rows = diff(profd, old, new, "--by", by)["rows"]
    assert [(r["file"], r["change"], r["significant"]) for r in rows] == [
        ("/srv/r2/cart/views.py", approx(1), True),
        ("/srv/r1/blog/views.py", -1, True),
        ("/srv/r2/shop/views.py", approx(0), False),
    ]


@pytest.mark.parametrize(("limit", "status"), [("10%", 3), ("150%", 0), ("0.1", 2), ("x", 2)])
def test_fail_above(profd, scratch, limit, status):
    old = save(scratch / "a.profd", release("r1", cart=0.2))
    new = save(scratch / "b.profd", release("r2", cart=0.4))
    assert profd.profctl("diff", old, new, "--fail-above", limit, check=False).returncode == status
    profd.profctl("diff", new, old, "--fail-above", "10%")


@pytest.mark.parametrize(("placed", "status"), [(0.2, 0), (0.5, 3)])
def test_time_without_a_line_is_a_regression_only_if_it_is_new(profd, scratch, placed, status):
    spin = frame("spin", "/a.py", 1, 2)
    old = save(scratch / "a.profd", [chunk(i, [row(spin, python=0.5)]) for i in range(30)])
    rows = [row(spin, python=placed), no_line(unsplit=0.3)]
    new = save(scratch / "b.profd", [chunk(i, rows) for i in range(30)])
    done = profd.profctl("diff", old, new, "--fail-above", "10%", check=False)
    assert done.returncode == status
    assert "[unknown line]" in done.stdout and "found no line" in done.stderr


@pytest.mark.parametrize(
    "sides",
    [
        "a@b.profd --mark deploy",
        "a@b.profd --mark deploy --last 20s",
        "a@b.profd@..deploy a@b.profd@deploy..",
        "a@b.profd@22:13:20..22:13:50 a@b.profd@22:14",
    ],
)
def test_parts_of_one_recording(profd, sides):
    chunks = release("r1", cart=0.2) + release("r2", start=30, cart=0.6)
    save(profd.cwd / "a@b.profd", chunks, marks=[{"name": "deploy", "time_ns": (ORIGIN + 30) * NS}])
    profd.env["TZ"] = "UTC"
    assert [each["change"] for each in diff(profd, *sides.split())["rows"]] == [approx(2)]


def test_work_that_comes_in_bursts_is_not_mistaken_for_a_change(profd, scratch):
    def bursts(name, busy_seconds):
        busy = random.Random(1).sample(range(60), busy_seconds)
        rows = [[row(frame("f", "/a.py", 1, 2), python=int(i in busy))] for i in range(60)]
        return save(scratch / name, [chunk(i, each) for i, each in enumerate(rows)])

    usual = bursts("a.profd", 10)
    assert not diff(profd, usual, bursts("b.profd", 14))["rows"][0]["significant"]
    assert diff(profd, usual, bursts("c.profd", 40))["rows"][0]["significant"]


def host(path, start, seconds):
    owner = process(pid=7, start=start)
    rows = [row(frame("f", "/a.py", 1, 2), owner=owner, python=0.5)]
    return save(path, [chunk(i, rows, [(owner, 10 * MB)]) for i in seconds])


def test_merge_keeps_hosts_apart_and_counts_repeats_once(profd, scratch):
    first = host(scratch / "a.profd", 1000, range(10))
    later = host(scratch / "b.profd", 1000, range(5, 20))
    other = host(scratch / "c.profd", 2000, range(10))
    profd.profctl("merge", later, other, other, "-o", "all.profd")
    profd.profctl("merge", first, "-o", "all.profd")
    report = profd.report("all.profd", "--by", "process")
    assert [(each["pid"], each["cpu_s"]) for each in report["rows"]] == [(7, 10), (7, 5)]
    assert (report["duration_s"], report["memory"]["max_rss_bytes"]) == (20, 20 * MB)


def test_merge_counts_a_rolled_up_copy_once(profd, scratch):
    fine = host(scratch / "a.profd", 1000, range(12))
    whole = chunk(0, [row(frame("f", "/a.py", 1, 2), owner=process(pid=7, start=1000), python=5)])
    coarse = save(scratch / "b.profd", [{**whole, "end_ns": (ORIGIN + 10) * NS}])
    profd.profctl("merge", fine, coarse, "-o", "all.profd")
    assert profd.report("all.profd")["totals"]["cpu_s"] == 6


def test_a_failed_merge_loses_nothing(profd, scratch):
    good = host(scratch / "a.profd", 1000, range(3))
    cut = scratch / "cut.profd"
    cut.write_bytes(good.read_bytes()[:-9])
    before = good.read_bytes(), cut.read_bytes()
    for source, target in ((cut, good), (good, cut)):
        done = profd.profctl("merge", source, "-o", target, check=False)
        assert done.returncode == 1 and "truncated" in done.stderr
    assert (good.read_bytes(), cut.read_bytes()) == before
