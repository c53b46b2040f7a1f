"""A tracer or a reader that dies or freezes is replaced."""

import ctypes
import os
import signal

import pytest

from daemon.helpers import await_pids, await_samples, only, roles
from support import process, wait_until

PIDFD_GETFD = 438
CONTROL_FD = 3


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("role", ["tracer", "reader"])
def test_every_live_process_is_sampled_again(profd, family, role, number):
    target = family(name="web")
    profd.profd("attach", target.pid)
    await_pids(profd, "web", {target.pid, target.child})
    # With its parent gone, only the supervisor's memory leads to the child.
    os.kill(target.pid, signal.SIGKILL)
    await_pids(profd, "web", {target.child})
    (old_tracer,), (victim,) = roles(profd, "tracer"), roles(profd, role)
    os.kill(victim, number)
    wait_until(lambda: set(roles(profd, "tracer")) - {old_tracer}, "a new tracer")
    wait_until(lambda: only(profd)["state"] == "recording", "the restart")
    wait_until(lambda: profd.reads(target.child), "the new tracer to open the child")
    assert process.state(victim) == "X"
    await_samples(profd)
    recording = only(profd)
    cause = "killed by SIGKILL" if number == signal.SIGKILL else "stopped by a signal"
    assert (recording["state"], recording["restarts"]) == ("recording", 1)
    assert f"the {role} was {cause}" in recording["notes"][0]
    (gap,) = recording["gaps"]
    assert gap["start_ns"] < gap["end_ns"] and role in gap["reason"]


def test_the_wait_doubles_with_each_failure(profd, worker):
    target = worker()
    profd.profd("attach", target.pid)
    for count in range(1, 5):
        wait_until(lambda: only(profd)["state"] == "recording", "the restart")
        (tracer,) = roles(profd, "tracer")
        os.kill(tracer, signal.SIGKILL)
        wait_until(lambda count=count: only(profd)["restarts"] == count, "the count")
    wait_until(lambda: only(profd)["state"] == "recording", "the last restart")
    lengths = [(gap["end_ns"] - gap["start_ns"]) / 1e9 for gap in only(profd)["gaps"]]
    assert all(got >= least for got, least in zip(lengths, [0.1, 0.2, 0.4, 0.8], strict=True))


def test_another_recording_is_not_disturbed(profd, worker):
    first, second = worker(), worker()
    profd.profd("attach", first.pid)
    (victim,) = roles(profd, "tracer")
    profd.profd("attach", second.pid)
    (untouched,) = set(roles(profd, "tracer")) - {victim}
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: [each["restarts"] for each in profd.recordings()] == [1, 0], "the restart")
    assert untouched in roles(profd, "tracer") and profd.reads(second.pid)


def test_a_reader_that_talks_nonsense_is_replaced(profd, worker):
    profd.profd("attach", worker().pid)
    (reader,) = roles(profd, "reader")
    handle = os.pidfd_open(reader)
    its_socket = ctypes.CDLL(None).syscall(PIDFD_GETFD, handle, CONTROL_FD, 0)
    os.write(its_socket, b"\xff" * 16384)
    os.close(its_socket)
    os.close(handle)
    wait_until(lambda: only(profd)["restarts"] == 1, "the restart")
    assert "sent a chunk that is too large" in only(profd)["notes"][0]
    await_samples(profd)
