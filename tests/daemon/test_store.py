"""What stays across the daemon's exits, and what happens when the store is in trouble."""

import json
import os
import signal

import pytest

from daemon.helpers import (
    ALICE,
    await_pids,
    await_samples,
    call,
    daemon_pid,
    fetch,
    live,
    only,
    refusal,
)
from support import history, wait_until
from support.history import sql


def notes(profd):
    return " ".join(call(profd, "List")["notes"])


def test_data_stays_after_a_restart(profd, worker):
    profd.profd("attach", worker().pid, "--label", "env=prod")
    await_samples(profd)
    profd.profd("detach", "--all")
    before = (profd.recordings(), fetch(profd))
    profd.profd("stop")
    assert not profd.processes() and not profd.socket.exists()
    profd.serve()
    assert (profd.recordings(), fetch(profd)) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_live_recording_goes_on_after_a_restart(profd, family, number):
    target = family(name="web")
    profd.profd("attach", target.pid, "-r", "150")
    await_samples(profd)
    before = fetch(profd)
    os.kill(daemon_pid(profd), number)
    wait_until(lambda: not profd.processes(), "every role to exit")
    assert not profd.grip(target.pid)
    profd.serve()
    await_samples(profd)
    recording = await_pids(profd, "web", {target.pid, target.child})
    assert recording["rate_hz"] == 150 and before.items() < fetch(profd).items()
    assert [gap["reason"] for gap in only(profd)["gaps"]] == ["the daemon was not running"]


def test_a_paused_recording_stays_paused(profd, worker):
    target = worker()
    profd.profd("attach", target.pid)
    profd.profd("pause", target.pid)
    assert "1 recording will go on" in profd.profd("stop").stderr
    profd.serve()
    assert only(profd)["state"] == "paused" and not profd.grip(target.pid)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE processes SET start_ticks = start_ticks - 1",
        "UPDATE recordings SET details = json_set(details, '$.boot_id', 'an earlier one')",
    ],
)
def test_another_process_with_the_same_pid_is_not_resumed(profd, worker, change):
    target = worker()
    profd.profd("attach", target.pid)
    profd.profd("stop")
    sql(profd, change)
    profd.serve()
    assert only(profd)["state"] == "ended" and not profd.grip(target.pid)


def test_fetch_selects_by_id_and_by_time(profd, worker):
    profd.profd("attach", worker().pid)
    for _ in range(3):
        await_samples(profd)
    profd.profd("detach", "--all")
    rows = sql(profd, "SELECT id, start_ns, end_ns, data FROM chunks WHERE id > 0 ORDER BY id")
    assert list(fetch(profd).items()) == [(row[0], row[3]) for row in rows]
    assert list(fetch(profd, after=rows[0][0])) == [row[0] for row in rows[1:]]
    middle = (rows[1][1] + rows[1][2]) // 2
    assert list(fetch(profd, since_ns=middle, until_ns=middle + 1)) == [rows[1][0]]
    assert call(profd, "Fetch", after=10**9)["last"] == 10**9


def test_reset_forgets_one_recordings_samples(profd, worker):
    profd.profd("attach", worker(name="a").pid, worker(name="b").pid)
    await_samples(profd, "a")
    await_samples(profd, "b")
    old, kept = fetch(profd, target="a"), fetch(profd, target="b")
    recording = call(profd, "Reset", target="a")["recording"]
    assert recording["generation"] == 1
    await_samples(profd, "a")
    assert min(fetch(profd, target="a")) > max(old)
    assert kept.items() <= fetch(profd, target="b").items()
    assert not old.keys() & {row[0] for row in sql(profd, "SELECT id FROM chunks")}


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_modes_do_not_depend_on_the_umask(profd, worker, umask):
    profd.socket = profd.root / "a/b/sock"
    profd.env["PROFD_SOCKET"] = str(profd.socket)
    profd.profd("attach", worker().pid, umask=umask)
    modes = {path.name: path.stat().st_mode & 0o777 for path in profd.state.iterdir()}
    assert "profd.db-wal" in modes and set(modes.values()) == {0o600}
    assert profd.state.stat().st_mode & 0o777 == 0o700
    assert profd.socket.parent.stat().st_mode & 0o777 == 0o755
    assert call(profd, "List", ALICE)["recordings"] == []


def test_relative_paths_are_the_callers(profd, worker):
    profd.socket = profd.cwd / "s"
    profd.env["PROFD_SOCKET"] = str(profd.socket)
    profd.profd("attach", worker().pid, "--socket", "s", "--state-dir", "here")
    assert (profd.cwd / "here/profd.db").exists() and live(profd)


def make_foreign(profd):
    (profd.state / "profd.db").unlink()
    sql(profd, "CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda profd: sql(profd, "INSERT INTO migrations VALUES (99, 0, '9')"), "newer profd"),
        (lambda profd: (profd.state / "profd.db").write_text("text " * 999), "damaged"),
        (lambda profd: os.truncate(profd.state / "profd.db", 6000), "damaged"),
        (lambda profd: sql(profd, "UPDATE recordings SET details = '['"), "damaged"),
        (make_foreign, "another program's"),
    ],
)
def test_a_store_that_is_not_understood_is_refused_untouched(profd, worker, spoil, message):
    target = worker()
    profd.profd("attach", target.pid)
    profd.profd("stop")
    spoil(profd)
    before = (profd.state / "profd.db").read_bytes()
    said = refusal(profd, "attach", target.pid)
    assert message in said and "nothing was touched" in said and "--state-dir" in said
    assert (profd.state / "profd.db").read_bytes() == before


def test_a_second_daemon_is_refused(profd):
    first = profd.serve()
    assert f"another daemon (pid {first.pid})" in refusal(profd, "serve", "--socket", "other")
    assert "another daemon already answers" in refusal(profd, "serve", "--state-dir", "other")
    assert profd.recordings() == []


def test_a_file_at_the_sockets_path_is_left_alone(profd):
    profd.socket.write_text("precious")
    assert "not a socket" in refusal(profd, "serve")
    assert profd.socket.read_text() == "precious"


def test_profiling_goes_on_while_the_disk_is_full(profd, worker):
    profd.state.mkdir()
    small_disk = f'mount -t tmpfs -o size=2m none {profd.state} && exec "$@"'
    daemon = profd.serve(wrapper=["unshare", "--mount", "sh", "-c", small_disk, "sh"])
    inside = f"/proc/{daemon.pid}/root{profd.state}"
    profd.run(["cp", "/dev/zero", f"{inside}/filler"], check=False)
    profd.profd("attach", worker().pid)
    await_samples(profd)
    assert "disk is full" in notes(profd)
    held = fetch(profd)
    assert held
    os.unlink(f"{inside}/filler")
    wait_until(lambda: not notes(profd), "the store to recover")
    assert held.items() <= fetch(profd).items()
    ids = f"import sqlite3; print([x for x, in sqlite3.connect('{profd.state}/profd.db')"
    ids += ".execute('SELECT id FROM chunks')])"
    written = profd.run(["nsenter", "--mount", "-t", daemon.pid, "python3", "-c", ids]).stdout
    assert held.keys() <= set(json.loads(written))


def test_the_daemon_starts_on_a_full_disk(profd, worker):
    profd.serve()
    history.stop(profd)
    small_disk = (
        f"cd {profd.state} && mount -t tmpfs -o size=2m none {profd.state}"
        f' && cp profd.db {profd.state} && ! cp /dev/zero {profd.state}/filler && exec "$@"'
    )
    daemon = profd.serve(wrapper=["unshare", "--mount", "sh", "-c", small_disk, "sh"])
    profd.profd("attach", worker().pid)
    await_samples(profd)
    assert "disk is full" in notes(profd)
    os.unlink(f"/proc/{daemon.pid}/root{profd.state}/filler")
    wait_until(lambda: not notes(profd), "the store to recover")
