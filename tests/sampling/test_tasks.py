"""profctl tasks, against asyncio.all_tasks() and the target's own clock."""

import json
import re
import time

import pytest

from support import interpreters, wait_until

ODD = "\x1b[31m\udc80\n"
# Python itself cannot follow these past the wrapper.
BEYOND_PYTHON = {
    "streamer": ["streamer", "stream", "wait"],
    "wrapped": ["wrapped", "old_style", "legacy", "fetch", "nap", "sleep"],
}


def snapshot(profd, target, *flags):
    answer = profd.profctl("tasks", target.pid, "--json", *flags).stdout
    (process,) = json.loads(answer)["processes"]
    assert process["complete"] and process["pauses"] == 0
    return {task["name"]: task for task in process["tasks"]}


def settled(profd, target, count, *flags):
    """The task that answers `describe` lives a moment longer than its answer."""
    return wait_until(lambda: len(tasks := snapshot(profd, target, *flags)) == count and tasks)


def chain(task):
    return [[frame["function"].rpartition(".")[2], frame["line"]] for frame in task["frames"]]


def children(tasks, name):
    names = {task["id"]: task["name"] for task in tasks.values()}
    return sorted(names[child] for child in tasks[name].get("children", []))


def test_every_task_is_found_with_its_chain_its_wait_and_its_children(profd, spawn, python):
    check_zoo(profd, spawn("task_zoo", 3, python=python), python)


def test_a_stripped_interpreter_with_asyncio_built_in_is_read_too(profd, spawn):
    check_zoo(profd, spawn("task_zoo", 3), interpreters.SYSTEM)


def check_zoo(profd, target, python):
    truth = target.ask("describe")
    settled(profd, target, len(truth["chains"]), "--watch", "0")
    before = time.monotonic()
    tasks = snapshot(profd, target, "--watch", "200ms")
    after = time.monotonic()
    tasks[ODD] = tasks.pop("\x1b[31m\\x80\n")
    assert set(tasks) == set(truth["chains"])
    for name, task in tasks.items():
        assert task["state"] == "waiting", name
        if name in BEYOND_PYTHON:
            assert [function for function, _ in chain(task)] == BEYOND_PYTHON[name]
        else:
            assert chain(task) == truth["chains"][name], name
    for name, began in truth["began"].items():
        task = tasks[name]
        assert task["exact"] == (task["awaits"] == "sleep"), name
        assert 0.1 <= task["waited_s"] <= after - began + 0.01, name
        if task["exact"]:
            assert task["waited_s"] >= before - began
            assert task["waited_s"] + task["due_in_s"] == pytest.approx(600, abs=0.01)
    awaits = {name: task["awaits"] for name, task in tasks.items()}
    expected = {"main": "gather", "waiter": "wait", "streamer": "Event.wait", "egg": "Task"}
    assert awaits.items() >= {**expected, "Task-2": "Queue.get", ODD: "Future"}.items()
    assert children(tasks, "main") == ["a", "b", "waiter"]
    assert children(tasks, "waiter") == ["left", "right"]
    assert children(tasks, "egg") == ["chicken"]
    if python.version >= (3, 11):
        assert children(tasks, "grouped") == ["member-0", "member-1"]


@interpreters.each_layout
def test_a_busy_loop_and_the_task_that_blocks_it(profd, spawn, python):
    target = spawn("task_zoo", 1, python=python)
    target.ask("tick")
    target.ask("describe")
    tasks = snapshot(profd, target, "--watch", "1s")
    assert tasks["Task-2"]["waited_s"] >= 0.8 > tasks["ticker"].get("waited_s", 0)
    assert target.ask("hog") == "holding"
    holding = ["hold", target.line("HOLDS")]
    wait_until(lambda: chain(snapshot(profd, target, "--watch", "0")["hog"])[-1] == holding)
    tasks = snapshot(profd, target, "--watch", "0")
    assert tasks["hog"]["state"] == "running" and tasks["late"]["state"] == "new"


@interpreters.only("3.11", "3.14")
def test_ten_thousand_tasks_fit_a_screen(profd, spawn, python):
    target = spawn("task_zoo", 10000, python=python)
    count = len(target.ask("describe")["chains"])
    settled(profd, target, count, "--watch", "0")
    text = profd.profctl("tasks", target.pid, "--watch", "0").stdout
    assert f"{count} tasks: {count} waiting" in text and text.count("\n") < 70
    assert re.search(r"\n10000 tasks +await Queue\.get.*\n +consume .* +await queue\.get", text)
    assert "\x1b" not in text


def test_the_tree_goes_through_gather_wait_and_task_groups(profd, spawn):
    target = spawn("task_zoo", 2)
    settled(profd, target, len(target.ask("describe")["chains"]), "--watch", "0")
    lines = profd.profctl("tasks", target.pid, "--tree", "--watch", "0").stdout.splitlines()
    headings = [re.sub(r" for .*?(  |$)", r"\1", line) for line in lines if ".py:" not in line]
    headings = [line for line in headings if "await" in line]
    main = headings.index("main  awaits gather")
    assert headings[main + 1 : main + 4] == [
        "├─ 2 tasks  await sleep  a, b",
        "└─ waiter  awaits wait",
        "   └─ 2 tasks  await sleep  left, right",
    ]
    group = headings.index("grouped  awaits Event.wait")
    assert headings[group + 1] == "└─ 2 tasks  await sleep  member-0, member-1"
    assert {"chicken  awaits egg", "egg  awaits chicken"} == {
        line.lstrip("└─ ") for line in headings[-2:]
    }


@interpreters.only("3.8", "3.14t")
def test_junk_among_the_tasks_and_a_gather_of_itself_hide_no_task(profd, spawn, python):
    target = spawn("task_zoo", 1, python=python)
    names = set(target.ask("describe")["chains"]) - {ODD}
    assert target.ask("spoil") == "spoilt"
    tasks = snapshot(profd, target, "--watch", "0")
    assert names < set(tasks) and children(tasks, "outside") == ["inside"]


def test_without_asyncio_it_says_so(profd, spawn):
    target = spawn("busy")
    assert "has not imported asyncio" in profd.profctl("tasks", target.pid).stdout
    for watch in ("soon", "2m"):
        done = profd.profctl("tasks", target.pid, "--watch", watch, check=False)
        assert done.returncode == 2 and "--watch" in done.stderr
