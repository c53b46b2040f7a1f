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
        assert process.tracer_pid(target.pid) == 0
        assert int(process.status(target.pid)["voluntary_ctxt_switches"]) < 100
    else:
        assert process.tracer_pid(target.pid) in profd.processes()
    profd.profd("detach", target.pid)
    assert process.tracer_pid(target.pid) == 0
    assert share(profd.report(), target, "HOT") > 0.9
    target.finish()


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
