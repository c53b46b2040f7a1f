"""Pages first touched and resident memory, against the kernel's own count."""

import pytest
from pytest import approx

from support import wait_until
from support.profiles import attach, on_line, record
from support.ways import also_by


@also_by("kernel", "brief")
def test_growth_is_charged_to_the_line_that_touched_it(profd, spawn, python):
    target = spawn("touch", python=python)
    attach(profd, target.pid)
    grown = {}
    for mark in ("PLAIN", "OBJECTS", "HUGE", "READ"):
        grown[mark] = target.ask(mark)["grown"]
        # This ends the burst of faults, as a pause would; the next test has none between them.
        report = profd.report()

    touched = {mark: on_line(report, target, mark, "touched_bytes") for mark in grown}
    assert touched == approx(grown, rel=0.15)
    assert on_line(report, target, "RESERVE", "touched_bytes") < 4 << 20


@also_by("kernel")
def test_huge_pages_straight_after_a_storm_are_counted_and_never_misplaced(profd, spawn):
    target = spawn("touch")
    attach(profd, target.pid)
    grown = {mark: target.ask(mark)["grown"] for mark in ("PLAIN", "HUGE")}
    report = profd.report()

    assert report["totals"]["touched_bytes"] == approx(sum(grown.values()), rel=0.03)
    assert on_line(report, target, "PLAIN", "touched_bytes") == approx(grown["PLAIN"], rel=0.15)


@pytest.mark.parametrize("step, mark", [("array", "ARRAY"), ("read_huge", "READ")])
@also_by("kernel")
def test_huge_pages_count_in_full_at_the_default_rate(profd, spawn, step, mark):
    target = spawn("touch")
    target.ask("load_numpy")
    profd.profd("attach", target.pid)
    grown = target.ask(step)["grown"]
    assert on_line(profd.report(), target, mark, "touched_bytes") == approx(grown, rel=0.15)


@also_by("kernel")
def test_a_sleep_ends_a_storm_so_that_huge_pages_are_all_noted_again(profd, spawn):
    target = spawn("touch")
    profd.profd("attach", target.pid)
    target.ask("storm_and_rest")
    before = profd.report()["totals"]["touched_bytes"]
    grown = target.ask("huge")["grown"]
    assert profd.report()["totals"]["touched_bytes"] - before == approx(grown, rel=0.03)


def test_rss_and_a_maximum_that_passed_between_two_readings(profd, spawn):
    target = spawn("touch")
    attach(profd, target.pid)
    target.ask("plain")
    truth = target.ask("spike")

    def settled():
        memory = profd.report()["memory"]
        return memory if memory["rss_bytes"] == approx(truth["rss"], rel=0.05) else None

    memory = wait_until(settled, "the right RSS", 10, interval=0.2)

    assert truth["max_rss"] > 2 * truth["rss"]
    assert memory["max_rss_bytes"] == approx(truth["max_rss"], rel=0.05)


def test_the_timeline_shows_each_level_of_rss(profd, spawn):
    target = spawn("touch")
    attach(profd, target.pid)

    def timeline():
        return [point["rss_bytes"] for point in profd.report()["memory"]["timeline"]]

    for _ in range(2):
        level = approx(target.ask("plain")["rss"], rel=0.05)
        wait_until(lambda level=level: level in timeline(), "that level", 10, interval=0.2)
    assert timeline()[0] < 0.6 * timeline()[-1]


@also_by("kernel")
def test_a_line_that_only_computes_or_reserves_touches_next_to_nothing(profd, spawn):
    target = spawn("leak_vs_churn")
    report = record(profd, target, 0.5)
    touched = {
        mark: on_line(report, target, mark, "touched_bytes")
        for mark in ("ALLOC", "CHURN", "HOT", "RESERVED")
    }
    # The allocator decides which of the first two meets fresh pages.
    assert touched["ALLOC"] + touched["CHURN"] > 20 * (touched["HOT"] + touched["RESERVED"]), (
        touched
    )
