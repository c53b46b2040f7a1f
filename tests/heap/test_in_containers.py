"""--heap in a real container, with podman's default seccomp profile."""

import subprocess
from pathlib import Path

import pytest
from pytest import approx

from daemon.helpers import remove_cgroup, unique
from support import process, ways
from support.agents import await_agent
from support.profiles import on_line


@pytest.fixture
def container(scratch, public, tool, spawn):
    """allocations.py as nobody, with no capability, in a read-only root. Its pid is `.inner`."""
    root, cgroup = scratch / "root", unique("profdtest")
    root.mkdir()
    for name in ("lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    podman = [tool("podman"), "--runtime", tool("runc"), "--storage-driver", "vfs"]
    podman += ["--cgroup-manager", "cgroupfs", "--events-backend", "none"]
    for folder in ("root", "runroot", "tmpdir", "network-config-dir"):
        podman += [f"--{folder}", scratch / f"podman-{folder}"]
    run = [*podman, "run", "--interactive", "--name", "app", "--pidfile", scratch / "pid"]
    run += ["--cgroup-parent", f"/{cgroup}", "--network", "none"]
    # By default it raises these limits, which root may not do everywhere.
    run += ["--ulimit", "nofile=1024", "--ulimit", "nproc=4096"]
    run += ["--read-only", "--user", "65534:65534", "--cap-drop", "all"]
    run += ["--security-opt", "no-new-privileges"]
    run += ["-v", "/usr:/usr:ro", "-v", f"{public}/targets:{public}/targets:ro", "--rootfs", root]
    try:
        target = spawn("allocations", wrapper=run)
        target.inner = int((scratch / "pid").read_text())
        yield target
    finally:
        subprocess.run([*podman, "rm", "--force", "--time", "0", "--ignore", "app"], check=True)
        for pattern in (cgroup, f"*/{cgroup}"):
            for folder in Path("/sys/fs/cgroup").glob(pattern):
                remove_cgroup(folder)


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
