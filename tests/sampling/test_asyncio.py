"""Tasks in recordings, against the clocks of the tasks themselves."""

import json
import shutil

import pytest

from support import interpreters, paths, wait_until
from support.profiles import attach, on_line
from support.ways import also_by


def near(seconds, rel=0.25):
    return pytest.approx(seconds, rel=rel)


def by(profd, grouping, column, *flags):
    rows = profd.report("--by", grouping, "--sort", column, *flags)["rows"]
    return {row.get(grouping): row.get(column, 0) for row in rows}


@also_by("kernel", "brief")
def test_awaits_tasks_and_blocking_lines_are_told_apart(profd, spawn, python):
    check_mixed(profd, spawn("event_loop", python=python))


def test_uvloop_on_a_stripped_interpreter_is_no_different(profd, spawn):
    check_mixed(profd, spawn("event_loop", "uvloop"))


def check_mixed(profd, target):
    attach(profd, target.pid)
    spent = target.ask("mixed")
    report = profd.report("--sort", "await_s")
    for mark in ("SLEEPS", "LISTENS"):
        assert on_line(report, target, mark, "await_s") == near(spent[mark]), mark
    cpu = by(profd, "task", "cpu_s")
    assert cpu["anonymous"] == near(spent["anonymous"], 0.4)
    assert cpu["named"] == near(spent["named"], 0.4)
    assert by(profd, "task", "await_s")["outer"] == near(spent["SLEEPS"])
    report = profd.report("--sort", "loop_block_s")
    for mark in ("BLOCKS", "SPINS"):
        assert on_line(report, target, mark, "loop_block_s") == near(sum(spent[mark])), mark
        rows = [row for row in report["rows"] if row["line"] == target.line(mark)]
        assert max(row.get("longest_block_s", 0) for row in rows) == near(max(spent[mark])), mark
    # A loaded machine may hold any callback up now and then, but not every one.
    blocking = by(profd, "task", "loop_block_s")
    assert blocking.get("anonymous", 0) + blocking.get("named", 0) < spent["polite wall"] * 0.75


def test_a_process_without_a_loop_has_none_of_these_columns(profd, spawn):
    target = spawn("event_loop")
    attach(profd, target.pid)
    wait_until(lambda: profd.report("--mode", "wall")["rows"], "a sample")
    assert not {"await_s", "loop_block_s"} & set(profd.report()["totals"])


@interpreters.only("3.8", "3.14t")
def test_awaits_go_to_the_thread_of_their_loop(profd, spawn, python):
    target = spawn("event_loop", python=python)
    attach(profd, target.pid)
    spent = target.ask("beside")
    awaits = by(profd, "task", "await_s", "--thread", "second")
    assert awaits["outer"] == near(spent["SLEEPS"]) and "play" not in awaits


@interpreters.only("3.12", "3.15")
@also_by("kernel")
def test_an_eager_task_is_not_taken_for_the_one_that_starts_it(profd, spawn, python):
    target = spawn("event_loop", python=python)
    attach(profd, target.pid)
    spent = target.ask("eager")
    assert by(profd, "task", "cpu_s")["hasty"] == near(spent["hasty"], 0.4)


@interpreters.only("3.8", "3.14t")
@also_by("kernel")
def test_a_tasks_span_continues_across_its_awaits(profd, spawn, python):
    target = spawn("event_loop", python=python)
    attach(profd, target.pid, "--timeline")
    spent = target.ask("traced")
    trace = profd.profctl("export", "-f", "chrometrace", "-o", "-").stdout
    events = json.loads(trace)["traceEvents"]
    (track,) = [e["tid"] for e in events if e["ph"] == "M" and e["args"].get("name") == "story"]
    spans = [e for e in events if e["ph"] == "X" and e["tid"] == track]
    story, inner = ([e["dur"] / 1e6 for e in spans if e["name"] == n] for n in ("story", "inner"))
    assert story == [near(spent["story"])]
    assert len(inner) == 2 and sum(inner) == near(spent["SLEEPS"])


def test_a_forked_worker_neither_awaits_nor_blocks_for_its_parent(profd, spawn):
    target = spawn("event_loop")
    attach(profd, target.pid)
    target.ask("pooled")
    rows = profd.report("--by", "process", "--mode", "wall")["rows"]
    (worker,) = [row for row in rows if row["pid"] != target.pid]
    assert worker["wait_s"] > 0.3 and not worker.get("await_s") and not worker.get("loop_block_s")


@pytest.mark.long
@interpreters.only("3.11", "3.14")
def test_ten_thousand_tasks_are_estimated_under_a_few_names(profd, spawn, python):
    target = spawn("event_loop", python=python)
    profd.profd("attach", target.pid, "--max-overhead", "20")
    spent = target.ask("crowd")
    report = profd.report("--sort", "await_s")
    for mark in ("SLEEPS", "LISTENS"):
        assert on_line(report, target, mark, "await_s") == near(spent[mark]), mark
    assert len(by(profd, "task", "await_s")) < 80


@interpreters.only("3.8", "3.14t")
@also_by("kernel")
def test_a_task_belongs_to_the_windows_that_it_was_started_in(profd, spawn, scratch, python):
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    env = {"PYTHONPATH": str(scratch), "PROFD_SOCKET": str(profd.socket)}
    target = spawn("event_loop", python=python, env=env)
    attach(profd, target.pid)
    spent = target.ask("windowed")
    for window in ("request", "step"):
        cpu = by(profd, "function", "cpu_total_s", "--window", window)
        assert cpu["inside"] == near(spent["inside"]) and "outside" not in cpu
        awaits = by(profd, "task", "await_s", "--window", window)
        assert awaits["child"] > spent["SLEEPS"] * 0.6 and "bystander" not in awaits
