"""Which way of sampling is used, when that changes, and why. Accuracy is in test_cpu.py."""

import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pytest import approx

from support import process, wait_until
from support.profiles import FULL_RATE, attach, on_line, share
from support.ways import WAYS, also_by_every_way, only_by, with_and_without_bpf


def forbidding(call):
    return [sys.executable, Path(__file__).with_name("forbid.py"), call]


def is_held(profd, target):
    """For a target that sleeps, which a brief stop never traces."""
    return bool(process.tracers(target.pid) & set(profd.processes()))


@only_by(*WAYS)
def test_status_names_the_way_and_the_kernel_agrees(profd, spawn):
    def switches():
        return int(process.status(target.pid)["voluntary_ctxt_switches"])

    target = spawn("noticing")
    attach(profd, target.pid)
    before = switches()
    target.ask("work")

    assert profd.way.is_in_use(*profd.recordings())
    assert (switches() - before > 50) == (profd.way.name not in ("kernel", "timer", "unstopped"))
    wait_until(lambda: is_held(profd, target) == profd.way.starts_held, "the right tracer", 10)
    assert share(profd.report(), target, "HOT") > 0.9
    target.finish()


@also_by_every_way
def test_the_kernel_shows_a_grip_until_the_detach_and_on_no_bystander(profd, spawn):
    """Other tests take an empty grip for proof that a process is free."""
    target, bystander = spawn("life_cycle"), spawn("life_cycle")
    attach(profd, target.pid)
    assert f"/proc/{target.pid}/mem" in profd.grip(target.pid)
    assert not profd.grip(bystander.pid)
    profd.profd("detach", target.pid)
    assert not profd.grip(target.pid) and not profd.reads(target.pid)


@with_and_without_bpf
def test_a_lone_process_stays_held_through_threads_and_handled_signals(profd, spawn):
    target = spawn("noticing")
    attach(profd, target.pid)
    for step in ("work", "start_thread", "handle_a_signal", "work"):
        target.ask(step)
    wait_until(lambda: profd.report()["duration_s"] > 1.5, "a look at the process", interval=0.2)

    assert profd.way.is_in_use(*profd.recordings()) and is_held(profd, target)
    assert "not held" not in profd.profctl("status", target.pid).stdout


@only_by("held")
def test_a_quiet_process_stays_held_under_the_default_cap(profd, spawn):
    target = spawn("eintr_wait")
    profd.profd("attach", target.pid)
    wait_until(lambda: profd.recordings()[0]["stored_bytes"], "a chunk")
    wait_until(lambda: profd.report()["duration_s"] > 2.2, "a look at the cost", interval=0.5)
    assert profd.way.is_in_use(*profd.recordings()) and is_held(profd, target)


def assert_left_the_hold(profd, target, word):
    wait_until(lambda: "trigger_reason" in profd.recordings()[0], "a reason", 10)
    wait_until(lambda: not process.tracers(target.pid), "the release", 10)
    [recording] = profd.recordings()
    status = " ".join(profd.profctl("status", target.pid).stdout.split())

    assert recording["trigger"] == profd.way.later_trigger
    assert word in recording["trigger_reason"] and recording["trigger_reason"] in status
    assert (recording["restarts"], recording["gaps"]) == (0, [])


@with_and_without_bpf
@pytest.mark.parametrize(
    ("step", "word"),
    [
        ("start_child", "child"),
        ("take_terminal", "terminal"),
        ("ignore_hangup", "signal"),
        ("handle_urgent_data", ""),
    ],
)
def test_a_process_that_could_notice_is_not_held(profd, spawn, step, word):
    target = spawn("noticing")
    target.ask(step)
    attach(profd, target.pid)
    assert not process.tracers(target.pid)
    spent = target.ask("work")

    assert_left_the_hold(profd, target, word)
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.2)
    target.finish()


def stop_and_continue(target):
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: process.state(target.pid) == "T", "a stop that no tracer holds", 10)
    target.send_signal(signal.SIGCONT)


def replace_program(target):
    target.send("replace_program")
    target.expect("ready")


CHANGES = {
    "starts a child": (lambda target: target.ask("start_child"), "child"),
    "execs": (replace_program, ""),
    "is stopped": (stop_and_continue, ""),
    "is sent an ignored signal": (lambda target: target.send_signal(signal.SIGWINCH), "signal"),
    "begins to ignore hangups": (lambda target: target.ask("ignore_hangup"), "signal"),
}


@with_and_without_bpf
@pytest.mark.parametrize("change", CHANGES)
def test_the_hold_ends_with_no_gap_once_the_process_could_notice(profd, spawn, change):
    act, word = CHANGES[change]
    target = spawn("noticing")
    attach(profd, target.pid)
    spent = target.ask("work")
    assert is_held(profd, target)
    act(target)
    spent += target.ask("work")

    assert_left_the_hold(profd, target, word)
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.15)
    target.finish()


@only_by("held", "held-no-bpf", turns=["storm"])
@pytest.mark.parametrize("storm", ["signals", "threads"])
def test_the_hold_ends_when_it_costs_more_than_the_cap(profd, spawn, storm):
    def has_moved():
        target.ask(f"{storm} 0.2")
        return "trigger_reason" in profd.recordings()[0]

    target = spawn("storms")
    profd.profd("attach", target.pid)
    assert is_held(profd, target)
    wait_until(has_moved, "the move", 20)
    assert_left_the_hold(profd, target, "cap")
    target.finish()


@with_and_without_bpf
def test_a_hold_that_ends_during_a_dumps_pause_leaves_no_thread_stopped(profd, spawn):
    def is_paused():
        return any(process.state(tid) == "t" for tid in busy)

    target = spawn("idle_threads", 120, 300)
    profd.profd("attach", target.pid, "--rate", 2)
    threads = [int(path.name) for path in Path(f"/proc/{target.pid}/task").iterdir()]
    busy = wait_until(lambda: [tid for tid in threads if process.state(tid) == "R"], "work")
    with ThreadPoolExecutor() as pool:
        while not is_paused():
            dump = pool.submit(profd.profctl, "dump", target.pid)
            while not dump.done() and not is_paused():
                pass
        target.send_signal(signal.SIGWINCH)

    assert_left_the_hold(profd, target, "signal")
    target.burn(0.2)


@also_by_every_way
def test_what_a_process_spent_before_the_attach_does_not_come_back_at_an_exec(profd, spawn):
    target = spawn("noticing")
    for _ in range(3):
        target.ask("work")
    before = process.cpu_seconds(target.pid)
    attach(profd, target.pid)
    replace_program(target)
    target.ask("work")
    profd.profd("detach", target.pid)

    spent = process.cpu_seconds(target.pid) - before
    assert profd.report()["totals"]["cpu_s"] == approx(spent, abs=0.05)


@only_by("held")
def test_a_process_is_not_held_again_when_its_reason_has_passed(profd, spawn):
    target = spawn("launcher")
    attach(profd, target.pid)
    target.ask("fork")
    goal = profd.report()["duration_s"] + 1.2
    wait_until(lambda: profd.report()["duration_s"] > goal, "a look at the process", interval=0.2)
    assert_left_the_hold(profd, target, "child")


@only_by("held")
def test_nonblocking_is_kernel_capture(profd, spawn):
    target = spawn("noticing")
    attach(profd, target.pid, "--nonblocking")
    assert profd.recordings()[0]["trigger"] == "kernel" and not process.tracers(target.pid)


@only_by("timer")
def test_without_perf_events_a_process_with_a_child_is_read_without_stops(profd, spawn):
    target = spawn("noticing")
    attach(profd, target.pid)
    target.ask("start_child")
    spent = target.ask("work")

    assert profd.recordings()[0]["trigger"] == "timer" and not process.tracers(target.pid)
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.2)


@only_by("held")
def test_where_bpf_is_forbidden_kernel_is_refused_and_the_default_stops_briefly(profd, spawn):
    profd.serve(wrapper=forbidding("bpf"))
    target = spawn("noticing")
    target.ask("ignore_hangup")
    refused = profd.profd("attach", target.pid, "--trigger", "kernel", check=False)
    assert refused.returncode == 1 and "BPF" in refused.stderr, refused.stderr
    assert profd.recordings() == [] and not profd.grip(target.pid)

    profd.profd("attach", target.pid, *FULL_RATE)
    spent = target.ask("work")
    assert WAYS["brief"].is_in_use(*profd.recordings())
    assert on_line(profd.report(), target, "HOT") == approx(spent, rel=0.2)
    wait_until(lambda: not process.tracers(target.pid), "the last stop to end", 10)


@only_by("held")
def test_the_timer_takes_over_where_perf_events_are_refused(profd, spawn):
    profd.serve(wrapper=forbidding("perf_event_open"))
    target = spawn("busy")
    attach(profd, target.pid)
    target.burn(0.5)
    report = profd.report()

    assert profd.recordings()[0]["trigger"] == "timer"
    assert share(report, target, "HOT") > 0.9
    assert "touched_bytes" not in report["totals"]
    target.finish()


@pytest.mark.parametrize(
    ("call", "line"),
    [
        (None, "ok .*kernel capture"),
        ("bpf", "warn .*brief.*Fix: "),
        ("perf_event_open", "warn .*timer.*Fix: "),
    ],
)
@only_by("held")
def test_doctor_names_the_way_that_applies_and_how_to_get_the_rest(profd, call, line):
    said = profd.run([*(forbidding(call) if call else []), profd.profd_path, "doctor"]).stdout
    assert re.search(f"(?mi)^{line}", said), said
    assert not call or not re.search("(?mi)^ok .*kernel capture", said), said
