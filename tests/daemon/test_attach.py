"""attach, detach, pause and resume, as a user types them."""

import json
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from daemon.helpers import (
    ALICE,
    await_pids,
    await_samples,
    call,
    daemon_pid,
    fetch,
    live,
    only,
    pids,
    refusal,
    roles,
)
from support import interpreters, process, wait_until


def test_attach_starts_a_daemon_and_returns_once_sampling_runs(profd, worker):
    target = worker(name="shop")
    said = profd.profd("attach", target.pid).stderr
    assert f"started the daemon; its log is {profd.state}/profd.log" in said
    assert "profctl top shop" in said
    assert profd.reads(target.pid) and len(roles(profd, "tracer")) == 1
    recording = only(profd)
    assert (recording["name"], recording["state"]) == ("shop", "recording")
    assert (recording["pid"], recording["rate_hz"]) == (target.pid, 99)
    assert recording["command"] == f"{interpreters.SYSTEM} {target.script}"
    assert "started" not in profd.profd("attach", "-p", target.pid).stderr


def test_commands_at_once_start_one_daemon(profd, worker):
    targets = [worker() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        said = list(pool.map(lambda each: profd.profd("attach", each.pid).stderr, targets))
    assert sum("started the daemon" in text for text in said) == 1
    assert set(live(profd)) == {"program", "program-2", "program-3", "program-4"}


def test_children_inherit_nothing_from_the_shell(profd, worker):
    def clutter():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    with open(profd.root / "secret", "w") as secret:
        options = {"pass_fds": [secret.fileno()], "preexec_fn": clutter}
        profd.profd("attach", worker().pid, env={"SECRET": "1", "PROFD_DEBUG": "0"}, **options)
    everyone = profd.processes()
    # The supervisor, a tracer and a reader, and the templates of those two.
    assert len(everyone) == 5
    for pid in everyone:
        with open(f"/proc/{pid}/environ") as environment:
            names = {entry.partition("=")[0] for entry in environment.read().split("\0")}
        assert "SECRET" not in names and {"PROFD_DEBUG", "UBSAN_OPTIONS"} <= names
        links = [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")]
        assert secret.name not in links
        assert os.getpgid(pid) == pid
        assert not int(process.status(pid)["SigIgn"], 16) >> (signal.SIGUSR1 - 1) & 1
        assert not int(process.status(pid)["SigBlk"], 16) >> (signal.SIGUSR2 - 1) & 1


def test_attaching_again_applies_the_new_flags_and_keeps_the_others(profd, family):
    target = family()
    profd.profd("attach", target.pid, "--label", "env=prod", "--max-overhead", "5")
    profd.profd("attach", target.child, "-r", "250", "--label", "team=a", "--name", "web")
    recording = only(profd)
    assert (recording["name"], recording["rate_hz"]) == ("web", 250)
    assert recording["labels"] == {"env": "prod", "team": "a"}
    assert recording["max_overhead_percent"] == 5
    wait_until(lambda: only(profd).get("current_rate_hz") == 250, "the tracer's new rate")
    profd.profd("attach", "web", "--nonblocking")
    assert not process.tracers(target.pid) | process.tracers(target.child)
    assert (only(profd)["trigger"], only(profd)["restarts"]) == ("kernel", 0)
    await_samples(profd)


def test_a_parent_and_its_child_named_together_are_one_recording(profd, family):
    target = family()
    profd.profd("attach", target.pid, target.child)
    assert pids(only(profd)) == {target.pid, target.child}


def test_no_process_is_in_two_recordings(profd, family):
    target = family()
    profd.profd("attach", target.child, "--name", "kid")
    assert "recorded already, in kid" in refusal(profd, "attach", target.pid)
    profd.profd("attach", target.pid, "--no-children", "--name", "parent")
    assert {name: pids(each) for name, each in live(profd).items()} == {
        "kid": {target.child},
        "parent": {target.pid},
    }


def test_the_choice_of_trigger_and_the_right_to_hold_outlast_the_daemon(profd, worker):
    profd.profd("attach", worker().pid, "--trigger", "ptrace")
    profd.profd("stop")
    profd.serve()
    profd.profd("detach", "--all")
    profd.profd("stop")
    with closing(sqlite3.connect(profd.state / "profd.db")) as store:
        [(text,)] = store.execute("SELECT details FROM recordings")
    details = json.loads(text)
    assert (details["options"]["trigger"], details["may_hold"]) == ("ptrace", True)


def test_the_trigger_comes_from_the_flag_or_the_configuration(profd, worker):
    profd.config.write_text("trigger = timer\n")
    profd.profd("attach", worker(name="a").pid)
    profd.profd("attach", worker(name="b").pid, "--trigger", "auto")
    assert [each["trigger"] for each in profd.recordings()] == ["timer", "cpu-clock"]


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["-u", "-X", "dev", "-Wignore", "tool.py", "x.py"], "tool"),
        (["-um", "pkg.main"], "pkg.main"),
        (["-c", "pass"], "python3"),
        (["pkg/"], "pkg"),
        (["2024.py"], "2024-py"),
        (["my \x1b[2J job.py"], "my-2J-job"),
    ],
)
def test_default_names(profd, words, name):
    profd.profd("run", "--", interpreters.SYSTEM, *words, check=False)
    assert only(profd)["name"] == name


def test_a_name_that_is_taken_is_refused_until_its_recording_ends(profd, worker):
    first, second = worker(), worker()
    profd.profd("attach", first.pid, "--name", "web")
    assert "named web already" in refusal(profd, "attach", second.pid, "--name", "web")
    profd.profd("detach", "web")
    profd.profd("attach", second.pid, "--name", "web")
    assert call(profd, "Fetch", target="web")["recording"]["pid"] == second.pid


def test_detach_returns_with_the_process_free_and_the_samples_stored(profd, spawn):
    target = spawn("busy")
    profd.profd("attach", target.pid)
    target.burn(0.2)
    profd.profd("detach", target.pid)
    assert not profd.grip(target.pid)
    assert not roles(profd, "tracer") + roles(profd, "reader")
    recording = only(profd)
    assert recording["state"] == "ended" and recording["samples"]["taken"] > 0
    assert sum(map(len, fetch(profd).values())) == recording["stored_bytes"]
    target.finish()


def test_detach_all(profd, worker):
    profd.profd("attach", worker().pid, worker().pid)
    profd.profd("detach", "--all")
    assert [each["state"] for each in profd.recordings()] == ["ended", "ended"]


def test_a_duration_ends_the_recording(profd, worker):
    target = worker()
    profd.profd("attach", target.pid, "-d", "700ms")
    wait_until(lambda: not live(profd) and not roles(profd, "tracer"), "the end")
    assert only(profd)["end_ns"] - only(profd)["start_ns"] >= 700e6
    assert not profd.grip(target.pid)


def test_a_duration_begins_when_sampling_does(profd, worker):
    profd.profd("attach", worker().pid, "-d", "20ms")
    wait_until(lambda: not live(profd), "the end")
    assert profd.report()["duration_s"] >= 0.015


def test_a_pid_that_has_exited_still_finds_its_data(profd, program):
    source = """
ready(); input()
for _ in range(40):
    child = os.fork()
    if not child:
        input(); os._exit(0)
    print(child, flush=True); os.waitpid(child, 0)
"""
    target = program(source)
    profd.profd("attach", target.pid)
    children = []
    for _ in range(40):
        children.append(target.ask())
        wait_until(lambda: children[-1] in pids(only(profd)), "the child")
    target.finish()
    wait_until(lambda: not live(profd), "the end")
    assert children[0] not in {each["pid"] for each in only(profd)["processes"]}
    assert fetch(profd, target=str(children[0])) == fetch(profd, target=str(target.pid)) != {}


def test_pause_frees_the_processes_and_resume_takes_them_again(profd, family):
    target = family(name="web")
    profd.profd("attach", target.pid)
    await_pids(profd, "web", {target.pid, target.child})
    profd.profd("pause", "web")
    assert not profd.grip(target.pid, target.child)
    assert only(profd)["state"] == "paused"
    profd.profd("resume", target.child)
    assert profd.reads(target.pid)
    wait_until(lambda: profd.reads(target.child), "the child")
    recording = only(profd)
    assert (recording["state"], recording["restarts"]) == ("recording", 0)
    assert [gap["reason"] for gap in recording["gaps"] if "end_ns" in gap] == ["paused"]
    await_samples(profd)


def test_a_paused_recording_ends_with_its_process(profd, worker):
    target = worker()
    profd.profd("attach", target.pid)
    profd.profd("pause", target.pid)
    target.kill()
    wait_until(lambda: not live(profd), "the end")
    assert "has ended" in refusal(profd, "resume", target.pid)


def test_what_cannot_be_recorded_is_refused_and_leaves_nothing(profd, program):
    source = """
import subprocess, threading
thread = threading.Thread(target=spin); thread.start()
zombie, other = subprocess.Popen("true"), subprocess.Popen(["sleep", "100"])
ready(); print([thread.native_id, zombie.pid, other.pid], flush=True)
"""
    target = program(source)
    thread, zombie, other = target.ask()
    wait_until(lambda: process.state(zombie) == "Z", "the zombie")
    profd.serve()
    for pid, words in [
        (2**22 + 1, "there is no process"),
        (thread, f"profd attach {target.pid}"),
        (zombie, "zombie"),
        (other, "not CPython"),
        (daemon_pid(profd), "not CPython"),
        ("nameless", 'no recording named "nameless"'),
    ]:
        said = refusal(profd, "attach", pid)
        assert words in said and "nothing was touched" in said
    assert not profd.grip(other, target.pid)
    assert profd.recordings() == [] and not roles(profd, "tracer")


def test_a_mistyped_pid_starts_no_daemon(profd):
    assert "there is no process" in refusal(profd, "attach", 2**22 + 1)
    assert not profd.state.exists()


def test_one_bad_target_does_not_stop_the_others(profd, worker):
    target = worker()
    refusal(profd, "attach", 2**22 + 1, target.pid)
    assert only(profd)["pid"] == target.pid


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("attach", "needs a pid"),
        ("attach web --rtae 5", "unknown flag --rtae; did you mean --rate?"),
        ("attach web -x", "unknown flag -x"),
        ("attach web -r", "--rate needs a value"),
        ("attach web -r 0", "from 1 to 10000"),
        ("attach web -d soon", "such as 30s"),
        ("attach web --max-overhead 200", "to 100 percent"),
        ("attach web --label prod", "such as env=prod"),
        ("attach web --name 123", "taken for a pid"),
        ("attach web --trigger perf", "not auto, kernel, ptrace or timer"),
        ("attach -p web", "not a pid"),
        ("attach web --heap-interval lots", "is not a size"),
        ("run --heap-interval 12 true", "must be from 1K to 1G"),
        ("run", "run needs a command"),
        ("detach web -r 5", "detach does not take --rate"),
        ("detach web --all", "either --all or targets"),
        ("stop now", 'does not take "now"'),
        ("top", "Try: profctl top"),
        ("atach", 'no command "atach"'),
    ],
)
def test_a_wrong_command_line(profd, words, message):
    assert message in refusal(profd, *words.split(), status=2)
    assert not profd.state.exists()


def test_each_program_points_to_every_command_of_the_other(profd):
    def commands(program):
        listed = program("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
        return {line.split()[0] for line in listed.splitlines()}

    recording, showing = commands(profd.profd), commands(profd.profctl)
    assert "attach" in recording and "memory" in showing
    for command in showing - recording:
        assert f"Try: profctl {command}" in refusal(profd, command, status=2)
    for command in recording - showing:
        assert f"profd {command}" in profd.profctl(command, check=False).stderr


def test_help_and_version(profd):
    overview = profd.profd("--help").stdout
    for command in ["attach", "run", "detach", "pause", "resume", "serve", "stop", "doctor"]:
        assert f"\n  {command} " in overview
        assert f"Usage: profd {command}" in profd.profd(command, "--help").stdout
    assert profd.profd("--version").stdout.startswith("profd 0.")


def test_doctor_probes_a_process_without_attaching(profd, worker):
    target = worker()
    said = profd.profd("doctor", target.pid).stdout
    assert f"{target.pid} is CPython 3." in said and "FAIL" not in said
    assert not profd.answers() and not profd.state.exists()
    profd.config.write_text("\nrate = 5\n")
    done = profd.profd("doctor", target.pid, check=False, user=ALICE)
    failed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == 1 and {"socket", "store", "config", "process"} <= set(failed)
    assert f"{profd.config}:2" in done.stdout
