"""Heap figures against what the target knows it allocated, with the default interval and cap."""

import ctypes.util
import json

import pytest
from pytest import approx

from support import interpreters, process, ways
from support.agents import let_agent_in
from support.profiles import on_line

MB = 1 << 20
WAYS = "malloc calloc realloc memalign aligned_alloc posix_memalign".split()
WAYS += "new new_array new_nothrow new_aligned".split()
JEMALLOC = {"LD_PRELOAD": ctypes.util.find_library("jemalloc") or "libjemalloc.so.2"}


def near(amount):
    return approx(amount, rel=0.1)


def error(report, amount):
    """Five times the uncertainty that profd-memory(7) gives for the interval in the report."""
    return 5 * (amount * report["heap"]["interval_bytes"]) ** 0.5


def start(profd, spawn, *flags, **options):
    target = spawn("allocations", **options)
    profd.profd("attach", target.pid, "--heap", *flags)
    let_agent_in(profd, target)
    return target


def check_python_sizes(profd, target, *jobs):
    sizes = {job.upper(): target.ask(job) for job in jobs}
    report = profd.report()
    for mark, size in sizes.items():
        for column in ("live_bytes", "alloc_bytes", "python_alloc_bytes", "max_live_bytes"):
            assert on_line(report, target, mark, column) == near(size), (mark, column)

    target.ask("drop")
    report = profd.report()
    for mark, size in sizes.items():
        # pymalloc keeps what it took to list its new arenas: a table, and rarely a 128K node.
        stays = MB // 4 if mark == "SMALL" else 0
        assert on_line(report, target, mark, "live_bytes") <= stays, mark
        assert on_line(report, target, mark, "freed_bytes") == near(size), mark
    assert not profd.recordings()[0]["notes"]
    return report


@ways.also_by("kernel", "brief")
@interpreters.with_musl
def test_blocks_of_every_size_are_counted_once(profd, spawn, python):
    # The large one is the first thing that a process does which was asleep at the attach.
    target = start(profd, spawn, python=python)
    report = check_python_sizes(profd, target, "large", "medium", "small")

    assert on_line(report, target, "LARGE", "alloc_count") == 1
    assert on_line(report, target, "MEDIUM", "alloc_count") == near(120 * MB // 4000)
    assert on_line(report, target, "SMALL", "freed_count") == near(120 * MB // 128)
    target.finish()


@pytest.mark.parametrize(
    ("version", "env"),
    [
        (None, {}),
        (None, {"PYTHONMALLOC": "malloc"}),
        (None, JEMALLOC),
        (None, {"PYTHONTRACEMALLOC": "1"}),
        ("3.12", {"PYTHONMALLOC": "debug"}),
        ("3.14", {"PYTHONMALLOC": "mimalloc"}),
    ],
    ids=["stripped", "malloc", "jemalloc", "tracemalloc", "debug", "mimalloc"],
)
def test_other_allocators(profd, spawn, version, env):
    python = interpreters.require(version) if version else interpreters.SYSTEM
    target = start(profd, spawn, python=python, env=env)
    small, medium = target.ask("small"), target.ask("medium")
    report = profd.report()

    assert on_line(report, target, "MEDIUM", "live_bytes") == near(medium)
    if "PYTHONTRACEMALLOC" in env:
        # Its own notes on each block are memory that the line took too.
        assert small < on_line(report, target, "SMALL", "live_bytes") < 2 * small
    else:
        guards = 24 * small // 128 if "debug" in env.values() else 0
        assert on_line(report, target, "SMALL", "live_bytes") == near(small + guards)
    target.ask("drop")
    assert profd.report()["totals"]["live_bytes"] < 20 * MB
    target.finish()


def test_tracemalloc_started_later_agrees_and_can_stop_again(profd, spawn):
    target = start(profd, spawn)
    target.ask("trace on")
    target.ask("medium")
    traced = target.ask(f"traced {target.line('MEDIUM')}")
    assert traced > 100 * MB
    assert on_line(profd.report(), target, "MEDIUM", "live_bytes") == near(traced)

    target.ask("trace off")
    check_python_sizes(profd, target, "small")
    target.finish()


def test_temporaries_spikes_copies_and_shrunk_blocks(profd, spawn):
    target = start(profd, spawn)
    kept, spike, copied, shrunk = map(target.ask, ("mixed", "spike", "copy", "shrunk"))
    report = profd.report()

    assert on_line(report, target, "MIXED", "live_bytes") == near(kept)
    assert on_line(report, target, "MIXED", "alloc_bytes") == near(3 * kept)
    assert on_line(report, target, "MIXED", "at_peak_bytes") == near(kept)
    assert on_line(report, target, "SPIKE", "live_bytes") == 0
    assert on_line(report, target, "SPIKE", "max_live_bytes") == approx(spike, rel=0.001)
    assert on_line(report, target, "SPIKE", "at_peak_bytes") == approx(spike, rel=0.001)
    assert on_line(report, target, "SHRUNK", "at_peak_bytes") == 0
    assert on_line(report, target, "SHRUNK", "live_bytes") == approx(shrunk, rel=0.4)
    assert on_line(report, target, "COPY", "copy_bytes") == near(copied)


@pytest.mark.parametrize("step", ["drop", "add_interpreter"])
def test_a_trickle_amid_gigabytes_of_small_objects(profd, spawn, step):
    target = start(profd, spawn)
    target.ask(step)
    passing, trickle = target.ask("lasting")
    report = profd.report()

    assert on_line(report, target, "PASSING", "alloc_bytes") == approx(passing, rel=0.02)
    assert abs(on_line(report, target, "TRICKLE", "live_bytes") - trickle) < error(report, trickle)
    target.finish()


@pytest.mark.long
def test_short_bursts_amid_churn_are_kept_in_full(profd, spawn):
    truth = spawn("after_churn").ask("traced")
    target = spawn("after_churn")
    target.ask("fragment")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    target.ask("keep_between")
    report = profd.report()

    for mark, kept in truth.items():
        miss = abs(on_line(report, target, mark, "live_bytes") - kept)
        assert miss < min(error(report, kept), 0.15 * kept), mark
    target.finish()


def test_growth_is_sampled_closely_while_passing_blocks_are_thinned(profd, spawn):
    target = spawn("after_churn")
    profd.profd("attach", target.pid, "--heap", "--heap-interval", "16K", "--max-overhead", "0.2")
    let_agent_in(profd, target)
    target.ask("let_pass")
    size = target.ask("keep_after")
    report = profd.report()

    assert report["heap"]["interval_bytes"] >= 128 << 10
    assert on_line(report, target, "LAST", "live_bytes") == approx(size, abs=32 << 10)
    target.finish()


def test_a_lasting_storm_of_faults_is_noted_in_part_and_scaled(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid)
    touched = target.ask("storm")
    assert on_line(profd.report(), target, "STORM", "touched_bytes") == near(touched)


@pytest.mark.parametrize("env", [{}, JEMALLOC], ids=["glibc", "jemalloc"])
def test_each_native_way_in_a_library_loaded_later(profd, spawn, library, env):
    target = start(profd, spawn, "--max-overhead", "0", "--heap-interval", "1M", env=env)
    total = 0
    for way in WAYS:
        size = target.ask(f"native {library} {way}")
        total += size
        report = profd.report()
        assert on_line(report, target, "NATIVE", "live_bytes") == near(size), way
        assert on_line(report, target, "NATIVE", "alloc_bytes") == approx(total, abs=size / 2), way
        assert on_line(report, target, "NATIVE", "python_alloc_bytes") < size / 10, way
        target.ask(f"release {library} {way}")

    assert on_line(profd.report(), target, "NATIVE", "live_bytes") < 10 * MB
    assert target.ask(f"throws {library}") == 1
    assert target.ask(f"plugin {library}") == 1
    target.finish()


@ways.also_by("kernel", "brief")
def test_mappings_count_as_far_as_they_are_touched(profd, spawn):
    target = start(profd, spawn)
    touched = target.ask("mappings")

    def live(mark):
        return on_line(profd.report(), target, mark, "live_bytes")

    process.wait_until(lambda: live("USED") == near(touched), "the measure", 20, interval=0.1)
    report = profd.report()
    assert on_line(report, target, "BRIEF", "freed_bytes") == near(touched)
    assert on_line(report, target, "BRIEF", "max_live_bytes") == near(touched)
    for mark in ("RESERVED", "FILE"):
        assert on_line(report, target, mark, "alloc_bytes") < MB


def test_mappings_that_pass_too_fast_to_be_measured_count_like_their_kind(profd, spawn):
    target = start(profd, spawn)
    touched = target.ask("passing_mappings")
    assert on_line(profd.report(), target, "SHORT_LIVED", "alloc_bytes") == near(touched)


@ways.also_by("brief")
def test_short_children_are_counted_from_their_first_act_to_their_last(profd, spawn):
    target = start(profd, spawn)
    size = target.ask("short_children")
    report = profd.report()
    for mark in ("CHILD", "LAST_ACT"):
        assert on_line(report, target, mark, "alloc_bytes") == near(size), mark


@pytest.mark.parametrize("signals", ["open", "blocked"])
def test_a_thread_keeps_its_blocks_after_it_has_ended(profd, spawn, signals):
    target = start(profd, spawn)
    size = target.ask(f"in_thread {signals}")

    assert on_line(profd.report(), target, "MEDIUM", "live_bytes") == near(size)
    [row] = [r for r in profd.report("--by", "thread")["rows"] if r.get("live_bytes", 0) > 9 * MB]
    assert row["tid"] != target.pid


@ways.also_by("kernel", "brief")
def test_numpys_peak_lands_on_its_line_from_the_start_of_a_run(profd, scratch):
    script = scratch / "job.py"
    script.write_text(
        "import numpy\n"
        "kept = numpy.ones(10_000_000)\n"
        "numpy.empty(50_000_000).shape\n"
        "last = numpy.ones(1_000_000)\n"
    )
    profd.profd("run", "--heap", "--", interpreters.SYSTEM, script)
    peak = json.loads(profd.profctl("peak", "--json", "--mine").stdout)
    at_peak = {row["line"]: row["at_peak_bytes"] for row in peak["rows"][:2]}

    assert peak["rows"][0]["line"] == 3
    assert at_peak[3] == approx(400e6, rel=0.01) and at_peak[2] == approx(80e6, rel=0.01)
    assert {row["file"] for row in peak["rows"][:2]} == {str(script)}
