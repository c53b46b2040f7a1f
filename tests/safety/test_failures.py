"""profd's own failures cost the target nothing. Short runs of soak.py and regression.py."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import process
from support.profiles import attach, on_line
from support.ways import also_by, also_by_every_way, only_by

# Cases that make no demand on speed, so that a loaded machine does not change their outcome.
REGRESSION_SAMPLE = {
    "test_signal": ["WakeupSignalTests", "RaiseSignalTest", "test_sigwait_thread"],
    "test_threading": ["ThreadJoinOnShutdown", "LockTests"],
    "test_subprocess": [
        "test_communicate_pipe*",
        "test_send_signal*",
        "test_kill*",
        "test_stdin_*",
    ],
    "test_selectors": ["test_selector", "test_empty_select"],
    "test_os": ["SpawnTests", "PidTests", "URandomTests"],
    "test_asyncio.test_subprocess": ["test_communicate", "test_terminate", "test_shell"],
}


def run_script(name, *args):
    command = [sys.executable, Path(__file__).with_name(name), *args]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
@also_by_every_way
def test_killing_or_freezing_profd_never_holds_the_target(profd, heap_flags):
    run_script("soak.py", "--seed=1", "--count=10", f"--way={profd.way.name}", *heap_flags)


@pytest.mark.long
@pytest.mark.parametrize("module", REGRESSION_SAMPLE)
@only_by("kernel", "brief", turns=["module"])
def test_cpythons_own_tests_give_the_same_results(profd, module, heap_flags):
    patterns = [f"--match={name}" for name in REGRESSION_SAMPLE[module]]
    run_script("regression.py", module, *patterns, f"--way={profd.way.name}", *heap_flags)


@pytest.mark.parametrize("role", ["tracer", "reader"])
@also_by("kernel", "brief", turns=["role"])
def test_a_crashed_role_is_restarted_and_the_gap_is_not_counted(profd, spawn, role):
    target = spawn("life_cycle")
    attach(profd, target.pid)
    target.ask("work")
    before = on_line(profd.report(), target, "HOT")
    [victim] = [pid for pid, words in profd.processes().items() if f"--role={role}" in words]
    process.kill(victim)

    def is_back():
        [recording] = profd.recordings()
        return recording["restarts"] == 1 and recording["state"] == "recording"

    process.wait_until(is_back, "the restart", 20)
    process.wait_until(lambda: profd.reads(target.pid), "the new reader", 20)
    target.ask("work")
    report = profd.report()

    assert on_line(report, target, "HOT") > before + 0.15
    assert report["duration_s"] < time.time() - profd.recordings()[0]["start_ns"] / 1e9 - 0.05
    target.finish()
