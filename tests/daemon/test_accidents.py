"""Slips of the hand, wrong clocks, full disks and flipped bits lose nothing that can be kept."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from daemon.helpers import (
    ALICE,
    await_pids,
    await_samples,
    call,
    fetch,
    only,
    refusal,
    unique,
)
from daemon.test_history import check_totals, days_ago, past
from support import history, process, wait_until
from support.history import HOUR, MINUTE, SECOND, sql

MIB = 1 << 20


def heavy(days, hours):
    return past(days_ago(days), days_ago(days) + hours * HOUR, HOUR, samples=3000, stacks=3000)


def test_a_clock_that_is_far_ahead_deletes_nothing(profd):
    chunks = past(days_ago(42), days_ago(42) + 3 * HOUR, HOUR)
    history.install(profd, chunks)
    sql(profd, "UPDATE migrations SET applied_ns = ?", days_ago(40))
    history.roll_up(profd)
    check_totals(profd, chunks)
    assert "the clock has moved on by 4" in profd.log()


def test_a_chunk_from_the_future_takes_no_later_mark_with_it(profd):
    future = past(days_ago(-40), days_ago(-40) + SECOND, SECOND)
    old, new = (past(days_ago(days), days_ago(days) + HOUR, HOUR) for days in (50, 5))
    history.install(profd, future + old + new, marks=[("deploy", days_ago(5) + MINUTE)])
    history.roll_up(profd)
    check_totals(profd, new)
    assert [mark["name"] for mark in call(profd, "History")["marks"]] == ["deploy"]


def test_space_is_taken_from_whoever_uses_most_and_that_is_logged(profd):
    quiet, noisy = past(days_ago(30), days_ago(29), HOUR), heavy(10, 72)
    history.install(profd, quiet, "quiet")
    history.install(profd, noisy, "noisy", uids=(ALICE,))
    profd.config.write_text("max-size = 1.5M\n")
    history.roll_up(profd)
    check_totals(profd, quiet, 0, 2**62, "quiet")
    kept = list(fetch(profd, target="noisy").values())
    assert 5 < len(kept) < len(noisy) and kept == [each.data for each in noisy[-len(kept) :]]
    assert re.search(rf"noisy: deleted \S+ of user {ALICE}'s samples.*max-size", profd.log())
    assert "quiet: deleted" not in profd.log()


def test_what_a_lowered_limit_deletes_is_logged(profd):
    history.install(profd, past(days_ago(20), days_ago(19), HOUR))
    profd.config.write_text("max-age = 1w\n")
    history.roll_up(profd)
    assert re.search("web: deleted .* samples.*well past max-age", profd.log())


@pytest.fixture
def service(profd, family):
    """A master and its worker, in the recording of the rule `web`."""
    word = unique("mark")
    profd.config.write_text(f"[rule web]\ncommand = {word}\n")
    master = family(word)
    profd.serve()
    await_pids(profd, "web", {master.pid, master.child})
    return master


def test_reset_wants_the_whole_recording_named(profd, service):
    for words in [], [service.child], ["-p", service.child]:
        done = profd.profctl("reset", *words, check=False)
        assert done.returncode == 2 and "profctl reset web" in done.stderr
    assert only(profd)["generation"] == 0
    profd.profctl("reset", "web")
    assert only(profd)["generation"] == 1 and "web: user 0 deleted its samples" in profd.log()


@pytest.mark.parametrize(("answer", "generation"), [(b"\n", 0), (b"no\n", 0), (b"Y\n", 1)])
def test_reset_asks_on_a_terminal(profd, worker, answer, generation):
    profd.profd("attach", worker(name="web").pid)
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [profd.profctl_path, "reset"]
    status = subprocess.call(command, stdin=theirs, stderr=theirs, env=profd.env, timeout=60)
    shown = b""
    while b"[y/N]" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"Delete the samples of web" in shown
    assert (status, only(profd)["generation"]) == (1 - generation, generation)


def test_a_duration_bounds_the_flags_and_not_a_rules_recording(profd, service):
    said = profd.profd("attach", service.child, "-r", "200", "-d", "0.5s").stderr
    assert "at 200 Hz for 500 ms, and then on as before" in said
    wait_until(lambda: only(profd)["rate_hz"] == 19, "the rule's rate")
    await_samples(profd)
    assert only(profd)["state"] == "recording"


def test_one_worker_does_not_end_the_recording_of_all(profd, family):
    master = family(name="web")
    profd.profd("attach", master.pid)
    await_pids(profd, "web", {master.pid, master.child})
    assert "profd detach web" in refusal(profd, "detach", master.child, status=2)
    profd.profd("attach", master.child, "-r", "50", "-d", "0.2s")
    wait_until(lambda: only(profd)["rate_hz"] == 99, "the earlier rate")
    assert only(profd)["state"] == "recording"
    profd.profd("attach", master.pid, "-d", "0.1s")
    wait_until(lambda: only(profd)["state"] == "ended", "the end")


def test_a_target_is_not_taken_for_a_name(profd, worker):
    target = worker(name="web")
    profd.profd("attach", target.pid)
    for words in ["mark", "web"], ["mark", target.pid], ["window", "start", "web"]:
        done = profd.profctl(*words, check=False)
        assert done.returncode == 2 and "a name must follow" in done.stderr
    profd.profctl("mark", "web", "web")
    assert [mark["name"] for mark in call(profd, "History")["marks"]] == ["web"]


def flip_a_bit(profd, where):
    ((number, data),) = sql(profd, f"SELECT id, data FROM chunks WHERE {where}")
    spoilt = bytearray(data)
    spoilt[len(data) // 2] ^= 4
    sql(profd, "UPDATE chunks SET data = ? WHERE id = ?", bytes(spoilt), number)


def test_a_flipped_bit_costs_only_its_own_chunk(profd):
    start = days_ago(1)
    chunks = past(start, start + 2 * MINUTE, 10 * SECOND)
    history.install(profd, chunks)
    assert "is sound" in profd.profd("doctor").stdout
    flip_a_bit(profd, "id = 4")
    profd.env["TZ"] = "UTC"
    history.roll_up(profd)
    notes = check_totals(profd, chunks[:3] + chunks[4:])["notes"]
    (note,) = [each for each in notes if "00:00:30" in each]
    assert re.search("00:00:30 to .*00:00:40 is damaged", note)
    for command in ["top", "--last", "1h"], ["timeline"], ["tree"], ["export", "-o", "rest.profd"]:
        assert "is damaged" in profd.profctl(*command).stderr
    assert note.split(" in the store")[0] + ", and left out" in profd.report("rest.profd")["notes"]
    done = profd.profctl("report", "--at", f"@{start // SECOND + 35}", check=False)
    assert done.returncode == 1 and "is damaged" in done.stderr
    said = profd.profd("doctor").stdout
    assert re.search("web has 1 damaged chunk from .*00:00:30 to", said) and "sound" not in said


def test_the_parts_stand_in_for_a_damaged_sum(profd):
    chunks = past(days_ago(1), days_ago(1) + 2 * MINUTE, 10 * SECOND)
    history.install(profd, chunks, uids=(0, ALICE))
    history.roll_up(profd)
    flip_a_bit(profd, f"level = 2 AND uid = {ALICE}")
    assert "damaged" not in " ".join(check_totals(profd, chunks)["notes"])


def serve_on_a_small_disk(profd, mib, first="true"):
    """Starts the daemon on a copy of its store, and returns the folder as the daemon sees it."""
    script = (
        f"cd {profd.state} && mount -t tmpfs -o size={mib}m none {profd.state}"
        f' && cp profd.db {profd.state} && {first} && exec "$@"'
    )
    wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
    daemon = history.await_pass(profd, lambda: profd.serve(wrapper=wrapper))
    return daemon, Path(f"/proc/{daemon.pid}/root{profd.state}")


def fill(profd, folder):
    profd.run(["cp", "/dev/zero", folder / "filler"], check=False)


def await_full(profd):
    def failing():
        call(profd, "Fetch", target="live", flush=True, after=2**52)
        return "disk is full" in " ".join(call(profd, "List")["notes"])

    wait_until(failing, "writes to fail")


@pytest.mark.long
def test_reset_frees_a_full_disk(profd, worker):
    # One chunk a day leaves nothing to roll up.
    chunks = past(days_ago(30), days_ago(10), 24 * HOUR, samples=30000, stacks=30000)
    history.install(profd, chunks, "big")
    _, folder = serve_on_a_small_disk(profd, 48)
    profd.profd("attach", worker(name="live").pid)
    fill(profd, folder)
    await_full(profd)
    held, before = fetch(profd, target="live"), (folder / "profd.db").stat().st_size
    assert "not free" not in profd.profctl("reset", "big").stderr
    freed = before - (folder / "profd.db").stat().st_size
    assert freed > sum(len(each.data) for each in chunks) - MIB > MIB
    wait_until(lambda: not call(profd, "List")["notes"], "the store to recover")
    assert held.items() <= fetch(profd, target="live").items()


def test_stop_on_a_full_disk_writes_what_waited_in_memory(profd, worker):
    history.install(profd, past(days_ago(1), days_ago(1) + SECOND, SECOND))
    _, folder = serve_on_a_small_disk(profd, 24)
    profd.profd("attach", worker(name="live").pid)
    fill(profd, folder)
    await_full(profd)
    held = fetch(profd, target="live")
    with open(folder / "profd.db", "rb") as store:
        profd.profd("stop")
        (profd.state / "profd.db").write_bytes(store.read())
    assert held.items() <= dict(sql(profd, "SELECT id, data FROM chunks")).items()


def test_stop_is_refused_while_it_would_lose_samples(profd, worker):
    history.install(profd, past(days_ago(1), days_ago(1) + SECOND, SECOND))
    daemon, folder = serve_on_a_small_disk(profd, 2, f"! cp /dev/zero {profd.state}/filler")
    profd.profd("attach", worker(name="live").pid)
    await_full(profd)
    assert re.search(f"would lose .* kill {daemon.pid}", refusal(profd, "stop"))
    await_samples(profd, "live")
    (folder / "filler").unlink()
    profd.profd("stop")
    wait_until(lambda: not process.alive(daemon.pid), "the daemon to exit")
    assert "are lost" not in profd.log()
