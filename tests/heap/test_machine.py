"""What each processor has its own code for."""

import errno
import subprocess
from pathlib import Path

import pytest

from support import process


@pytest.fixture(scope="module")
def machine_library(public):
    library = public / "machine.so"
    source = public / "targets/machine.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def has_agent(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return any(line.split()[1:] == ["r-xp", "00000000", "00:00", "0"] for line in lines)


def test_a_diverted_thread_gets_every_register_back(profd, spawn, machine_library):
    target = spawn("machine", machine_library)
    target.ask("hold")
    profd.profd("attach", target.pid, "--heap")
    process.wait_until(lambda: has_agent(target.pid), "the agent")
    assert target.ask("release") == []
    target.finish()


def test_an_ignored_signal_does_not_undo_a_handlers_interruption(profd, spawn, machine_library):
    target = spawn("machine", machine_library)
    profd.profd("attach", target.pid)
    assert [target.ask("interrupt") for _ in range(3)] == [errno.EINTR] * 3
    target.finish()
