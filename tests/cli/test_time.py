"""Selecting time, the timeline, and stepping through time in top."""

import json
import os
import random
import signal
from datetime import UTC, datetime

import pytest
from pytest import approx

from cli.profiles import MB, NO_PID, NS, PROCESS, chunk, frame, process, row, save
from support.paths import BUILD

ORIGIN = 1_700_000_000  # of chunk(0): 2023-11-14 22:13:20 UTC
IN_UTC = {"TZ": "UTC"}


def busy(second, name="f", length=1):
    piece = chunk(second, [row(frame(name, "/a.py", 1, 2), python=length / 2)], [(PROCESS, MB)])
    return {**piece, "end_ns": piece["start_ns"] + length * NS}


def gnu_date(profd, text, zone):
    return int(profd.run(["date", "-d", text, "+%s"], env={"TZ": zone}).stdout)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize(
    "text",
    [
        "2024-05-01 03:12",
        "2024-05-01",
        "2024/05/01 3:12:44 pm",
        "2024-05-01T03:12:44Z",
        "2024-05-01t03:12:44+05:30",
        "2024-05-01 03:12 -0800",
        "2024-05-01 03:12 CEST",
        "2024-11-03 01:30 -05:00",
        "2024-03-10 03:00",
        "Wed, 1 May 2024 12am",
        "May 1, 2024 03:12",
        "Wed May  1 03:12:44 UTC 2024",
        "@1714533164",
    ],
)
def test_a_time_means_what_it_does_to_gnu_date(profd, scratch, zone, text):
    instant = gnu_date(profd, text, zone)
    path = save(scratch / "p.profd", [busy(instant - ORIGIN + i) for i in (-1, 0, 1)])
    assert profd.report(path, "--since", text, env={"TZ": zone})["start_ns"] == instant * NS
    assert profd.report(path, "--until", text, env={"TZ": zone})["end_ns"] == instant * NS


@pytest.mark.parametrize(
    ("text", "for_date"),
    [
        ("2 hours ago", "2 hours ago"),
        ("5 min ago", "5 min ago"),
        ("-5m", "5 min ago"),
        ("an hour ago", "1 hour ago"),
        ("Yesterday", "yesterday 00:00"),
        ("2024-05-01 03:12 Asia/Tokyo", 'TZ="Asia/Tokyo" 2024-05-01 03:12'),
    ],
)
def test_relative_times_and_named_zones(profd, shop, text, for_date):
    earliest = gnu_date(profd, for_date, "UTC")
    said = profd.profctl("report", shop, "--since", text, check=False, env=IN_UTC).stderr
    meant = gnu_date(profd, said.split("no data since ")[1].split(";")[0], "UTC")
    assert earliest <= meant <= gnu_date(profd, for_date, "UTC")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("2024-11-03 01:30", "-04:00 for the first, -05:00 for the second"),
        ("2024-03-10 02:30", "clocks went forward"),
        ("03/04", "the day first"),
        ("03:12 IST", "IST is ambiguous"),
        ("03:12 Mars/Olympus", "no time zone"),
        ("2023-02-29", "not a day"),
        ("Monday 2024-05-01", "is a Wednesday"),
        *((text, "not a time") for text in ("25:00", "3", "13pm", "soon", " ", "@1e99", "1:2")),
    ],
)
def test_an_unclear_time_is_refused_with_the_reason(profd, shop, text, reason):
    done = profd.profctl("report", shop, "--at", text, check=False, env={"TZ": "America/New_York"})
    assert done.returncode == 2 and reason in done.stderr


@pytest.fixture
def night(scratch):
    """22:13:20 to 23:13:20 in one rolled-up chunk, a gap, then 80 s from 23:20:00."""
    chunks = [busy(0, "old", 3600), *(busy(4000 + i, f"minute{i // 60}") for i in range(80))]
    marks = [{"name": "deploy", "time_ns": (ORIGIN + 4065) * NS}]
    return save(scratch / "night.profd", chunks, marks=marks)


@pytest.mark.parametrize("cut", ["22:20", "22:43:20", "23:00", "23:16", "23:20:30.5", "23:20:31"])
def test_ranges_that_meet_count_everything_once(profd, night, cut):
    parts = [
        profd.profctl("report", night, "-j", flag, cut, check=False, env=IN_UTC)
        for flag in ("--until", "--since")
    ]
    seconds = [json.loads(part.stdout)["totals"]["cpu_s"] for part in parts if part.stdout]
    assert sum(seconds) == approx(1840)
    assert all(part.stdout or "stored as one piece" in part.stderr for part in parts)


def test_a_moment_says_what_is_really_covered(profd, night):
    assert profd.report(night, "--at", "23:21", env=IN_UTC)["duration_s"] == 20
    coarse = profd.report(night, "--at", "22:15", env=IN_UTC)
    assert coarse["duration_s"] == 3600 and "taken whole" in coarse["notes"][0]
    done = profd.profctl("report", night, "--at", "23:16", check=False, env=IN_UTC)
    assert done.returncode == 1
    assert "no data at 23:16; recorded 2023-11-14 22:13-23:13 and 23:20:00-23:21:20" in done.stderr


def test_an_exported_range_keeps_its_marks(profd, night):
    profd.profctl("export", night, "--since", "23:21", "-o", "part.profd", env=IN_UTC)
    part = profd.report("part.profd")
    assert (part["duration_s"], part["marks"][0]["name"]) == (20, "deploy")


def test_the_timeline_keeps_totals_and_shows_gaps_and_marks(profd, night):
    rows = json.loads(profd.profctl("timeline", night, "--json", env=IN_UTC).stdout)["rows"]
    by_time = {f"{datetime.fromtimestamp(r['start_ns'] // NS, UTC):%H:%M}": r for r in rows}
    assert sum(each.get("cpu_s", 0) for each in rows) == approx(1840)
    assert by_time["22:30"]["averaged"] and not by_time["23:20"]["averaged"]
    assert (by_time["23:20"]["cpu_s"], by_time["23:20"]["max_rss_bytes"]) == (30, MB)
    assert by_time["23:16"]["duration_s"] == 0 and "cpu_s" not in by_time["23:16"]
    chart = profd.profctl("timeline", night, env={**IN_UTC, "COLUMNS": "80"}).stdout
    lines = {line[:5]: line for line in chart.split("\n")}
    assert "not recorded for 6" in lines["23:14"] and "◆ deploy" in lines["23:21"]
    assert "50%" in lines["23:20"] and max(map(len, lines.values())) <= 80


def test_thinning_keeps_the_highest_sum_of_rss_exact(profd, scratch):
    dice = random.Random(1)
    owners = [process(NO_PID + i) for i in range(4)]
    sizes, highest, chunks = [0] * 4, 0, []
    for second in range(6000):
        points = []
        for i, owner in enumerate(owners):
            sizes[i] = dice.randrange(1, 1000) * MB
            spike = dice.randrange(50) * MB
            highest = max(highest, sum(sizes) + spike)
            points.append((owner, sizes[i], sizes[i] + spike))
        chunks.append(chunk(second, rss=points))
    memory = profd.report(save(scratch / "p.profd", chunks))["memory"]
    assert (memory["max_rss_bytes"], memory["rss_bytes"]) == (highest, sum(sizes))
    assert max(point["max_rss_bytes"] for point in memory["timeline"]) == highest


@pytest.mark.parametrize(
    ("keys", "shown"), [("[", "m1"), ("[[", "m0"), ("[[[[]", "m1"), ("[]]", "m2"), ("[[r", "m2")]
)
def test_top_steps_through_time(profd, scratch, keys, shown):
    path = save(scratch / "p.profd", [busy(i, f"m{i // 60}") for i in range(180)])
    screen = profd.run([BUILD / "tests/cli/draw_top", path, "140x24", keys]).stdout
    assert [name for name in ("m0", "m1", "m2") if f" {name} " in screen] == [shown]


def test_top_outlives_a_frozen_daemon_and_leaves_on_ctrl_c(profd, spawn, terminal):
    daemon = profd.serve()
    profd.profd("attach", spawn("busy").pid)
    terminal.start("top", env="trap : INT;")
    terminal.expect("busy.py:")
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        terminal.expect("the daemon does not answer")
        terminal.press("C-c")
        terminal.expect("exit 0", " icanon", " echo ")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
