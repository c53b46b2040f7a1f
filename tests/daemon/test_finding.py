"""All commands find the same processes: those behind a launcher, and those with no main thread."""

import json

import pytest

from daemon.helpers import await_pids, await_samples, only, refusal, unique
from support import process, wait_until

LAUNCHER = ["sh", "-c", '"$@"; "$@"; true', "sh"]
NO_MAIN_THREAD = """
import ctypes, platform, threading
threading.Thread(target=spin).start(); ready()
ctypes.CDLL(None).syscall({"x86_64": 60, "aarch64": 93}[platform.machine()], 0)
"""


def answer(profd, *words):
    return json.loads(profd.profctl(*words, "--json").stdout)


@pytest.fixture
def launcher(program):
    """A shell that runs a Python twice in turn. The first one's pid is `.child`."""
    shell = program("ready(); print(os.getpid(), flush=True); spin()", wrapper=LAUNCHER)
    shell.child = int(shell.readline())
    return shell


def test_attach_follows_what_a_launcher_starts(profd, launcher):
    profd.profd("attach", launcher.pid, "--name", "job")
    await_pids(profd, "job", {launcher.child})
    process.kill(launcher.child)
    launcher.expect("ready")
    await_pids(profd, "job", {int(launcher.readline())})
    await_samples(profd)
    assert only(profd)["notes"] == []
    assert profd.report(launcher.pid)["samples"]["taken"]
    profd.profd("detach", launcher.pid)


def test_a_launcher_stands_for_its_python_in_every_other_command(profd, launcher):
    for command in "dump", "tasks":
        found = answer(profd, command, launcher.pid)["processes"]
        assert [each["pid"] for each in found] == [launcher.child]
    rows = answer(profd, "census", launcher.pid)["rows"]
    assert {each["pid"] for each in rows} == {launcher.child}
    assert f"{launcher.child} is CPython" in profd.profd("doctor", launcher.pid).stdout
    flags = ["--pid", launcher.pid, "-d", "0.5", "-i", "-f", "raw", "-o", "-"]
    assert "spin" in profd.profctl("record", *flags).stdout


def test_a_refusal_leaves_nothing_behind(profd, launcher, program):
    assert "is not CPython" in refusal(profd, "attach", launcher.pid, "--no-children")
    wrapper = ["sh", "-c", "echo ready; sleep 600; true", "sh"]
    idle = program("", wrapper=wrapper)
    assert "is not CPython" in refusal(profd, "attach", idle.pid)
    assert profd.recordings() == []
    wait_until(lambda: not profd.grip(launcher.pid, launcher.child, idle.pid), "the release")


def test_a_process_whose_main_thread_has_exited_is_found_like_any_other(profd, program):
    word = unique("mark")
    target = program(NO_MAIN_THREAD, word, name="headless")
    wait_until(lambda: process.state(target.pid) == "Z", "the main thread to exit")
    (listed,) = [each for each in answer(profd, "ps")["processes"] if each["pid"] == target.pid]
    assert word in listed["command"] and listed["rss_bytes"] > 0
    assert "for _ in range(12000)" in profd.profctl("dump", target.pid).stdout
    profd.profd("attach", target.pid)
    assert only(profd)["name"] == "headless" and word in only(profd)["command"]

    other = program(NO_MAIN_THREAD, word + "x")
    wait_until(lambda: process.state(other.pid) == "Z", "the main thread to exit")
    profd.profd("stop")
    profd.config.write_text(f"[rule r]\ncommand = {word}x\n")
    profd.serve()
    await_pids(profd, "r", {other.pid})
