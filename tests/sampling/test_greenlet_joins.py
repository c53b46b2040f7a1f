"""Async SQLAlchemy: a greenlet's stack goes on with that of the task that waits for it."""

import json

import pytest

from support import wait_until
from support.profiles import attach, stacks
from support.ways import also_by


def near(amount):
    return pytest.approx(amount, rel=0.25)


def below(weights, target, mark):
    """The stacks that pass through the marked line."""
    place = (target.script.name, target.line(mark))
    return {
        stack: weight
        for stack, weight in weights.items()
        if any((frame.file.rpartition("/")[2], frame.line) == place for frame in stack)
    }


def attach_and_join(profd, target, *flags):
    """The first samples in a greenlet are what makes profd look for greenlets."""
    attach(profd, target.pid, *flags)
    target.ask("work")
    assert below(below(stacks(profd), target, "INSIDE"), target, "HEAVY")


def check_cpu(profd, target, *flags):
    attach_and_join(profd, target, *flags)
    before = stacks(profd, "--column", "samples")
    spent = target.ask("work")
    inside = below(stacks(profd, "--column", "samples") - before, target, "INSIDE")
    by_caller = {name: sum(below(inside, target, name.upper()).values()) for name in spent}
    assert sum(by_caller.values()) == sum(inside.values())
    assert by_caller["heavy"] / by_caller["light"] == near(spent["heavy"] / spent["light"])
    rows = profd.report("--by", "task")["rows"]
    task = next(row for row in rows if row.get("task") == "repeat")
    assert task["cpu_s"] > 1.5 * sum(spent.values())
    assert task["loop_block_s"] > 0.5 * spent["heavy"]


@also_by("kernel", "unstopped")
def test_time_in_the_greenlet_goes_to_the_line_and_task_that_wait(profd, spawn, newest_frameworks):
    check_cpu(profd, spawn("async_orm", python=newest_frameworks))


def test_so_it_does_with_greenlet_2_in_a_thread_and_with_native_frames(profd, spawn):
    check_cpu(profd, spawn("async_orm", "thread"), "--native")
    samples = profd.report()["samples"]
    assert samples["failed_unwinds"] < 0.1 * samples["taken"]


def test_the_heap_agent_joins_in_the_middle_of_switches_without_harm(profd, spawn, frameworks):
    target = spawn("async_orm", python=frameworks)
    attach_and_join(profd, target, "--heap", "--heap-interval", "1K")
    assert target.ask("switch") == {"sum": 100 * 102}
    weights = stacks(profd, "--column", "alloc_bytes")
    functions = [[frame.function for frame in stack] for stack in weights]
    assert any("query_twice" in names and "switch" in names for names in functions)
    assert all(names.count("main") <= 1 for names in functions)
    target.finish()


def test_awaits_the_heap_and_snapshots_have_both_stacks(profd, spawn, frameworks):
    target = spawn("async_orm", python=frameworks)
    attach_and_join(profd, target, "--heap")
    spent = target.ask("wait")
    mine = profd.report("--mine", "--sort", "await_s")["rows"]
    query = next(row for row in mine if row["line"] == target.line("QUERIES"))
    assert query["await_s"] == near(spent["wait"])

    kept = target.ask("keep")["bytes"]
    live = stacks(profd, "--column", "live_bytes")
    assert sum(below(live, target, "KEEPS").values()) == near(kept)

    def lines(command, member):
        process = json.loads(profd.profctl(command, target.pid, "--json").stdout)["processes"][0]
        return [
            [frame["line"] for frame in each["frames"] if frame["file"] == str(target.script)]
            for each in process[member]
        ]

    assert target.ask("block") == "spinning"
    expected = [target.line("BLOCKS"), target.line("FOR_EVER")]
    wait_until(lambda: expected in [each[-2:] for each in lines("tasks", "tasks")], "both stacks")
    assert expected[::-1] in [each[:2] for each in lines("dump", "threads")]
