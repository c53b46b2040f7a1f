"""A recording is a whole service: its children, present and future, in one profile."""

import json
import signal

import pytest
from pytest import approx

from support import marked_line, process
from support.gunicorn import Gunicorn
from support.interpreters import SYSTEM, each_layout, only
from support.profiles import FULL_RATE, attach, on_line, record, share, stacks
from support.ways import also_by, only_by, with_and_without_bpf

WORKER_CPU_S = 0.4


def cpu_by_pid(profd):
    return {row["pid"]: row.get("cpu_s", 0) for row in profd.report("--by", "process")["rows"]}


@only("3.8", "3.13")
@pytest.mark.parametrize("how", ["fork", "spawn", "fork-exec", "shell-exec", "shell-child"])
@also_by("held-no-bpf")
def test_a_future_child_is_followed(profd, spawn, python, how):
    target = spawn("launcher", python=python)
    attach(profd, target.pid)
    _, status = target.ask(how)

    assert status == 0
    assert on_line(profd.report(), target, "HOT") == approx(WORKER_CPU_S, rel=0.25)
    assert cpu_by_pid(profd).get(target.pid, 0) < 0.05


@only_by("timer", "unstopped")
def test_children_that_are_read_without_stops(profd, spawn):
    target = spawn("fork_workers")
    assert share(record(profd, target, 1.5), target, "HOT") > 0.8


def test_no_children_keeps_to_the_one_process(profd, spawn):
    target = spawn("launcher")
    attach(profd, target.pid, "--no-children")
    target.ask("fork")
    assert set(cpu_by_pid(profd)) == {target.pid}


@also_by("held-no-bpf")
def test_a_child_that_is_not_python_is_never_traced(profd, spawn):
    target = spawn("launcher")
    attach(profd, target.pid)
    cat = target.ask("cat")
    assert not process.tracers(cat)
    assert cat not in cpu_by_pid(profd)


@also_by("held-no-bpf")
def test_an_existing_child_is_found(profd, spawn):
    target = spawn("pid_namespace")
    [child] = process.children(target.pid)
    attach(profd, target.pid)
    target.burn(0.5, child)
    assert cpu_by_pid(profd)[child] > 0.3


@each_layout
@also_by("held-no-bpf")
def test_short_lived_workers_add_up(profd, spawn, python):
    target = spawn("fork_workers", python=python)
    report = record(profd, target, 1)

    assert share(report, target, "HOT") > 0.85
    assert sum(cpu > 0.15 for cpu in cpu_by_pid(profd).values()) >= 3


@each_layout
@also_by("held-no-bpf", "kernel")
def test_a_process_that_execs_itself(profd, spawn, python):
    target = spawn("exec_self", python=python)
    assert on_line(record(profd, target, 0.8), target, "HOT") > 0.4


@only("3.8", "3.12", "3.15")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@also_by("held-no-bpf", turns=["method"])
def test_multiprocessing(profd, spawn, python, method):
    target = spawn("pool", python=python)
    attach(profd, target.pid)
    truth = dict(target.ask(method))
    found = cpu_by_pid(profd)

    assert on_line(profd.report(), target, "HOT") == approx(sum(truth.values()), rel=0.2)
    assert all(found[pid] > 0.75 * cpu for pid, cpu in truth.items()), (found, truth)
    target.finish()


@also_by("held-no-bpf")
def test_starts_exits_and_kills_are_events(profd, spawn):
    target = spawn("launcher")
    attach(profd, target.pid)
    failed, crashed = target.ask("fail")[0], target.ask("crash")[0]
    profd.profd("detach", target.pid)
    events = json.loads(profd.profctl("export", "-f", "json", "-o", "-").stdout)["events"]

    def story(pid):
        own = (event for event in events if event["pid"] == pid)
        return [{key: event[key] for key in event.keys() - {"pid", "time_ns"}} for event in own]

    start = {"kind": "start", "parent_pid": target.pid}
    # Without BPF, the parent may collect a child before profd has seen how it ended.
    unknown = [] if profd.way.has_bpf else [[start, {"kind": "exit"}]]
    assert story(failed) in [[start, {"kind": "exit", "status": 7}], *unknown]
    assert story(crashed) in [[start, {"kind": "kill", "signal": signal.SIGKILL}], *unknown]


@also_by("held-no-bpf")
def test_run_records_from_the_first_line(profd, public, python):
    script = public / "targets/first_line.py"
    spent = float(profd.profd("run", *FULL_RATE, "--", python, script).stdout)
    rows = profd.report()["rows"]
    first = sum(
        row.get("cpu_s", 0) for row in rows if (row["file"], row["line"]) == (str(script), 1)
    )
    # The program does not wait for profd, which a crowded machine can keep some milliseconds late.
    assert 0.6 * spent < first < 1.2 * spent


@also_by("held-no-bpf")
def test_run_looks_through_a_shell_wrapper(profd, public):
    script = public / "targets/launcher.py"
    profd.profd("run", *FULL_RATE, "--", "sh", "-c", f"sleep 0.1; {SYSTEM} {script} work; true")
    top = profd.report()["rows"][0]

    assert (top["file"], top["line"]) == (str(script), marked_line(script, "HOT"))
    assert top["cpu_s"] == approx(WORKER_CPU_S, rel=0.25)


@with_and_without_bpf
@pytest.mark.parametrize("launcher", [[], ["setsid", "--fork"]], ids=["itself", "by setsid"])
def test_run_follows_a_program_that_daemonizes(profd, public, launcher):
    script = public / "targets/daemonizing.py"
    # The daemon keeps standard output, so this returns once it has ended.
    spent = float(profd.profd("run", *FULL_RATE, "--", *launcher, SYSTEM, script).stdout)
    process.wait_until(lambda: profd.recordings()[0]["state"] == "ended", "the end")
    cpu = {(row["file"], row["line"]): row.get("cpu_s", 0) for row in profd.report()["rows"]}
    assert cpu.get((str(script), marked_line(script, "HOT")), 0) == approx(spent, rel=0.25), cpu


@pytest.fixture
def gunicorn(public):
    started = []

    def start(*flags):
        started.append(Gunicorn(public / "targets", *flags))
        started[-1].expect("ready")
        return started[-1]

    yield start
    for server in started:
        server.kill()


@only_by("held", "kernel")
def test_one_gunicorn_worker(profd, gunicorn):
    server = gunicorn()
    [worker] = server.serve(1)
    attach(profd, worker)
    truth = server.serve(20)
    [(stack, _)] = stacks(profd).most_common(1)

    assert on_line(profd.report(), server, "HOT") == approx(truth[worker], rel=0.1)
    assert [frame.function for frame in stack[-2:]] == ["SyncWorker.handle_request", "application"]


@also_by("held-no-bpf")
@pytest.mark.long
def test_gunicorn_with_recycled_workers(profd, gunicorn):
    server = gunicorn("--workers=2", "--max-requests=5")
    attach(profd, server.pid)
    truth = server.serve(30)

    assert len(truth) >= 6
    assert on_line(profd.report(), server, "HOT") == approx(sum(truth.values()), rel=0.15)
    assert set(truth) <= set(cpu_by_pid(profd))
    assert "[ERROR]" not in server.complaints() and "[CRITICAL]" not in server.complaints()


@only_by("held")
def test_a_daemon_without_root_follows_short_lived_children(profd, spawn):
    user = 54321
    own = {"PROFD_SOCKET": str(profd.cwd / "sock"), "PROFD_STATE_DIR": str(profd.cwd / "state")}
    if process.yama_scope() > 0:
        pytest.skip("Yama keeps a user from attaching")
    target = spawn("fork_workers", user=user)
    profd.profd("attach", target.pid, *FULL_RATE, user=user, env=own)
    try:
        before = process.cpu_seconds(target.pid, reaped_children=True)
        process.wait_until(lambda: process.cpu_seconds(target.pid, True) > before + 1.2, "work")
        spent = process.cpu_seconds(target.pid, reaped_children=True) - before
        report = profd.report(user=user, env=own)
    finally:
        profd.profd("stop", user=user, env=own)
    # The worker that ran at the attach had done up to 0.25 s of this already.
    assert on_line(report, target, "HOT") > 0.8 * (spent - 0.25)
