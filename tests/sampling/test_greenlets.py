"""gevent's greenlets as tasks, against their own clocks."""

import http.client
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import paths, process, wait_until
from support.gunicorn import Gunicorn
from support.profiles import attach, on_line, stacks
from support.ways import also_by

MODULE = paths.ROOT / "packaging"


def near(seconds, rel=0.25):
    return pytest.approx(seconds, rel=rel)


def by_task(profd, column, *flags):
    rows = profd.report("--by", "task", "--sort", column, *flags)["rows"]
    return {row.get("task"): row.get(column, 0) for row in rows}


def wait_for_looks(profd):
    wait_until(lambda: profd.report()["totals"].get("await_s"), "a look at the greenlets")


@pytest.mark.parametrize("flags", [(), ("--native",)], ids=["plain", "native"])
@also_by("kernel", turns=["flags"])
def test_the_running_greenlet_gets_the_cpu_and_the_idle_hub_none(profd, spawn, flags):
    target = spawn("greenlets")
    attach(profd, target.pid, *flags)
    spent = target.ask("go")
    report = profd.report("--mode", "wall")
    for name, seconds in spent.items():
        assert on_line(report, target, name.upper()) == pytest.approx(seconds, rel=0.2, abs=0.03)

    def in_hub(*mode):
        weights = stacks(profd, *mode).items()
        return (
            sum(ms for stack, ms in weights if any(f.function == "Hub.run" for f in stack)) / 1000
        )

    assert in_hub("--mode", "cpu") < 0.1 * sum(spent.values())
    assert in_hub("--mode", "wall") > 0.15
    # A greenlet's stack starts at its own function, and not at whoever switched to it.
    working = [stack for stack in stacks(profd) if stack[-1].function == "heavy"]
    assert working and all(frame.function != "<module>" for stack in working for frame in stack)
    assert [row["thread"] for row in profd.report("--by", "thread")["rows"]] == ["MainThread"]


def test_awaits_tasks_and_lines_that_block_the_hub_are_told_apart(profd, spawn, frameworks):
    target = spawn("gevent_zoo", python=frameworks)
    attach(profd, target.pid)
    wait_for_looks(profd)
    spent = target.ask("mixed")
    report = profd.report("--sort", "await_s")
    for mark in ("SLEEPS", "LISTENS", "JOINS"):
        assert on_line(report, target, mark, "await_s") == near(spent[mark]), mark
    # These began to wait before the recording did, and nothing but a list refers to them.
    assert on_line(report, target, "STUCK", "await_s") > 20 * spent["all"] * 0.9
    assert by_task(profd, "await_s")["listener"] == near(spent["LISTENS"])
    cpu = by_task(profd, "cpu_s")
    assert (cpu["named"], cpu["spinner"]) == (near(spent["named"]), near(spent["spinner"]))
    report = profd.report("--sort", "loop_block_s")
    for mark in ("BLOCKS", "SPINS"):
        assert on_line(report, target, mark, "loop_block_s") == near(spent[mark]), mark
    assert report["totals"]["loop_block_s"] == near(spent["BLOCKS"] + spent["SPINS"])


def test_thousands_that_start_at_once_are_all_counted(profd, spawn):
    target = spawn("gevent_zoo")
    attach(profd, target.pid)
    wait_for_looks(profd)
    spent = target.ask("crowd")
    report = profd.report("--sort", "await_s")
    assert on_line(report, target, "MANY", "await_s") == near(spent["MANY"])


def test_awaits_go_to_the_thread_of_their_hub_and_to_tracks(profd, spawn, newest_frameworks):
    target = spawn("gevent_zoo", python=newest_frameworks)
    attach(profd, target.pid, "--timeline")
    wait_for_looks(profd)
    spent = target.ask("threads")
    report = profd.report("--thread", spent["tid"], "--sort", "await_s")
    assert on_line(report, target, "SLEEPS", "await_s") == near(spent["SLEEPS"])
    assert not on_line(report, target, "STUCK", "await_s")
    assert profd.report()["totals"].get("loop_block_s", 0) < 0.5
    trace = json.loads(profd.profctl("export", "-f", "chrometrace", "-o", "-").stdout)
    assert any(event["name"].startswith("sleeper") for event in trace["traceEvents"])


def test_without_pymalloc_none_are_shown_and_samples_go_on(profd, spawn):
    target = spawn("gevent_zoo", env={"PYTHONMALLOC": "malloc"})
    attach(profd, target.pid)
    assert "no hub of gevent's was found" in profd.profctl("tasks", target.pid).stdout
    wait_until(lambda: profd.report("--mode", "wall")["rows"], "a sample")
    assert "await_s" not in profd.report()["totals"]


def test_a_window_covers_the_greenlet_that_opened_it_and_no_other(profd, spawn, frameworks):
    target = spawn("gevent_zoo", python=frameworks, env=profd.env | {"PYTHONPATH": str(MODULE)})
    attach(profd, target.pid)
    wait_for_looks(profd)
    spent = target.ask("windows")
    for name in ("a", "b"):
        totals = profd.report("--window", name)["totals"]
        assert totals["cpu_s"] == near(spent[f"{name} cpu"])
        assert totals["await_s"] == near(spent[f"{name} await"])
        assert set(by_task(profd, "cpu_s", "--window", name)) == {"in_window"}


def test_tasks_and_dump_list_the_greenlets_and_the_one_that_blocks(profd, spawn, frameworks):
    target = spawn("gevent_zoo", python=frameworks)

    def ask(command):
        return json.loads(profd.profctl(command, target.pid, "--json").stdout)["processes"][0]

    def lines(tasks, innermost):
        return Counter((task["state"], task["frames"][innermost]["line"]) for task in tasks)

    assert target.ask("block") == "spinning"
    waiting = {("waiting", target.line("STUCK")): 20, ("waiting", target.line("BLOCKED")): 1}
    running = {("running", target.line("FOR_EVER")): 1}
    wait_until(lambda: lines(ask("tasks")["tasks"], -1) == waiting | running, "the endless loop")
    assert {task["tid"] for task in ask("tasks")["tasks"]} == {target.pid}
    dump = ask("dump")
    assert lines(dump["greenlets"], 0) == waiting
    assert dump["threads"][0]["frames"][0]["line"] == target.line("FOR_EVER")
    assert "20 greenlets" in profd.profctl("dump", target.pid).stdout
    # The hub never runs again, so no sample shows it.
    attach(profd, target.pid)
    wait_until(
        lambda: on_line(profd.report(), target, "FOR_EVER", "loop_block_s"), "the blocking line"
    )


def test_a_greenlet_for_each_connection_under_gunicorn(profd, public, frameworks):
    server = Gunicorn(public / "targets", "-k", "gevent", app="gevent_app:app", python=frameworks)

    def get(path):
        link = http.client.HTTPConnection("127.0.0.1", server.port, timeout=process.PATIENCE_S)
        link.request("GET", path)
        spent = json.load(link.getresponse())
        link.close()
        return spent

    try:
        get("/spent")
        attach(profd, server.pid)
        wait_for_looks(profd)
        with ThreadPoolExecutor(8) as clients:
            list(clients.map(get, (["/nap"] + ["/doze"] * 8) * 60))
        spent = get("/spent")
        report = profd.report("--sort", "await_s")
    finally:
        server.kill()
    for view in ("nap", "doze"):
        assert on_line(report, server, view.upper(), "await_s") == near(spent[view]), view
