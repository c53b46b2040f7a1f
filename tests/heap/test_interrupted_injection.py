"""The tracer is killed at each step of bringing the agent in. strace counts the steps."""

import subprocess

import pytest

from support import process, ways
from support.agents import role_pid

# Enough of each call to reach the agent's first samples.
STEPS = {"ptrace": 14, "pwrite64": 14}


def kill_at(tracer, call, number):
    inject = f"inject={call}:signal=KILL:when={number}"
    command = ["strace", "-f", "-p", str(tracer), "-o", "/dev/null", "-e", call, "-e", inject]
    strace = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert "attached" in strace.stderr.readline()
    return strace


@ways.only_by("held")
@pytest.mark.long
@pytest.mark.parametrize("call", STEPS)
def test_the_target_comes_through_whole(profd, spawn, call):
    for number in range(1, STEPS[call] + 1):
        target = spawn("allocations")
        profd.profd("attach", target.pid, "--heap")
        strace = kill_at(role_pid(profd, "tracer"), call, number)

        def is_dead(target=target, strace=strace):
            assert target.ask("checked_work") == 199990000
            return strace.poll() is not None

        process.wait_until(is_dead, f"the kill at {call} number {number}")
        strace.stderr.close()
        # The daemon would start another tracer, which takes the agent over.
        profd.profd("detach", target.pid)
        assert target.ask("checked_work") == 199990000
        target.finish()
