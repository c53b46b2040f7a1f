"""Waits for a CPU, the quotas behind them, and the lines that keep others from the GIL."""

import os
import re
from pathlib import Path

import pytest
from pytest import approx

from daemon.helpers import remove_cgroup, unique
from support.interpreters import SYSTEM, only
from support.profiles import attach, on_line
from support.ways import DISTINCT, also_by

V1 = Path("/sys/fs/cgroup/cpu")


@pytest.fixture
def limited():
    """A cgroup with no limit, inside one that has a fifth of a CPU."""
    outer = (V1 if V1.exists() else V1.parent) / unique("profdtest")
    (outer / "inner").mkdir(parents=True)
    # With the highest weight, it reaches its quota however busy the machine is.
    if V1.exists():
        (outer / "cpu.shares").write_text("262144")
        (outer / "cpu.cfs_quota_us").write_text("20000")
    else:
        (outer / "cpu.weight").write_text("10000")
        (outer / "cpu.max").write_text("20000 100000")
    yield outer / "inner"
    remove_cgroup(outer / "inner")
    remove_cgroup(outer)


def rivals(spawn, python=SYSTEM):
    """Two targets on one CPU."""
    both = spawn("starved", python=python), spawn("starved")
    for member in both:
        os.sched_setaffinity(member.pid, {max(os.sched_getaffinity(0))})
    return both


def kernel_counts(cgroup):
    stat = dict(map(str.split, (cgroup.parent / "cpu.stat").read_text().splitlines()))
    held_ns = int(stat.get("throttled_time", 0)) + 1000 * int(stat.get("throttled_usec", 0))
    return int(stat["nr_periods"]), int(stat["nr_throttled"]), held_ns / 1e9


@only("3.13")
@also_by(*DISTINCT[1:])
def test_a_quota_on_an_ancestor_is_the_reason(limited, profd, spawn, python):
    target, neighbour = rivals(spawn, python)
    for member in (target, neighbour):
        (limited / "cgroup.procs").write_text(str(member.pid))
    attach(profd, target.pid)
    before = kernel_counts(limited)
    burned = target.ask("burn 0.3")
    report = profd.report("--mode", "wall")
    periods, throttled, held_s = (b - a for a, b in zip(before, kernel_counts(limited)))

    assert burned["queued"] > 0.8
    assert report["totals"]["cpu_wait_s"] == approx(burned["queued"], abs=0.12)
    assert on_line(report, target, "BURN", "cpu_wait_s") > 0.5 * burned["queued"]
    assert report["totals"]["wall_s"] < report["duration_s"] + 0.15
    assert report["throttling"] == {
        "periods": approx(periods, abs=4),
        "throttled_periods": approx(throttled, abs=1),
        "throttled_s": approx(held_s, abs=0.2),
        "quota_cores": 0.2,
    }
    text = profd.profctl("report", "--mode", "wall").stdout
    assert re.search(r"CPU wait \d+% +throttled in \S+% of periods by a quota of 0.2 CPU", text)
    assert re.search(rf" CPU +starved.py:{target.line('BURN')} ", text), text

    neighbour.send("burn 100")
    napped = target.ask("nap 10")
    report = profd.report("--mode", "wall")
    assert napped["queued"] > 0.2
    assert on_line(report, target, "NAP", "cpu_wait_s") > 0.6 * napped["queued"]
    queued = burned["queued"] + napped["queued"]
    assert report["totals"]["cpu_wait_s"] == approx(queued, abs=0.2)
    assert on_line(report, target, "NAP", "sleep_wait_s") == approx(napped["own"], abs=0.2)


def test_a_busy_machine_is_not_called_throttled(profd, spawn):
    target, rival = rivals(spawn)
    rival.send("burn 100")
    attach(profd, target.pid)
    queued = target.ask("burn 0.4")["queued"]
    report = profd.report("--sort", "cpu_wait")
    assert queued > 0.2 and report["totals"]["cpu_wait_s"] == approx(queued, rel=0.1, abs=0.05)
    # The tests may run under a quota of the machine's own.
    throttled = report.get("throttling", {}).get("throttled_periods", 0)
    assert ("the CPUs were busy" in " ".join(report["notes"])) == (not throttled)


def test_history_from_before_these_columns_lacks_them(profd):
    old = Path(__file__).parents[1] / "daemon/fixtures/saved-1.profd"
    report = profd.report(old, "--mode", "wall")
    assert "wait_s" in report["totals"] and "throttling" not in report
    assert not {"cpu_wait_s", "gil_block_s"} & set(report["totals"])


def test_version_2_is_read_too(profd, spawn, scratch):
    """The files are made up, and lie over the real ones in a mount namespace of the test's own."""
    target = spawn("starved")
    (scratch / "cpu.max").write_text("75000 50000\n")

    def count(periods, throttled, usec):
        lines = (
            f"usage_usec 9\nnr_periods {periods}\nnr_throttled {throttled}\nthrottled_usec {usec}\n"
        )
        (scratch / "next").write_text(lines)
        (scratch / "next").rename(scratch / "cpu.stat")

    count(1000, 500, 7_000_000)
    script = f"mount --bind {scratch} /sys/fs/cgroup && exec profd attach {target.pid}"
    profd.run(["unshare", "--mount", "sh", "-c", script])
    count(1040, 510, 7_250_000)
    target.ask("burn 0.05")
    target.finish()
    wanted = {"periods": 40, "throttled_periods": 10, "throttled_s": 0.25, "quota_cores": 1.5}
    assert profd.report()["throttling"] == wanted


@only("3.8", "3.13")
@also_by(*DISTINCT[1:])
def test_waits_for_the_gil_are_charged_to_the_lines_that_held_it(profd, spawn, python):
    target = spawn("starved", python=python)
    attach(profd, target.pid)
    waited = {}
    for mark in ("DOZE", "CRUNCH", "RELEASE"):
        waited[mark] = target.ask(f"contend {mark.lower()}")["own"]
    target.ask("alone 0.2")
    report = profd.report("--sort", "gil_block_s")

    totals = report["totals"]
    assert totals["gil_block_s"] == approx(totals["gil_wait_s"], abs=1e-5)
    for mark in ("DOZE", "CRUNCH"):
        assert waited[mark] > 0.1
        assert on_line(report, target, mark, "gil_block_s") == approx(waited[mark], 0.25, 0.08), (
            mark
        )
    first = {row["line"] for row in report["rows"][:2]}
    assert first == {target.line("DOZE"), target.line("CRUNCH")}
    everything = profd.report("--mode", "wall")
    assert any("--sort gil_block" in note for note in everything["notes"])
    assert "GILBLOCK%" in profd.profctl("top", "--gil").stdout
    assert on_line(everything, target, "ALONE", "gil_s") > 0
    assert on_line(everything, target, "ALONE", "gil_block_s") == 0
    assert on_line(everything, target, "RELEASE", "gil_block_s") == 0
