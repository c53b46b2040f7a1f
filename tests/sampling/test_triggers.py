"""Which trigger is used, and what it does to the target. Their accuracy is in test_cpu.py."""

import sys
from pathlib import Path

import pytest

from support import process
from support.profiles import TRIGGERS, attach, share

WITHOUT_PERF = [sys.executable, Path(__file__).with_name("without_perf.py")]


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_only_nonblocking_goes_without_ptrace(profd, spawn, trigger):
    target = spawn("busy")
    attach(profd, target.pid, *TRIGGERS[trigger])
    target.burn(0.3)

    assert profd.recordings()[0]["trigger"] == trigger
    if trigger == "nonblocking":
        assert not process.tracers(target.pid)
        assert int(process.status(target.pid)["voluntary_ctxt_switches"]) < 100
    else:
        assert process.tracers(target.pid) & set(profd.processes())
    profd.profd("detach", target.pid)
    assert not profd.grip(target.pid)
    assert share(profd.report(), target, "HOT") > 0.9
    target.finish()


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_the_kernel_shows_a_grip_until_the_detach_and_on_no_bystander(profd, spawn, trigger):
    """Other tests take an empty grip for proof that a process is free."""
    target, bystander = spawn("life_cycle"), spawn("life_cycle")
    attach(profd, target.pid, *TRIGGERS[trigger])
    assert f"/proc/{target.pid}/mem" in profd.grip(target.pid)
    assert not profd.grip(bystander.pid)
    profd.profd("detach", target.pid)
    assert not profd.grip(target.pid) and not profd.reads(target.pid)


def test_the_timer_takes_over_where_perf_events_are_refused(profd, spawn):
    profd.serve(wrapper=WITHOUT_PERF)
    target = spawn("busy")
    attach(profd, target.pid)
    target.burn(0.5)
    report = profd.report()

    assert profd.recordings()[0]["trigger"] == "timer"
    assert share(report, target, "HOT") > 0.9
    assert "touched_bytes" not in report["totals"]
    target.finish()
