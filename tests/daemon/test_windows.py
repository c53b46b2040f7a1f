"""Marks and windows, from profctl and from the Python module, against the programs' own clocks."""

import json
import os
import pstats
import re
import shutil
import signal
import socket

import pytest

from daemon.helpers import ALICE, BOB, Link, RefusedError, await_pids, call, daemon_pid, only, roles
from support import history, interpreters, paths, process, wait_until
from support.profiles import attach
from support.ways import also_by

ENDS = ["3.8", "3.14"]


@pytest.fixture
def windowed(profd, spawn, scratch):
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    env = {"PYTHONPATH": str(scratch), "PROFD_SOCKET": str(profd.socket)}
    return lambda **options: spawn("windows", env=env, **options)


def cpu_by_function(profd, *flags):
    rows = profd.report("--by", "function", *flags)["rows"]
    return {row["function"]: row.get("cpu_total_s", 0) for row in rows}


def near(seconds):
    return pytest.approx(seconds, rel=0.25)


def windows(profd, **options):
    return call(profd, "History", **options)["windows"]


@pytest.mark.parametrize("version", ENDS)
@pytest.mark.parametrize("kind", ["threads", "tasks"])
@also_by("kernel", "brief", turns=["version"])
def test_a_window_covers_only_its_thread_or_task(profd, windowed, version, kind):
    target = windowed(python=interpreters.require(version))
    attach(profd, target.pid)
    spent = target.ask(kind)
    for name, other in [("left", "right"), ("right", "left")]:
        inside = cpu_by_function(profd, "--window", name)
        assert inside[name] == near(spent[name])
        assert other not in inside and "hidden" not in inside
    everything = cpu_by_function(profd)
    assert everything["[skipped]"] == near(spent["hidden"])
    assert everything.get("hidden", 0) < spent["hidden"] / 4


def test_the_module_asks_nothing_that_an_older_daemon_refuses(profd, windowed):
    always_known = {"self", "name", "handle", "thread", "frame_start", "frame_end", "skip"}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(profd.socket))
        listener.listen()
        listener.settimeout(process.PATIENCE_S)
        target = windowed()
        target.ask("enter outer")
        target.ask("enter inner")
        with listener.accept()[0] as link:
            outer, inner = map(json.loads, link.recv(65536).split(b"\0")[:-1])
    assert {*outer["parameters"], *inner["parameters"]} <= always_known
    assert inner["optional"]["outer"] == outer["parameters"]["handle"]


def test_optional_parameters_count_if_the_daemon_knows_them(profd, worker):
    profd.profd("attach", worker().pid)
    frame = {"method": "io.profd.Mark", "optional": {"name": "known", "from_next_year": 1}}
    with Link(profd) as link:
        link.socket.sendall(json.dumps(frame).encode() + b"\0")
        assert link.reply()["mark"]["name"] == "known"


def test_windows_nest_and_give_one_openings_file(profd, windowed):
    target = windowed()
    attach(profd, target.pid)
    odd = "../a b/$(touch run)"
    profd.profctl("window", "start", target.pid, "outer")
    profd.profctl("window", "start", odd)
    first = target.ask("burn left")
    profd.profctl("window", "stop", odd)
    profd.profctl("window", "start", odd)
    second = target.ask("burn right")
    flags = ["--location", "out", "--copy-command", "cp -t .", "--log"]
    assert "right" in profd.profctl("window", "stop", odd, *flags).stdout
    (path,) = (profd.cwd / "out/profile").iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d(_\d\d){3}-\.\._a b_\$\(touch run\)", path.name)
    assert {each.name for each in profd.cwd.iterdir()} == {"out", path.name}
    totals = {key[2]: value[3] for key, value in pstats.Stats(str(path)).stats.items()}
    assert totals["right"] == near(second) and "left" not in totals
    for name in ("outer", odd):
        inside = cpu_by_function(profd, "--window", name)
        assert (inside["left"], inside["right"]) == (near(first), near(second))
    lengths = [w["end_ns"] - w["start_ns"] for w in windows(profd) if w["name"] == odd]
    report = profd.report("--window", odd)
    assert report["duration_s"] == pytest.approx(sum(lengths) / 1e9, abs=0.002)
    profd.profctl("export", "-o", "all.profd")
    assert profd.report("all.profd", "--window", odd)["totals"] == report["totals"]
    assert "opened 2 times" in profd.profctl("history").stdout


@pytest.mark.parametrize(
    ("command", "status"),
    [(["true"], 0), (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill $$"], -15), (["./no"], 127)],
)
def test_a_window_around_a_command_exits_as_it_does(profd, worker, command, status):
    profd.profd("attach", worker().pid)
    assert profd.profctl("window", "w", "--", *command, check=False).returncode == status
    assert ["end_ns" in window for window in windows(profd)] == [True]


def test_mistakes_change_nothing(profd, worker):
    profd.profd("attach", worker().pid)
    profd.profctl("window", "start", "w")
    for words, said in [
        (["window", "start", "w"], "open already"),
        (["window", "stop", "other"], "is not open"),
        (["window", "stop", "w", "--location", "/dev/null/x"], "cannot be written"),
        (["window", "stop", "w", "--copy-command", "true"], "add --location"),
        (["window", "nobody", "w", "--", "touch", "ran"], "was not run"),
        (["mark", "a\nb"], "control characters"),
        (["mark", "x" * 128], "at most 127 bytes"),
        (["report", "--window", "other"], 'no window "other"'),
    ]:
        done = profd.profctl(*words, check=False)
        assert done.returncode in (1, 2) and said in done.stderr
    reply = call(profd, "History")
    assert not reply["marks"] and ["end_ns" in each for each in reply["windows"]] == [False]
    assert not list(profd.cwd.iterdir())


def test_a_mark_lies_between_two_chunks(profd, worker):
    profd.profd("attach", worker().pid)
    profd.profctl("mark", "deploy")
    (mark,) = call(profd, "History")["marks"]
    profd.profd("detach", "--all")
    edges = history.sql(profd, "SELECT start_ns, end_ns FROM chunks")
    assert mark["name"] == "deploy" and mark["time_ns"] in {end for _, end in edges}
    assert not [edge for edge in edges if edge[0] < mark["time_ns"] < edge[1]]


def test_who_may_mark(profd, worker):
    profd.profd("attach", worker(user=ALICE, name="web").pid)
    for method in ("Mark", "OpenWindow"):
        for selector in ({"target": "web"}, {"self": True}):
            with pytest.raises(RefusedError, match="NotFound"):
                call(profd, method, BOB, name="no", **selector)
    profd.profctl("mark", "web", "hers", user=ALICE)
    profd.profctl("window", "start", "web", "roots")
    with pytest.raises(RefusedError, match="Denied"):
        call(profd, "CloseWindow", ALICE, name="roots")
    with pytest.raises(RefusedError, match="need self"):
        call(profd, "OpenWindow", ALICE, skip=True)
    assert [mark["name"] for mark in call(profd, "History")["marks"]] == ["hers"]


def test_marks_are_limited(profd, worker):
    profd.profd("attach", worker().pid)
    with Link(profd) as link:
        for _ in range(1000):
            link.call("Mark", name="often", time_ns=1)
        with pytest.raises(RefusedError, match="LimitPassed"):
            link.call("Mark", name="often")


@also_by("kernel")
def test_a_process_in_a_pid_namespace_windows_itself(profd, windowed):
    outer = windowed(wrapper=["unshare", "--pid", "--fork", "--kill-child"])
    with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as children:
        attach(profd, int(children.read()))
    spent = outer.ask("threads")
    inside = cpu_by_function(profd, "--window", "left")
    assert inside["left"] == near(spent["left"]) and "right" not in inside


@pytest.mark.parametrize("restarted", ["tracer", "daemon"])
def test_open_windows_outlive_a_restart(profd, windowed, restarted):
    target = windowed()
    attach(profd, target.pid)
    profd.profctl("window", "start", "long")
    target.ask("enter own")
    wait_until(lambda: len(windows(profd)) == 2, "the program's window")
    if restarted == "tracer":
        process.kill(*roles(profd, "tracer"))
        wait_until(lambda: only(profd)["restarts"], "the restart")
    else:
        history.stop(profd)
        profd.serve()
    profd.profd("resume", target.pid)
    wait_until(lambda: target.ask("mark") and call(profd, "History")["marks"], "the program")
    spent = target.ask("burn left")
    for name in ("long", "own"):
        assert cpu_by_function(profd, "--window", name)["left"] == near(spent)


def test_a_child_has_its_own_windows_which_close_with_it(profd, windowed):
    target = windowed(user=ALICE)
    attach(profd, target.pid)
    target.ask("enter parent")
    spent = target.ask("fork")
    wanted = {"parent": False, "child": True}
    wait_until(lambda: {w["name"]: "end_ns" in w for w in windows(profd)} == wanted, "the close")
    assert cpu_by_function(profd, "--window", "child")["right"] == near(spent)
    assert "right" not in cpu_by_function(profd, "--window", "parent")


def test_decorators_act_at_each_call_and_not_before(profd, windowed):
    target = windowed()
    attach(profd, target.pid)
    assert target.ask("decorated") == [1, 2, "documented"]
    wait_until(lambda: len(call(profd, "History")["marks"]) >= 3, "the marks")
    (recording,) = json.loads(profd.profctl("history", "--json").stdout)["recordings"]
    assert [mark["name"] for mark in recording["marks"]] == ["called", "called", "a?b c"]


@pytest.mark.parametrize("daemon", ["absent", "uninterested", "frozen"])
def test_the_module_never_waits(profd, windowed, daemon):
    target = windowed()
    if daemon == "uninterested":
        profd.serve()
    if daemon != "frozen":
        assert target.ask("flood") == 5000
        return
    attach(profd, target.pid)
    os.kill(daemon_pid(profd), signal.SIGSTOP)
    try:
        assert target.ask("flood") == 5000
    finally:
        os.kill(daemon_pid(profd), signal.SIGCONT)
    wait_until(lambda: (all_ := windows(profd)) and all("end_ns" in w for w in all_), "the close")


def test_the_module_leaves_a_reused_descriptor_alone(profd, windowed):
    target = windowed()
    attach(profd, target.pid)
    assert target.ask("reuse") == "untouched"


def test_a_programs_marks_are_hidden_from_other_users(own_slice, profd, worker, windowed):
    hers, his = windowed(user=ALICE), worker(user=BOB)
    for target in (hers, his):
        (own_slice / "cgroup.procs").write_text(str(target.pid))
    profd.profd("attach", "--cgroup", f"/{own_slice.name}", "--name", "both")
    await_pids(profd, "both", {hers.pid, his.pid})
    wait_until(lambda: hers.ask("mark") and call(profd, "History", ALICE)["marks"], "her mark")
    profd.profctl("mark", "deploy")
    assert [mark["name"] for mark in call(profd, "History", BOB)["marks"]] == ["deploy"]
    assert {mark["name"] for mark in call(profd, "History")["marks"]} == {"mark", "deploy"}


def test_a_programs_windows_push_out_no_others(profd, program):
    source = """
import json, socket
ready(); input()
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
def frame(method, **parameters):
    call = {"method": "io.profd." + method, "parameters": {"self": True, "handle": 1, **parameters}}
    return json.dumps({**call, "oneway": True}).encode() + b"\\0"
link.sendall((frame("OpenWindow", name="often") + frame("CloseWindow")) * 10050)
link.sendall(b'{"method": "io.profd.List"}\\0')
link.recv(1)
print("true", flush=True); input()
"""
    target = program(source, str(profd.socket))
    profd.profd("attach", target.pid)
    profd.profctl("window", "deploy", "--", "true")
    assert target.ask("go")
    with Link(profd) as link:
        reply = link.call("History")
    assert [each["name"] for each in reply["windows"]] == ["deploy"] + ["often"] * 10000
    assert reply["windows_since_ns"] > reply["windows"][0]["end_ns"]


@pytest.mark.parametrize(
    "source",
    [
        "open(__file__, 'wb').write(b'\\xff')\nprofd.mark()",
        "class Last:\n    def __del__(self): profd.mark()\nlast = Last()",
    ],
    ids=["source replaced", "at exit"],
)
def test_a_mark_does_not_raise_when_the_source_cannot_be_read(profd, scratch, python, source):
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    (scratch / "marks.py").write_text(f"import profd\n{source}\n")
    assert profd.run([python, scratch / "marks.py"]).stderr == ""
