"""CPU and waiting time per line, against the target's own clocks."""

import pytest
from pytest import approx

from support.interpreters import only
from support.profiles import attach, on_line, share
from support.ways import also_by


def assert_shares_match(report, target, truth, total):
    found = {mark: share(report, target, mark) for mark in truth}
    assert found == approx({mark: spent / total for mark, spent in truth.items()}, abs=0.05)
    assert report["totals"]["cpu_s"] == approx(total, rel=0.1)


@also_by("kernel", "brief", "timer", "unstopped", on_every_python=["kernel"])
def test_each_line_is_within_five_points_of_thread_time(profd, spawn, python):
    target = spawn("shares", python=python)
    attach(profd, target.pid)
    truth = target.ask("1.2")
    report = profd.report()

    assert_shares_match(report, target, truth["lines"], truth["total"])
    assert share(report, target, "WAIT") < 0.05


def own_kind_shares(profd, target, kinds):
    attach(profd, target.pid)
    spent = {mark: target.ask(f"{mark} 0.3") for mark in kinds}
    report = profd.report()
    found = {mark: on_line(report, target, mark) for mark in kinds}
    assert all(found[mark] > spent[mark] / 2 for mark in kinds), (found, spent)
    return {mark: on_line(report, target, mark, kinds[mark]) / found[mark] for mark in kinds}


@also_by("kernel", "brief")
def test_python_native_and_system_time_are_told_apart(profd, spawn, python):
    kinds = {
        "LOOP": "python_s",
        "CALLS": "python_s",
        "COMPRESS": "native_s",
        "SORT": "native_s",
        "READ": "system_s",
    }
    shares = own_kind_shares(profd, spawn("kinds", python=python), kinds)
    assert min(shares.values()) >= 0.9, shares


@only("3.8", "3.13")
@also_by("kernel")
@pytest.mark.long
def test_short_system_calls_are_charged_to_their_own_lines(profd, spawn, python):
    target = spawn("short_calls", python=python)
    # The kernel's work for a stop goes to samples of user time, which shows at higher rates.
    attach(profd, target.pid, "-r", "500")
    truth = target.ask("6")
    report = profd.report()
    system = {mark: on_line(report, target, mark, "system_s") for mark in ("BEFORE", "AFTER")}
    # The target shares the lines that read its clock out among the marked ones.
    marked = sum(share(report, target, mark) for mark in truth)
    total = sum(truth.values())

    assert marked > 0.95
    assert_shares_match(report, target, {mark: truth[mark] * marked for mark in truth}, total)
    assert on_line(report, target, "READ", "system_s") > 0.7 * truth["READ"]
    assert max(system.values()) < 0.1 * report["totals"]["system_s"], system


@also_by("kernel")
def test_an_operator_on_arrays_is_native(profd, spawn):
    target = spawn("kinds")
    target.ask("MULTIPLY 0.001")  # imports numpy
    assert own_kind_shares(profd, target, {"MULTIPLY": "native_s"})["MULTIPLY"] >= 0.9


@pytest.mark.long
def test_a_numpy_job(profd, spawn):
    target = spawn("numpy_job", env={"OPENBLAS_NUM_THREADS": "1"})
    attach(profd, target.pid)
    truth = target.ask("1.2")
    report = profd.report("--mine")
    assert_shares_match(report, target, truth, sum(truth.values()))


@pytest.mark.long
@pytest.mark.parametrize("clock", ["monotonic_ns", "thread_time_ns"])
@also_by("kernel", "brief", "timer", turns=["clock"])
def test_work_in_step_with_the_rate_is_seen_fairly(profd, spawn, clock):
    target = spawn("lockstep")
    attach(profd, target.pid, "-r", "997")
    # With 2,000 independent samples, five points are five standard deviations.
    truth = target.ask(f"{clock} 2")
    assert_shares_match(profd.report(), target, truth, sum(truth.values()))


@also_by("kernel", "brief")
def test_waiting_time_and_utilization(profd, spawn, python):
    target = spawn("waits", python=python)
    attach(profd, target.pid)
    truth = target.ask("go")
    report = profd.report()

    for mark, (wall, cpu) in truth["lines"].items():
        wait = on_line(report, target, mark, "wait_s")
        utilization = on_line(report, target, mark, "utilization")
        of_cores = on_line(report, target, mark, "core_utilization")
        assert wait == approx(wall - cpu, abs=0.15 * wall), mark
        assert utilization == approx(cpu / wall, abs=0.15), mark
        assert of_cores == approx(utilization / truth["cores"], abs=0.01), mark


@also_by("kernel", "brief")
def test_the_default_rate_and_cap_give_the_same_total(profd, spawn):
    target = spawn("shares")
    profd.profd("attach", target.pid)
    truth = target.ask("1.5")
    assert profd.report()["totals"]["cpu_s"] == approx(truth["total"], rel=0.1)
