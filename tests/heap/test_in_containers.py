"""--heap in a real container, with podman's default seccomp profile."""

from contextlib import closing

import pytest
from pytest import approx

from support import process, ways
from support.agents import await_agent
from support.containers import Podman
from support.profiles import on_line


@pytest.fixture
def container(scratch, public, spawn):
    """allocations.py as nobody, with no capability, in a read-only root. Its pid is `.inner`."""
    with closing(Podman(scratch, public)) as podman:
        podman.load("example.com/app:1")
        run = [*podman.command, "run", "--interactive", "--name", "app", *podman.flags]
        run += ["--read-only", "--user", "65534:65534", "--cap-drop", "all"]
        run += ["--security-opt", "no-new-privileges", "example.com/app:1"]
        target = spawn("allocations", wrapper=run)
        target.inner = podman.pid("app")
        yield target


@ways.only_by("held", "held-no-bpf")
def test_the_heap_of_a_podman_container(profd, container):
    status = process.status(container.inner)
    assert (status["Seccomp"], status["Uid"].split()[0]) == ("2", "65534")
    assert "not sampled" not in profd.profd("attach", container.inner, "--heap").stderr
    await_agent(container)
    sizes = {"SMALL": container.ask("small"), "MEDIUM": container.ask("medium")}
    report = profd.report()

    for mark, size in sizes.items():
        assert on_line(report, container, mark, "live_bytes") == approx(size, rel=0.1)
    assert not profd.recordings()[0]["notes"]
    container.finish()
