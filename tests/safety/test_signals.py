"""Signals, timers, job control and the way a process ends are as if profd were not there."""

import os
import signal

import pytest
from pytest import approx

from support import process
from support.interpreters import each_layout
from support.profiles import attach, on_line, record, share
from support.ways import also_by


@also_by("kernel", "brief", "timer")
@pytest.mark.parametrize(
    "sources", ["realtime trap real-timer cpu-timer", "urg-kill urg-thread urg-socket urg-pipe"]
)
def test_each_signal_arrives_once_and_none_of_ours_does(profd, spawn, sources):
    # A process that handles SIGURG is never held, so only the sources that send it get a handler.
    target = spawn("signals", *([] if "urg" in sources else ["no-urg"]))
    attach(profd, target.pid)
    for source in sources.split():
        counts = target.ask(source)
        assert counts["arrived"] == counts["sent"], source
    assert on_line(profd.report(), target, "HOT") > 0


@also_by("held-no-bpf")
@pytest.mark.long
def test_detaching_leaves_no_signal_for_the_targets_own_handler(profd, spawn):
    target = spawn("signals")
    for _ in range(10):
        attach(profd, target.pid, "-r", "10000")
        target.send("realtime")
        target.burn(0.02)
        profd.profd("detach", target.pid)
        assert f'"{int(signal.SIGURG)}"' not in target.readline()


@each_layout
@pytest.mark.parametrize("when", ["early", "late"])
@also_by("kernel", "brief")
def test_a_thread_that_blocks_all_signals_is_still_profiled(profd, spawn, python, when):
    target = spawn("blocked_signals", when, python=python)
    attach(profd, target.pid)
    truth = target.ask("0.8")

    assert on_line(profd.report(), target, "HOT") == approx(truth["cpu"], rel=0.2)
    if when == "early" or profd.way.name == "kernel":
        assert truth["pending"] == []


@also_by("kernel", "brief", "timer")
def test_a_cpu_limiter_stops_and_continues_the_target(profd, spawn):
    target = spawn("stop_cont")
    assert share(record(profd, target, 0.8), target, "HOT") > 0.85


def stop(target):
    target.send_signal(signal.SIGSTOP)
    _, status = os.waitpid(target.pid, os.WUNTRACED)
    assert os.WIFSTOPPED(status) and os.WSTOPSIG(status) == signal.SIGSTOP


def resume(target):
    target.send_signal(signal.SIGCONT)
    assert os.WIFCONTINUED(os.waitpid(target.pid, os.WCONTINUED)[1])


@pytest.mark.parametrize("when", ["before attaching", "while attached"])
@also_by("held-no-bpf")
def test_a_stopped_process_stays_stopped_through_attach_and_detach(profd, spawn, when):
    target = spawn("busy")
    if when == "while attached":
        attach(profd, target.pid)
    stop(target)
    spent = process.cpu_seconds(target.pid)
    attach(profd, target.pid)
    process.wait_until(lambda: profd.report()["duration_s"] > 0.3, "samples", interval=0.1)
    profd.profd("detach", target.pid)

    process.wait_until(lambda: process.state(target.pid) == "T", "the plain stop")
    assert process.cpu_seconds(target.pid) <= spent + 0.02
    resume(target)
    target.burn(0.1)
    target.finish()


@also_by("held-no-bpf")
def test_the_parent_hears_of_real_stops_and_of_no_others(profd, spawn):
    target = spawn("busy")
    attach(profd, target.pid)
    for _ in range(5):
        target.burn(0.05)
        assert os.waitpid(target.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED) == (0, 0)
        stop(target)
        resume(target)
    assert profd.report()["samples"]["taken"] > 100


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1, signal.SIGPROF])
@also_by("brief", turns=["number"])
def test_a_fatal_signal_is_fatal(profd, spawn, number):
    target = spawn("busy")
    attach(profd, target.pid)
    target.burn(0.1)
    target.send_signal(number)
    assert target.wait(process.PATIENCE_S) == -number


@also_by("brief")
def test_the_exit_status_reaches_the_parent(profd, spawn):
    target = spawn("life_cycle")
    attach(profd, target.pid)
    target.send("leave 42")
    assert target.wait(process.PATIENCE_S) == 42


@also_by("brief")
def test_a_crash_dumps_core_as_it_would_alone(profd, spawn, scratch):
    def crash(profiled):
        folder = scratch / str(profiled)
        folder.mkdir()
        target = spawn("life_cycle", cwd=folder)
        if profiled:
            attach(profd, target.pid)
        target.ask("work")
        target.send("crash")
        status = os.waitpid(target.pid, 0)[1]
        return os.WTERMSIG(status), os.WCOREDUMP(status), len(os.listdir(folder))

    alone = crash(False)
    assert alone[0] == signal.SIGSEGV
    assert crash(True) == alone
