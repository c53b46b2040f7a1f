"""Roll-ups, limits and crashes. The right totals are those of the generator of the chunks."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from cli import profiles
from daemon.helpers import ALICE, BOB, Link, await_samples, call, daemon_pid, fetch, only, refusal
from fleet.helpers import hours_ago, install
from support import history, process, wait_until
from support.history import DAY, HOUR, MINUTE, SECOND, sql

FIXTURES = Path(__file__).with_name("fixtures")


def past(start, end, step, samples=20, stacks=50):
    draws = [(samples, [(at, at + step)]) for at in range(start, end, step)]
    return history.make_chunks(draws, stacks)


def days_ago(days):
    return (time.time_ns() // DAY - days) * DAY


def check_totals(profd, chunks, since=0, until=2**62, *flags, **options):
    bounds = ["--since", f"@{since // SECOND}", "--until", f"@{until // SECOND}"] if since else []
    inside = [chunk for chunk in chunks if since <= chunk.start_ns < until]
    report = profd.report(*bounds, *flags, **options)
    assert report["totals"]["cpu_s"] == pytest.approx(sum(c.cpu_ns for c in inside) / 1e9, abs=1e-6)
    assert report["memory"]["max_rss_bytes"] == max(chunk.max_rss_bytes for chunk in inside)
    return report


def reload(profd, config):
    profd.config.write_text(config)
    history.await_pass(profd, lambda: os.kill(daemon_pid(profd), signal.SIGHUP))


def steps(profd):
    (recording,) = json.loads(profd.profctl("history", "--json").stdout)["recordings"]
    return [stretch["step_ns"] for stretch in recording["detail"]]


def test_each_level_holds_the_same_rows_and_the_exact_maximum(profd):
    start = days_ago(5) + 4 * HOUR - 3 * MINUTE
    chunks = past(start, start + 5 * MINUTE, SECOND)
    history.install(profd, chunks)
    profd.config.write_text("keep-seconds = 9d\n")
    history.roll_up(profd)
    assert list(fetch(profd).values()) == [chunk.data for chunk in chunks]
    assert [len(fetch(profd, step_ns=step)) for step in (MINUTE, HOUR, DAY)] == [5, 2, 1]
    profd.profctl("export", "-o", "seconds.profd")
    rows = check_totals(profd, chunks, 0, 2**62, "seconds.profd")["rows"]
    assert check_totals(profd, chunks)["rows"] == rows
    check_totals(profd, chunks, start + 17 * SECOND, start + 4 * MINUTE + 3 * SECOND)
    for config, step, count in [("keep-minutes = 9d", MINUTE, 5), ("", 10 * MINUTE, 2)]:
        reload(profd, config)
        assert (steps(profd), len(fetch(profd))) == ([step], count)
        assert check_totals(profd, chunks)["rows"] == rows
        stored = sql(profd, "SELECT sum(length(data)) FROM chunks")[0][0]
        assert only(profd)["stored_bytes"] == stored


def test_a_sum_over_a_fork_counts_the_parents_pages_once(profd):
    """A parent of 200M forks at second 10, and its worker has half of every page from then on."""
    start, worker = hours_ago(9 * 24), profiles.process(profiles.NO_PID + 7)
    chunks = []
    for second in range(20):
        owners = [profiles.PROCESS, worker][: 1 + (second >= 10)]
        rss = [(owner, 200 * profiles.MB) for owner in owners]
        pss = [(owner, size // len(owners)) for owner, size in rss]
        chunks.append(profiles.chunk(start + second, rss=rss, pss=pss))
    install(profd, chunks)
    history.roll_up(profd)
    assert len(fetch(profd)) == 1
    memory = profd.report()["memory"]
    assert (memory["pss_bytes"], memory["max_pss_bytes"]) == (200 * profiles.MB,) * 2


def test_after_a_week_hours_are_left(profd):
    chunks = past(days_ago(9), days_ago(9) + 2 * HOUR, 10 * MINUTE)
    history.install(profd, chunks)
    history.roll_up(profd)
    assert (steps(profd), len(fetch(profd))) == ([HOUR], 2)
    check_totals(profd, chunks)


def test_the_two_sides_of_a_mark_stay_apart(profd):
    start = days_ago(5)
    chunks, mark = past(start, start + 2 * MINUTE, SECOND), start + 83 * SECOND
    history.install(profd, chunks, marks=[("deploy", mark)])
    history.roll_up(profd)
    assert len(fetch(profd)) == 2
    check_totals(profd, chunks, start, mark)
    check_totals(profd, chunks, mark, start + DAY)


def test_users_are_never_merged(profd):
    chunks = past(days_ago(5), days_ago(5) + 2 * MINUTE, SECOND)
    history.install(profd, chunks, uids=(ALICE, BOB))
    history.roll_up(profd)
    assert len(fetch(profd)) == 2
    check_totals(profd, chunks)
    check_totals(profd, chunks[1::2], user=BOB)


def test_polling_never_gets_a_sample_twice(profd):
    chunks = past(days_ago(1), days_ago(1) + 3 * MINUTE, SECOND)
    history.install(profd, chunks)
    profd.config.write_text("keep-seconds = 9d\n")
    history.roll_up(profd)
    assert list(fetch(profd, after=118, step_ns=DAY)) == [119, 120, 180]
    assert not fetch(profd, after=180, step_ns=DAY)
    reload(profd, "keep-seconds = 1m")
    assert list(fetch(profd, after=118)) == [180]


def test_a_fetch_under_way_is_whole_although_its_seconds_expire(profd):
    chunks = past(days_ago(1), days_ago(1) + 3 * MINUTE, SECOND, samples=1000, stacks=2000)
    assert sum(len(chunk.data) for chunk in chunks) > 1 << 20, "more than the socket holds"
    history.install(profd, chunks)
    profd.config.write_text("keep-seconds = 9d\n")
    history.roll_up(profd)
    with Link(profd) as link:
        link.send("Fetch")
        link.file.peek(1)
        profd.config.write_text("keep-seconds = 1m\n")
        os.kill(daemon_pid(profd), signal.SIGHUP)
        wait_until(lambda: "reloaded" in profd.log(), "the reload")
        link.reply()
        assert list(link.chunks.values()) == [chunk.data for chunk in chunks]
    wait_until(lambda: sql(profd, "SELECT min(level) FROM chunks") == [(1,)], "the seconds to go")


def test_a_damaged_chunk_holds_up_no_other(profd):
    start = days_ago(5)
    chunks = past(start, start + 3 * MINUTE, 10 * SECOND)
    chunks[8] = chunks[8]._replace(data=b"not a chunk")
    history.install(profd, chunks)
    history.roll_up(profd)
    assert list(fetch(profd, step_ns=DAY)) == [6, 7, 8, 9, 10, 11, 12, 18]
    check_totals(profd, chunks, start + 2 * MINUTE, start + HOUR)


def test_old_chunks_go_and_ended_recordings_with_them(profd):
    history.install(profd, past(days_ago(50), days_ago(49), 6 * HOUR), "gone")
    edge = time.time_ns() // HOUR * HOUR - 35 * DAY
    chunks = past(edge - 3 * HOUR, edge - HOUR, HOUR) + past(edge + 2 * HOUR, edge + 5 * HOUR, HOUR)
    history.install(profd, chunks, marks=[("old", edge - 4 * HOUR), ("new", edge + 3 * HOUR)])
    history.roll_up(profd)
    assert only(profd)["name"] == "web"
    check_totals(profd, chunks[2:])
    assert [mark["name"] for mark in call(profd, "History")["marks"]] == ["new"]


@pytest.mark.long
def test_the_store_shrinks_to_its_limit_from_the_oldest_end(profd):
    chunks = past(days_ago(20), days_ago(17), HOUR, samples=3000, stacks=3000)
    history.install(profd, chunks)
    profd.config.write_text("max-size = 1.5 MiB\n")
    history.roll_up(profd)
    kept = list(fetch(profd).values())
    assert 5 < len(kept) < len(chunks) and kept == [c.data for c in chunks[-len(kept) :]]
    check_totals(profd, chunks[-len(kept) :])
    history.stop(profd)
    assert (profd.state / "profd.db").stat().st_size <= 2.5 * 2**20 + 4096


@pytest.mark.parametrize(
    "line", ["max-age = 30", "max-age = 0d", "max-size = 500", "max-size = 2X"]
)
def test_a_limit_that_would_delete_by_mistake_is_refused(profd, line):
    profd.config.write_text(line)
    assert "or unlimited" in refusal(profd, "serve")


@pytest.mark.parametrize("victim", ["daemon", "target"])
def test_a_kill_loses_at_most_two_seconds(profd, worker, victim):
    target = worker()
    profd.profd("attach", target.pid)
    await_samples(profd)
    pid = daemon_pid(profd) if victim == "daemon" else target.pid
    last = max(fetch(profd))
    wait_until(lambda: fetch(profd, after=last), "a chunk that nobody asked for")
    killed_ns = time.time_ns()
    process.kill(pid)
    if victim == "daemon":
        wait_until(lambda: not profd.processes(), "every role to exit")
    else:
        wait_until(lambda: only(profd)["state"] == "ended", "the recording to end")
    assert sql(profd, "PRAGMA integrity_check") == [("ok",)]
    assert sql(profd, "SELECT max(end_ns) FROM chunks")[0][0] > killed_ns - 2 * SECOND


def test_a_kill_during_a_roll_up_changes_no_total(profd):
    chunks = past(days_ago(5), days_ago(5) + 40 * MINUTE, 20 * SECOND)
    history.install(profd, chunks)
    for _ in range(3):
        profd.serve().kill()
        wait_until(lambda: not profd.processes(), "every role to exit")
    history.roll_up(profd)
    assert len(fetch(profd)) == 4 and sql(profd, "PRAGMA integrity_check") == [("ok",)]
    check_totals(profd, chunks)


def check_fixture(profd, *target):
    wanted = json.loads((FIXTURES / "expected.json").read_text())
    report = profd.report(*target)
    assert report["totals"]["cpu_s"] == pytest.approx(wanted["cpu_ns"] / 1e9, abs=1e-6)
    assert report["memory"]["max_rss_bytes"] == wanted["max_rss_bytes"]
    assert "deploy" in profd.profctl("timeline", *target).stdout


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("store-*.db")), ids=lambda path: path.name)
def test_a_store_of_each_version_is_migrated_and_read(profd, fixture):
    profd.serve()
    history.stop(profd)
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    latest = sql(profd, schema), sql(profd, "SELECT version FROM migrations")
    assert (FIXTURES / f"store-{len(latest[1])}.db").exists(), "each version has its fixture"
    shutil.copy(fixture, profd.state / "profd.db")
    profd.config.write_text("max-age = unlimited\n")
    history.roll_up(profd)
    assert (sql(profd, schema), sql(profd, "SELECT version FROM migrations")) == latest
    check_fixture(profd)


def test_a_migration_changes_no_row_and_the_store_then_keeps_source(profd, worker):
    def rows():
        return [sql(profd, f"SELECT * FROM {t}") for t in ("chunks", "marks", "processes")]

    profd.state.mkdir()
    shutil.copy(FIXTURES / "store-1.db", profd.state / "profd.db")
    before = rows()
    limits = ("max-age", "keep-seconds", "keep-minutes", "keep-ten-minutes")
    profd.config.write_text("".join(f"{limit} = unlimited\n" for limit in limits))
    history.roll_up(profd)
    assert before[0] and rows() == before
    profd.profd("attach", worker().pid)
    wait_until(lambda: sql(profd, "SELECT name FROM sources"), "a kept file")


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*.profd")), ids=lambda path: path.name)
def test_a_saved_file_of_each_version_is_read(profd, fixture):
    check_fixture(profd, fixture)


def test_a_migration_that_fails_leaves_nothing_behind(profd):
    profd.state.mkdir()
    done = profd.run(["prlimit", "--fsize=20000", profd.profd_path, "serve"], check=False)
    assert done.returncode == 1 and sql(profd, "SELECT * FROM sqlite_master") == []
    profd.serve()
    assert sql(profd, "SELECT min(version) FROM migrations") == [(1,)]


def test_a_clock_that_was_behind_for_a_while_costs_no_history(profd):
    before = past(days_ago(5), days_ago(5) + 3 * HOUR, HOUR)
    after = past(days_ago(2), days_ago(2) + 2 * HOUR, HOUR)
    history.install(profd, before + past(DAY, DAY + SECOND, SECOND) + after)
    history.install(profd, past(days_ago(50), days_ago(49), 6 * HOUR), "gone")
    history.roll_up(profd)
    assert only(profd)["name"] == "web"
    check_totals(profd, before + after, days_ago(6), days_ago(0))
