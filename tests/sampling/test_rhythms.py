"""A mostly idle process must not hide its short waits, small growth or bursts of work."""

from pytest import approx

from support.profiles import attach, on_line
from support.ways import also_by, only_by


@also_by("kernel")
def test_a_brief_wait_after_each_wake_up_is_seen(profd, spawn):
    target = spawn("rhythms")
    profd.profd("attach", target.pid)
    # Each is seen four times in ten, so forty rounds all missed would be one in a billion.
    for _ in range(10):
        target.ask("brief_waits 4")
        if on_line(profd.report(), target, "BRIEF", "wait_s") > 0.009:
            return
    raise AssertionError("the brief wait was never seen")


@also_by("kernel")
def test_a_small_grower_keeps_its_bytes_beside_a_large_temporary(profd, spawn):
    target = spawn("rhythms")
    profd.profd("attach", target.pid, "--max-overhead", "0")
    truth = target.ask("small_growth 10")
    assert on_line(profd.report(), target, "KEPT", "touched_bytes") == approx(truth, rel=0.35)


@only_by("timer", "kernel", "brief")
def test_an_event_loops_time_goes_to_the_handler(profd, spawn):
    target = spawn("rhythms")
    attach(profd, target.pid)
    truth = target.ask("event_loop 400")
    assert on_line(profd.report(), target, "HANDLER") == approx(truth, rel=0.2)


@also_by("kernel")
def test_a_wait_after_long_computing_has_its_own_length(profd, spawn):
    target = spawn("rhythms")
    profd.profd("attach", target.pid)
    truth = target.ask("rare_waits 2")
    assert on_line(profd.report(), target, "RARE", "wait_s") == approx(truth, rel=0.15)
