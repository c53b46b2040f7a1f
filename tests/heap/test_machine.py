"""What each processor has its own code for."""

import errno
import subprocess

import pytest

from support import process
from support.agents import agent_count


@pytest.fixture(scope="module")
def machine_library(public):
    library = public / "machine.so"
    source = public / "targets/machine.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def test_a_diverted_thread_gets_every_register_back(profd, spawn, machine_library):
    target = spawn("machine", machine_library)
    target.ask("hold")
    profd.profd("attach", target.pid, "--heap")
    process.wait_until(lambda: agent_count(target.pid), "the agent")
    assert target.ask("release") == []
    target.finish()


def test_an_ignored_signal_does_not_undo_a_handlers_interruption(profd, spawn, machine_library):
    target = spawn("machine", machine_library)
    profd.profd("attach", target.pid)
    assert [target.ask("interrupt") for _ in range(3)] == [errno.EINTR] * 3
    target.finish()
