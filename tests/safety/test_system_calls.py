"""No EINTR and no short read comes from profd."""

import pytest

from support import process
from support.profiles import attach, on_line
from support.ways import also_by, also_by_every_way


@also_by_every_way
def test_sleeping_thread_is_never_interrupted(profd, spawn, python):
    target = spawn("eintr_wait", python=python)

    def recorded_seconds():
        return profd.report()["duration_s"]

    for goal in (0.2, 0.4):
        attach(profd, target.pid)
        process.wait_until(lambda goal=goal: recorded_seconds() > goal, "samples", interval=0.2)
        report = profd.report()
        profd.profd("detach", target.pid)
        assert not profd.grip(target.pid)
    target.finish()
    assert on_line(report, target, "WAIT", "wait_s") > 0.1


def assert_calls_are_whole(profd, target, cpu_seconds, *flags):
    attach(profd, target.pid, *flags)
    target.burn(cpu_seconds)
    profd.profd("detach", target.pid)
    target.finish()
    assert on_line(profd.report(), target, "HOT") > 0


@pytest.mark.parametrize("call", ["epoll", "receive", "read", "random"])
@also_by("kernel", "brief", "timer")
@pytest.mark.long
def test_calls_between_bursts_of_work_are_whole(profd, spawn, call):
    assert_calls_are_whole(profd, spawn("fragile_calls", 120, call), 0.6, "-r", "5000")


@pytest.mark.parametrize("call", ["child_exit", "ignored_child_exit"])
@also_by("held-no-bpf")
def test_a_childs_exit_does_not_end_a_wait(profd, spawn, call):
    assert_calls_are_whole(profd, spawn("fragile_calls", 120, call), 0.08)


@also_by("held-no-bpf")
def test_a_childs_exit_does_not_cut_a_write_short(profd, spawn):
    target = spawn("fragile_calls", 120, "write")
    attach(profd, target.pid, "--no-children")
    target.burn(0.05)
    target.finish()
    assert profd.report()["samples"]["taken"] > 0
