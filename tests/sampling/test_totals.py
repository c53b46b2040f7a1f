"""With the default rate and cap, totals agree with the kernel's count however work is split up."""

import tempfile
import time
from pathlib import Path

import pytest
from pytest import approx

from support.ways import also_by


def record_storm(profd, spawn, kind, seconds, *flags):
    target = spawn("storms", kind)
    profd.profd("attach", target.pid, *flags)
    spent = target.ask(f"{kind} {seconds}")
    profd.profd("detach", target.pid)
    target.finish()
    return profd.report("--by", "function"), spent


@also_by("held-no-bpf")
def test_short_children_add_up_and_outrank_their_parent(profd, spawn):
    report, spent = record_storm(profd, spawn, "short_children", 2.5)
    cpu = {row["function"]: row.get("cpu_total_s", 0) for row in report["rows"]}

    assert report["totals"]["cpu_s"] == approx(spent, rel=0.05)
    # The children spend six times as long in heavy() as their parent does in light().
    assert cpu.get("heavy", 0) > cpu.get("light", 0), cpu


@also_by("held-no-bpf")
@pytest.mark.parametrize("kind", ["forks", "threads", "contention"])
def test_no_cpu_time_is_dropped(profd, spawn, kind):
    report, spent = record_storm(profd, spawn, kind, 1.5)
    assert report["totals"]["cpu_s"] == approx(spent, rel=0.05)


@also_by("held-no-bpf")
@pytest.mark.parametrize("kind", ["short_children", "contention"])
def test_totals_hold_at_the_lowest_rate(profd, spawn, kind):
    report, spent = record_storm(profd, spawn, kind, 1.5, "--rate", 2)
    assert report["totals"]["cpu_s"] == approx(spent, rel=0.05)


def own_cpu_cgroup():
    """The folder of the cgroup whose children could limit our CPU time."""
    own = dict(row.split(":", 2)[1:] for row in Path("/proc/self/cgroup").read_text().split())
    mounts = [row.split() for row in Path("/proc/mounts").read_text().splitlines()]
    for controllers, path in own.items():
        for _, top, kind, options, *_ in mounts:
            if kind == "cgroup" and "cpu" in set(controllers.split(",")) & set(options.split(",")):
                return Path(top + path)
    return next(Path(top + own[""]) for _, top, kind, *_ in mounts if kind == "cgroup2")


@pytest.fixture
def quota():
    """A cgroup with 30 ms of CPU time in each 100. Ask for it before `spawn`, which empties it."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="profd-test-", dir=own_cpu_cgroup()))
    except (OSError, StopIteration) as error:
        pytest.skip(f"no cgroup can be made here: {error}")
    try:
        limits = [folder / name for name in ("cpu.max", "cpu.cfs_quota_us")]
        if not any(limit.exists() for limit in limits):
            pytest.skip("the CPU controller is not delegated to this cgroup")
        next(filter(Path.exists, limits)).write_text("30000")
        # On a busy machine it must still get the CPU time to run into its quota.
        for name in ("cpu.weight", "cpu.shares"):
            if (folder / name).exists():
                (folder / name).write_text("10000")
        yield folder
    finally:
        folder.rmdir()


@also_by("kernel", "brief")
def test_a_threads_wall_time_never_exceeds_elapsed_time_under_a_quota(quota, profd, spawn):
    target = spawn("busy")
    (quota / "cgroup.procs").write_text(str(target.pid))
    profd.serve()
    start = time.monotonic()
    profd.profd("attach", target.pid)
    target.burn(0.9)
    profd.profd("detach", target.pid)
    elapsed = time.monotonic() - start
    report = profd.report("--mode", "wall")
    wall = report["totals"]["cpu_s"] + report["totals"]["wait_s"]

    assert "nr_throttled 0\n" not in (quota / "cpu.stat").read_text()
    assert 0.8 * report["duration_s"] < wall <= elapsed
