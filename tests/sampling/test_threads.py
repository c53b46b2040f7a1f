"""All threads are seen: late, brief, idle, or in another interpreter."""

import pytest
from pytest import approx

from support import process
from support.interpreters import each_layout
from support.profiles import attach, on_line, record, share
from support.ways import also_by, also_by_every_way


@also_by_every_way
def test_threads_started_after_attaching(profd, spawn, python):
    target = spawn("late_threads", python=python)
    attach(profd, target.pid)
    truth = target.ask("go")
    report = profd.report()
    by_tid = {row["tid"]: row.get("cpu_s", 0) for row in profd.report("--by", "thread")["rows"]}

    for mark, (tid, cpu) in truth.items():
        assert on_line(report, target, mark) == approx(cpu, rel=0.2), mark
        assert by_tid[tid] == approx(cpu, rel=0.2), mark
    assert on_line(report, target, "WAIT") < 0.02


@each_layout
@also_by("kernel")
def test_threads_that_live_a_few_milliseconds(profd, spawn, python):
    target = spawn("thread_churn", python=python)
    attach(profd, target.pid)
    spent = target.ask("1")
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.15)


@pytest.mark.long
@also_by("kernel")
def test_threads_shorter_than_the_sampling_period(profd, spawn):
    target = spawn("thread_churn")
    attach(profd, target.pid, "-r", "99")
    spent = target.ask("3")
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.3)


@each_layout
@also_by("kernel", "brief")
def test_sleeping_threads_wait_on_their_line_and_are_never_woken(profd, spawn, python):
    target = spawn("idle_threads", python=python)
    sleepers = [tid for tid in process.threads(target.pid) if tid != target.pid]

    def switches():
        return [process.status(tid)["voluntary_ctxt_switches"] for tid in sleepers]

    target.burn(0.2)  # the last threads to start reach their lock
    before = switches()
    attach(profd, target.pid)
    target.burn(1)
    profd.profd("detach", target.pid)
    report = profd.report()

    assert switches() == before
    assert share(report, target, "HOT") > 0.9
    waited = on_line(report, target, "WAIT", "wait_s")
    assert waited == approx(len(sleepers) * report["duration_s"], rel=0.2)


@pytest.mark.parametrize("where", ["main", "thread"])
@also_by("kernel", "brief", turns=["where"])
def test_work_in_a_subinterpreter(profd, spawn, python, where):
    target = spawn("subinterpreter", python=python)
    attach(profd, target.pid)
    spent = target.ask(f"{where} 0.3")
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.2)
    target.finish()


@also_by("kernel", "brief")
def test_a_thread_in_a_pid_namespace_is_matched_with_its_stack(profd, spawn, python):
    target = spawn("pid_namespace", python=python)
    [inner] = process.children(target.pid)
    report = record(profd, target, 0.4, pid=inner)

    assert share(report, target, "HOT") > 0.85
    assert on_line(report, target, "WAIT", "wait_s") > report["duration_s"] / 2


@also_by("kernel")
def test_thousands_of_sleepers_do_not_starve_the_busy_thread(profd, spawn):
    target = spawn("idle_threads", 120, 2000)
    report = record(profd, target, 0.5)

    assert profd.recordings()[0]["restarts"] == 0
    assert report["samples"]["taken"] > 300
    assert on_line(report, target, "WAIT", "wait_s") > 2000 * 0.3
