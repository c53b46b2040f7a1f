"""Why a process died, and where its threads were."""

import json
import os
import re
import resource
import signal
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from daemon.helpers import remove_cgroup, unique
from support import history, process
from support.gunicorn import Gunicorn
from support.interpreters import SYSTEM, only
from support.paths import FRAMEWORKS_PYTHON
from support.ways import DISTINCT, also_by, only_by

MB = 1 << 20
LIMIT = 96 * MB


@pytest.fixture(autouse=True)
def no_core_files():
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_CORE, limits)


@pytest.fixture
def limited():
    """The list of processes of a cgroup below one with LIMIT. Ask for it before `spawn`."""
    own = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
    outer = Path(f"/sys/fs/cgroup/memory{own[1]}" if own else "/sys/fs/cgroup") / unique("profd")
    (outer / "inner").mkdir(parents=True)
    if own:
        (outer / "memory.limit_in_bytes").write_text(str(LIMIT))
        (outer / "inner/memory.swappiness").write_text("0")
    else:
        (outer / "memory.max").write_text(str(LIMIT))
        (outer / "memory.swap.max").write_text("0")
    yield outer / "inner/cgroup.procs"
    remove_cgroup(outer)


def exits(profd, *args, **options):
    return json.loads(profd.profctl("exits", "--json", *args, **options).stdout)


def await_exit(profd, pid):
    def found():
        return [row for row in exits(profd)["rows"] if row["pid"] == pid]

    process.wait_until(found, f"the record of {pid}", interval=0.1)
    return found()[0]


def end_of(profd, target):
    """The target stays a zombie until then, so that its status is known on any kernel."""
    row = await_exit(profd, target.pid)
    status = target.wait(process.PATIENCE_S)
    assert row.get("status", -row.get("signal", 0)) == status
    return row


def thread_named(row, name):
    (thread,) = [it for it in row["threads"] if it["thread_name"] == name]
    return thread


def lines_in(thread, target):
    return [it["line"] for it in thread["stack"] if it["file"] == str(target.script)]


def await_sleepers(profd, count=2):
    def seen():
        return len(profd.report("--by", "thread", "--mode", "wall")["rows"]) >= count

    process.wait_until(seen, "samples of the sleepers", interval=0.1)


def sees_signals(profd):
    return profd.way.has_bpf or profd.way.starts_held


@only("3.13")
@also_by("held-no-bpf", *DISTINCT[1:])
def test_a_segfault(profd, spawn, python):
    target = spawn("dying", python=python)
    profd.profd("attach", target.pid)
    await_sleepers(profd)
    time.sleep(0.5)
    target.send("fault")
    row = end_of(profd, target)
    main, idler = thread_named(row, "MainThread"), thread_named(row, "idler")

    assert (row["cause"], row["signal_name"]) == ("signal", "SIGSEGV")
    assert lines_in(idler, target) == [target.line("IDLE")]
    assert idler["asleep"] and idler["slept_s"] > 0.3 and idler["age_s"] < idler["slept_s"]
    if sees_signals(profd):
        assert row["sender"] == {"kind": "kernel"}
        assert lines_in(main, target)[-1] == target.line("FAULT")
        assert main["raised"] and not idler["raised"]
        assert all(it["current"] and it["age_s"] == 0 for it in (main, idler))
    else:
        assert row["sender"] == {"kind": "unknown"}
        assert not main["current"] and not main["raised"]


@also_by("kernel")
def test_a_fault_that_faulthandler_raises_again_is_the_kernels(profd, spawn, python):
    target = spawn("dying", python=python)
    profd.profd("attach", target.pid)
    target.send("fault_in_thread")
    row = end_of(profd, target)

    assert row["sender"] == {"kind": "kernel"}
    (raiser,) = [it for it in row["threads"] if it["raised"]]
    assert raiser == row["threads"][0] and raiser["tid"] != target.pid
    assert lines_in(raiser, target) == [target.line("FAULT")]


@only("3.13")
@also_by(*DISTINCT[1:])
def test_an_oom_kill_and_then_a_plain_kill_in_the_same_cgroup(limited, profd, spawn, python):
    hog, bystander = spawn("dying", python=python), spawn("dying")
    for target in (hog, bystander):
        limited.write_text(str(target.pid))
        profd.profd("attach", "--name", f"p{target.pid}", target.pid)
    hog.send("grow")
    oom = end_of(profd, hog)
    exits(profd)  # has the bystander looked at once more, alive
    os.kill(bystander.pid, signal.SIGKILL)
    plain = end_of(profd, bystander)

    assert oom["limit_bytes"] == LIMIT
    assert plain["cause"] == "signal" and "limit_bytes" not in plain and "near_oom" not in plain
    if profd.way.has_bpf:
        assert oom["description"] == "was OOM-killed at its cgroup's limit of 96M"
        assert lines_in(thread_named(oom, "MainThread"), hog)[-1] == hog.line("GROW")
        name = Path("/proc/self/comm").read_text().strip()
        assert plain["sender"] == {"kind": "process", "pid": os.getpid(), "uid": 0, "name": name}
    else:
        assert oom["cause"] == "signal" and oom["near_oom"] and "perhaps" in oom["description"]
        assert plain["description"] == "was killed by SIGKILL (sender unknown)"
    if profd.way.name == "timer":
        assert "growth" not in oom
    elif profd.way.name != "unstopped":
        first = oom["growth"]["lines"][0]
        assert oom["growth"]["measure"] == "touched" and first["line"] == hog.line("GROW")
        assert 0.6 * LIMIT < first["bytes"] < 1.1 * LIMIT


@only_by("held")
def test_with_a_heap_only_what_stayed_has_grown(limited, profd, spawn):
    target = spawn("dying")
    limited.write_text(str(target.pid))
    profd.profd("attach", "--heap", target.pid)
    target.ask("churn")
    target.send("grow")
    growth = end_of(profd, target)["growth"]

    assert growth["measure"] == "heap"
    assert [it["line"] for it in growth["lines"]] == [target.line("GROW")]
    assert 0.8 * LIMIT < growth["lines"][0]["bytes"] < 1.1 * LIMIT


@only_by("held", "kernel")
def test_statuses_and_what_came_before_them(profd, spawn):
    clean, failing, told = (spawn("dying") for _ in range(3))
    told.ask("handle_term")
    told.ask("crowd")
    for target in (clean, failing, told):
        profd.profd("attach", "--name", f"p{target.pid}", target.pid)
    clean.finish()
    failing.send("fail")
    assert end_of(profd, failing)["description"] == "exited with status 3"
    between = time.time()
    told.terminate()
    row = end_of(profd, told)

    assert row["description"].startswith("exited with status 7 after SIGTERM from ")
    assert sum(1 + it.get("alike", 0) for it in row["threads"]) == 102
    assert [it["pid"] for it in exits(profd)["rows"]] == [told.pid, failing.pid]
    assert [it["pid"] for it in exits(profd, "--since", f"@{between}")["rows"]] == [told.pid]
    assert [it["pid"] for it in exits(profd, "--until", f"@{between}")["rows"]] == [failing.pid]
    assert [it["pid"] for it in exits(profd, failing.pid)["rows"]] == [failing.pid]
    assert exits(profd, user=65534)["rows"] == []


@only_by("held")
@pytest.mark.parametrize("python", [SYSTEM, FRAMEWORKS_PYTHON], ids=["debian", "new"])
def test_gunicorns_timeout(profd, public, python):
    server = Gunicorn(public / "targets", "--timeout=2", app="stuck_app", python=python)

    def get(path):
        url = f"http://127.0.0.1:{server.port}{path}"
        with urllib.request.urlopen(url, timeout=process.PATIENCE_S) as reply:
            return reply.read()

    def outlast(path):
        pid = int(get("/pid"))
        with suppress(OSError):
            get(path)
        return await_exit(profd, pid)

    try:
        server.expect("ready")
        profd.profd("attach", "--name", "web", server.pid)
        aborted, killed = outlast("/sleep/secret"), outlast("/native/secret")
    finally:
        server.kill()

    for row, mark in ((aborted, "SLEEP"), (killed, "DEADLOCK")):
        (thread,) = row["threads"]
        assert row["cause"] == "gunicorn_timeout" and row["sender"]["pid"] == server.pid
        assert f"WORKER TIMEOUT (pid:{row['pid']})" in server.complaints()
        assert lines_in(thread, server) == [server.line(mark)] and thread["current"]
        assert thread["slept_s"] > 1
    assert aborted["endpoints"] + killed["endpoints"] == ["GET /sleep/<key>", "GET /native/<key>"]
    assert aborted["signal_name"] == "SIGABRT" and "status" in aborted
    assert killed["description"] == "hit gunicorn's timeout, and was killed by SIGKILL"
    assert f"pid {aborted['pid']} {aborted['description']}" in profd.profctl("timeline").stdout
    narrow = profd.profctl("exits", aborted["pid"], env={"COLUMNS": "80"}).stdout
    assert re.search(r"after waiting .* or more\n", narrow)
    assert "gunicorn/workers" not in narrow
    assert "gunicorn/workers" in profd.profctl("exits", aborted["pid"], "--depth", 0).stdout


@only_by("held")
def test_a_crash_loop_is_counted_through_roll_ups_restarts_and_files(profd, spawn):
    target = spawn("dying")
    profd.profd("attach", "--name", "loop", target.pid)
    while profd.recordings()[0].get("bad_exits", 0) < 25:
        target.ask("crash_loop")
        exits(profd)
    target.ask("crash_child")
    target.finish()
    process.wait_until(lambda: profd.recordings()[0]["state"] == "ended", "the end")
    fresh = exits(profd, "loop")
    last = fresh["rows"][0]
    count = len(fresh["rows"]) + fresh["left_out"]
    events = [it for it in profd.report()["events"] if it.get("status") or it.get("signal")]

    assert count == len(events) and count > 25
    assert last["signal_name"] == "SIGSEGV" and "threads" in last
    assert sum("threads" in row for row in fresh["rows"]) <= 21
    text = profd.profctl("exits", "loop").stdout
    assert f"pid {last['pid']} was killed by SIGSEGV from the kernel" in text
    assert re.search(rf"fault \(dying.py:{target.line('FAULT')}\) +ctypes.string_at", text)
    profd.profctl("export", "loop", "-o", "a.profd")
    profd.profctl("merge", "a.profd", "a.profd", "-o", "b.profd")
    assert exits(profd, "b.profd")["rows"][0]["threads"] == last["threads"]
    words = f"{count} ended badly; at "
    for command in (["status"], ["history"], ["status", "a.profd"], ["status", "b.profd"]):
        said = profd.profctl(*command).stdout
        assert words in said and f"{last['description']}. See: profctl exits " in said

    history.stop(profd)
    ago = 3 * history.DAY + time.time_ns() % history.HOUR - 30 * history.MINUTE
    history.sql(profd, "UPDATE chunks SET start_ns = start_ns - ?1, end_ns = end_ns - ?1", ago)
    history.roll_up(profd)
    history.stop(profd)
    history.sql(profd, "DELETE FROM chunks WHERE level < (SELECT max(level) FROM chunks)")
    history.sql(profd, "UPDATE chunks SET finest = 1")
    profd.serve()
    old = exits(profd)

    assert len(old["rows"]) == 11 and old["left_out"] == count - 11
    assert old["rows"][0] == last and old["rows"][-1]["pid"] == fresh["rows"][-1]["pid"]
