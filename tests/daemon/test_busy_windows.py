"""Windows at the rate of requests: counted, timed and sampled, against the program's own clocks."""

import json
import math
import os
import shutil
import signal
import socket
import time

import pytest

from cli.profiles import NS, chunk, row
from cli.traffic import SERVE, Load, assert_figures, seconds_of
from daemon.helpers import await_pids, daemon_pid
from fleet.helpers import hours_ago, install, nanoseconds
from support import history, paths, process, wait_until
from support.profiles import attach
from support.ways import also_by


@pytest.fixture
def busy(profd, spawn, scratch):
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    env = {"PYTHONPATH": str(scratch), "PROFD_SOCKET": str(profd.socket)}
    return lambda: spawn("busy_windows", env=env)


def by_window(profd, *flags):
    return {each["window"]: each for each in profd.report("--by", "window", *flags)["rows"]}


def await_count(profd, count):
    def counted():
        return sum(each.get("count", 0) for each in by_window(profd).values())

    wait_until(lambda: counted() >= count, "the last window")
    assert counted() == count


def test_a_rare_window_is_found_behind_thousands(profd, busy):
    target = busy()
    attach(profd, target.pid)
    bounds = target.ask("crowd")
    await_count(profd, 12001)
    target.finish()
    history.stop(profd)
    profd.serve()
    profd.profctl("export", "-o", "all.profd")
    for source in ([], ["all.profd"]):
        rows = by_window(profd, *source)
        for name, pairs in bounds.items():
            least, most = (sorted(each[side] / NS for each in pairs) for side in (0, 1))
            assert rows[name]["count"] == len(pairs)
            assert sum(least) <= rows[name]["wall_each_s"] * len(pairs) <= sum(most)
            assert least[-1] <= rows[name]["max_s"] <= most[-1]
            for key, share in [("p50_s", 0.5), ("p99_s", 0.99)]:
                rank = math.ceil(share * len(pairs)) - 1
                assert least[rank] * 63 / 64 <= rows[name][key] <= most[rank] * 65 / 64
        assert rows["/rare"]["cpu_each_s"] == pytest.approx(0.3, rel=0.25)
        rare = profd.report(*source, "--window", "/r*")
        assert rare["totals"]["cpu_s"] == rows["/rare"]["cpu_s"]
        assert rare["duration_s"] == pytest.approx(rows["/rare"]["max_s"], rel=0.1)
    slots = json.loads(profd.profctl("timeline", "--slot", "1s", "--json").stdout)["rows"]
    assert sum(each["count"] for slot in slots for each in slot["windows"]) == 12001
    screen = profd.profctl("timeline").stdout
    assert len(screen.splitlines()) < 16 and "/rare" in screen and "[/health ×" in screen


@also_by("kernel", "brief")
def test_short_windows_get_their_own_samples(profd, busy):
    target = busy()
    attach(profd, target.pid)
    target.ask("alternate")
    target.finish()
    for name, other in [("left", "right"), ("right", "left")]:
        rows = profd.report("--window", name, "--by", "function")["rows"]
        cpu = {each["function"]: each["cpu_total_s"] for each in rows}
        assert cpu[name] == pytest.approx(0.3, rel=0.3)
        assert cpu.get(other, 0) < 0.05 * cpu[name]


def test_short_windows_of_tasks_get_their_awaits(profd, busy):
    target = busy()
    attach(profd, target.pid)
    target.ask("tasks")
    target.ask("keep_pace")
    await_count(profd, 1200)
    # A task is suspended only inside its window.
    inside = profd.report("--window", "*", "--include", "take_turns")["totals"]["await_total_s"]
    everywhere = profd.report("--include", "take_turns")["totals"]["await_total_s"]
    assert inside > 0.85 * everywhere > 0


def test_windows_wait_for_a_frozen_daemon_and_the_lost_ones_are_told(profd, busy):
    target = busy()
    attach(profd, target.pid)
    os.kill(daemon_pid(profd), signal.SIGSTOP)
    try:
        target.ask("flood 11000")
        time.sleep(0.2)
    finally:
        os.kill(daemon_pid(profd), signal.SIGCONT)
    target.ask("keep_pace")
    target.ask("flood 1")

    def lost():
        notes = profd.report("--by", "window")["notes"]
        return [int(note.split()[0]) for note in notes if "came faster" in note]

    wait_until(lost, "the note")
    assert 0 < lost()[0] < 1000
    await_count(profd, 11001 - lost()[0])
    assert "heard late of 10" in profd.profctl("report", "--window", "often").stderr


def test_windows_from_before_a_recording_are_not_called_lost(profd, busy):
    profd.serve()
    target = busy()
    target.ask("slowly")
    attach(profd, target.pid)
    wait_until(lambda: target.ask("flood 1") and "often" in by_window(profd), "a window")
    assert "came faster" not in profd.profctl("report", "--by", "window").stderr


def test_a_program_that_exits_asks_to_be_heard_out_but_needs_no_answer(profd, busy):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(profd.socket))
        listener.listen()
        listener.settimeout(process.PATIENCE_S)
        target = busy()
        target.ask("last")
        target.finish()
        with listener.accept()[0] as link, link.makefile("rb") as stream:
            frames = [json.loads(each) for each in stream.read().split(b"\0")[:-1]]
    assert [each["optional"].get("flush") for each in frames] == [None, None, None, True]


def test_names_past_the_limit_are_summed_and_said(profd, busy):
    target = busy()
    attach(profd, target.pid)
    # The limit begins anew with each hour, and one may end meanwhile.
    target.ask("users 20100")
    profd.profctl("window", "deploy", "--", "true")
    await_count(profd, 20101)
    report = profd.report("--by", "window")
    counts = {each["window"]: each.get("count", 0) for each in report["rows"]}
    assert counts.pop("deploy") == 1 and counts["user-0"] == 1
    assert counts["[other windows]"] >= 100
    assert any("10,000 names" in note for note in report["notes"])
    assert len(profd.profctl("timeline").stdout.splitlines()) < 20


def test_a_window_on_many_processes_counts_once(own_slice, profd, worker):
    targets = [worker(), worker()]
    for target in targets:
        (own_slice / "cgroup.procs").write_text(str(target.pid))
    profd.profd("attach", "--cgroup", f"/{own_slice.name}", "--name", "both")
    await_pids(profd, "both", {target.pid for target in targets})
    profd.profctl("window", "load", "--", "sleep", "1.2")
    [listed] = profd.report()["windows"]
    for flags in ([], ["--pid", targets[1].pid]):
        found = by_window(profd, *flags)["load"]
        assert (found["count"], found["max_s"]) == (1, (listed["end_ns"] - listed["start_ns"]) / NS)


def test_sums_survive_every_roll_up(profd):
    loads = {"/orders": Load(30, 0.004, 0.006), "/health": Load(5, 0.001)}
    chunks = list(seconds_of(loads, 1500, 1, first=hours_ago(24 * 9)))
    install(profd, chunks)
    history.sql(
        profd, "INSERT INTO marks VALUES (1, 2, 5, 0, 0, 0, 0, ?, '')", chunks[-1]["end_ns"]
    )
    history.roll_up(profd)
    assert history.sql(profd, "SELECT min(end_ns - start_ns) FROM chunks")[0][0] >= 1500 * NS
    for name in loads:
        assert_figures(by_window(profd)[name], chunks, name)
        assert_figures(by_window(profd, "--window", name)[name], chunks, name)


def test_the_listed_windows_of_an_older_store_all_count(profd):
    first = hours_ago(2)
    start_ns = nanoseconds(first)
    names = ["/rare"] + ["/health"] * 12
    rows = [[row(SERVE, python=0.25) | {"windows": name + "\n"}] for name in names]
    install(profd, [chunk(first + second, each) for second, each in enumerate(rows)])
    # Kind 3 is what a program's own windows were stored as before chunks had sums.
    insert = (
        "WITH RECURSIVE each (at) AS (SELECT ?1 UNION ALL SELECT at + 1000000 FROM each LIMIT ?2)"
        " INSERT INTO marks SELECT 1, 3, at, 0, 4242, 1, at, at + ?3, ?4 FROM each"
    )
    history.sql(profd, insert, start_ns, 1, NS, "/rare")
    history.sql(profd, insert, start_ns + NS, 12000, 500_000, "/health")
    profd.serve()
    found = {name: (r["count"], r["max_s"], r["cpu_s"]) for name, r in by_window(profd).items()}
    assert found == {"/rare": (1, 1, 0.25), "/health": (12000, 0.0005, 3)}
    assert profd.report("--window", "/h*")["duration_s"] == pytest.approx(6)
    change = profd.profctl("diff", "web@/health", "web@/rare", "--per", "window", "--json")
    totals = json.loads(change.stdout)["totals"]
    assert (totals["before"], totals["after"]) == pytest.approx((3 / 12000, 0.25))
