"""profctl dump, against what the threads know of themselves."""

import json
import re
import signal
import subprocess
import time

import pytest

from support import process, wait_until
from support.interpreters import each_layout, only
from support.ways import also_by


def dump(profd, target, *flags, status=0):
    done = profd.profctl("dump", target.pid, "--json", *flags, check=False)
    assert done.returncode == status, done.stderr
    (answer,) = json.loads(done.stdout)["processes"]
    return answer


def by_name(answer):
    return {thread["name"]: thread for thread in answer["threads"]}


def functions(thread):
    return [frame["function"] for frame in thread["frames"]]


def assert_stacks_are(threads, known):
    assert set(threads) == {"MainThread", *known}
    for name, truth in known.items():
        thread = threads[name]
        stack = [[f["function"].split(".")[-1], f["file"], f["line"]] for f in thread["frames"]]
        assert (thread["tid"], thread["ident"]) == (truth["tid"], truth["ident"])
        assert (stack, thread["certainty"]) == (truth["stack"], "exact"), name


def owners(threads):
    """For each thread that waits for something with an owner: its type, owner and evidence."""
    names = {thread["tid"]: name for name, thread in threads.items()}
    found = {}
    for name, thread in threads.items():
        wanted = thread.get("waits_for", {})
        if "owner" in wanted:
            owner = wanted["owner"] or {}
            found[name] = (wanted["type"], names.get(owner.get("tid")), owner.get("evidence"))
    return found


def cycles(answer):
    names = {thread["tid"]: thread["name"] for thread in answer["threads"]}
    return {
        frozenset(names[tid] for tid in each["tids"]): each["evidence"]
        for each in answer["deadlocks"]
    }


OWNERS = {
    "with-waiter": ("Lock", "with-owner", "inferred"),
    "acquire-waiter": ("Lock", "acquire-owner", "inferred"),
    "guard-waiter": ("Lock", "guard-owner", "inferred"),
    "rlock-waiter": ("RLock", "rlock-owner", "recorded"),
    "joiner": ("Thread", "名前 \x1b[31m", "recorded"),
    "timed-a": ("Lock", "timed-b", "inferred"),
    "timed-b": ("Lock", "timed-a", "inferred"),
    "orphan-waiter": ("Lock", None, None),
    "signalled": ("Lock", None, None),
}

CYCLES = {
    frozenset({"plain-a", "plain-b"}): "inferred",
    frozenset({"reentrant-a", "reentrant-b"}): "recorded",
    frozenset({"twice"}): "inferred",
    frozenset({"joining", "joined"}): "recorded",
}


def test_dump_gives_stacks_waits_owners_deadlocks_and_values(profd, spawn, python):
    target = spawn("stuck", python=python)
    known = target.ask("waits")["threads"]
    answer = dump(profd, target)
    threads = by_name(answer)

    assert_stacks_are(threads, known)
    assert answer["gil"] == (not python.free_threaded)
    assert owners(threads) == OWNERS
    assert answer["deadlocks"] == []
    reasons = {name: threads[name]["reason"] for name in ("sleeper-0", "reader", "event")}
    assert reasons == {"sleeper-0": "sleep", "reader": "socket", "event": "lock"}
    for name in ("event", "queue", "condition"):
        assert threads[name]["waits_for"]["type"] == name.title()
    assert threads["sleeper-0"]["stack"] == threads["sleeper-2"]["stack"]
    assert functions(threads["acquire-owner"])[0] == "Account.hold"

    truth = target.ask("deadlocks values")
    answer = dump(profd, target, "--locals", status=3)
    assert cycles(answer) == CYCLES
    assert_stacks_are(by_name(answer), truth["threads"])
    # No sleeper has been given a CPU since before the first dump.
    assert all(truth["threads"][name]["ran"] == known[name]["ran"] for name in known)

    variables = by_name(answer)["values"]["frames"][1]["locals"]
    values, reprs = {each["name"]: each["value"] for each in variables}, truth["reprs"]
    assert {each["name"] for each in variables if each["argument"]} == {"argument", "rest", "flag"}
    assert values.pop("large") == reprs.pop("large")[:128] + "…"
    assert values.pop("custom") == reprs.pop("custom").replace("__main__.Custom object", "Custom")
    assert values.pop("loop").startswith("[[[[<list at 0x")
    del reprs["loop"]
    assert values == reprs
    target.finish()


def test_text_groups_threads_and_keeps_their_names_harmless(profd, spawn):
    target = spawn("stuck")
    known = target.ask("waits deadlocks values")["threads"]
    done = profd.profctl("dump", "-p", hex(target.pid), check=False)
    text = done.stdout

    def called(name):
        return f'{known[name]["tid"]} "{name}"'

    assert (done.returncode, done.stderr) == (3, "")
    sleepers = ", ".join(called(f"sleeper-{number}") for number in range(3))
    assert re.search(rf"\n3 threads: sleeping for .*\n  {sleepers}\n", text)
    assert re.search(
        rf"Deadlock \(recorded\)\n  {called('reentrant-a')} waits for RLock 0x\w+, "
        rf"held by {called('reentrant-b')} \(recorded\)\n",
        text,
    )
    assert re.search(rf"\n    want \(stuck.py:{target.line('WANT')}\) +with lock:", text)
    assert "[898 more of the same]" in text
    assert "\x1b" not in text and "名前 \\x1b[31m" in text
    assert "hunter2" not in text

    text = profd.profctl("dump", target.pid, "-ll", "--full-filenames", check=False).stdout
    assert f"({target.script}:" in text
    assert f"large = {repr(list(range(100)))[:256]}…\n" in text
    assert not profd.processes() and not profd.state.exists()


def test_a_wait_is_timed_from_before_any_look_at_it(profd, spawn):
    target = spawn("stuck")
    earliest = time.monotonic()
    target.ask("waits")
    latest = time.monotonic()
    time.sleep(1)
    asked = time.monotonic()
    answer = dump(profd, target)
    # The scheduler's clock stands still while a hypervisor has the CPU.
    assert 0.5 * (asked - latest) < by_name(answer)["event"]["state_s"]
    assert by_name(answer)["event"]["state_s"] < time.monotonic() - earliest
    assert answer["pauses"] == 0


@only("3.8", "3.13")
def test_a_deadlock_through_the_gil_is_found(profd, spawn, python):
    target = spawn("stuck", python=python)
    target.ask("gil_deadlock")
    wait_until(lambda: profd.profctl("dump", target.pid, check=False).returncode == 3)
    threads = by_name(dump(profd, target, status=3))

    assert [thread["holds_gil"] for thread in threads.values()] == [True, False]
    assert owners(threads) == {
        "MainThread": ("mutex", "mutex-first", "inferred"),
        "mutex-first": ("GIL", "MainThread", "recorded"),
    }


def assert_possible(thread):
    chain = [name for name in reversed(functions(thread)) if re.fullmatch("[ab][123]", name)]
    assert chain in [[f"{x}{n + 1}" for n in range(depth)] for x in "ab" for depth in range(4)]
    assert functions(thread)[-1] == "<module>"


def assert_exact_dumps(profd, target, count=8):
    answers = [dump(profd, target) for _ in range(count)]
    assert any(answer["pauses"] for answer in answers)
    for answer in answers:
        (thread,) = answer["threads"]
        assert thread["certainty"] == "exact"
        assert_possible(thread)


@each_layout
@also_by("kernel", "brief")
def test_a_running_thread_is_paused_whether_or_not_it_is_recorded(profd, spawn, python):
    target = spawn("chains", python=python)
    assert_exact_dumps(profd, target)
    assert not process.tracers(target.pid)
    wait_until(lambda: not profd.grip(target.pid), "the snapshot to end")

    # With no cap, a busy machine cannot end the hold between the two looks at the tracers.
    profd.profd("attach", target.pid, "--max-overhead", "0")
    tracers = process.tracers(target.pid)
    assert_exact_dumps(profd, target)
    assert process.tracers(target.pid) == tracers or profd.way.name == "brief"
    taken = profd.report()["samples"]["taken"]
    wait_until(lambda: profd.report()["samples"]["taken"] > taken, "more samples")
    target.finish()


def test_without_a_pause_a_running_stack_is_never_called_exact(profd, spawn):
    target = spawn("chains")
    for _ in range(5):
        answer = dump(profd, target, "--nonblocking")
        (thread,) = answer["threads"]
        assert answer["pauses"] == 0
        assert thread["certainty"] != "exact" or thread["state"] != "running"
    target.finish()


@pytest.mark.parametrize("call", ["epoll", "read"])
def test_dumps_interrupt_no_system_call(profd, spawn, call):
    target = spawn("fragile_calls", 120, call)
    for _ in range(10):
        dump(profd, target)
    target.finish()


def test_there_is_no_pause_in_which_sigchld_could_fail_a_sleepers_call(profd, spawn):
    target = spawn("busy_parent")
    for _ in range(5):
        answer = dump(profd, target)
        assert answer["pauses"] == 0
        assert functions(by_name(answer)["MainThread"])[-1] == "<module>"
    target.finish()


def test_a_stopped_process_is_dumped_and_stays_stopped(profd, spawn):
    target = spawn("stuck")
    known = target.ask("deadlocks")["threads"]
    target.send_signal(signal.SIGSTOP)

    def all_stopped():
        return {process.state(tid) for tid in process.threads(target.pid)} == {"T"}

    wait_until(all_stopped)
    answer = dump(profd, target, status=3)
    assert_stacks_are(by_name(answer), known)
    assert {thread["state"] for thread in answer["threads"]} == {"stopped"}
    assert cycles(answer) == CYCLES
    assert all_stopped()


@pytest.mark.long
def test_a_process_that_gdb_holds_is_dumped(profd, spawn, tool):
    target = spawn("stuck")
    known = target.ask("deadlocks")["threads"]
    command = [tool("gdb"), "-nx", "-q", "--readnever", "-p", str(target.pid)]
    command[1:1] = ["-iex", "set auto-solib-add off", "-iex", "set debuginfod enabled off"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as gdb:
        wait_until(lambda: {process.state(tid) for tid in process.threads(target.pid)} == {"t"})
        answer = dump(profd, target, status=3)
        assert process.tracer_pid(target.pid) == gdb.pid
    assert_stacks_are(by_name(answer), known)
    assert {thread["state"] for thread in answer["threads"]} == {"stopped"}
    target.finish()


def test_damaged_frames_are_not_shown(profd, spawn):
    target = spawn("corrupt")
    damage, seen = target.ask("wait"), {}
    while isinstance(damage, str):
        wait_until(lambda: process.state(target.pid) == "S")
        (thread,) = dump(profd, target, "--locals")["threads"]
        seen[damage] = (thread["certainty"], thread["frames"])
        damage = target.ask()
    assert list(seen.values()) == [("unread", [])] * 7, seen
    target.finish()


def test_threads_in_another_pid_namespace_have_their_stacks(profd, spawn):
    (child,) = process.children(spawn("pid_namespace").pid)
    done = profd.profctl("dump", child, "--json")
    main, parked = json.loads(done.stdout)["processes"][0]["threads"]

    assert [main["tid"], parked["tid"]] == process.threads(child)
    assert "<module>" in functions(main) and "Thread._bootstrap" in functions(parked)
    assert main["name"] == "MainThread"


LIBRARY = """\
#include <unistd.h>
int doze(void) { return pause() + 1; }
int relay(int (*callback)(void)) { return callback() + 1; }
"""

CALLER = """\
import ctypes, sys, threading
library = ctypes.CDLL(sys.argv[1])
def inner():
    print("ready", flush=True)
    while True: pass
def outer():
    library.relay(ctypes.CFUNCTYPE(ctypes.c_int)(inner))
def sleeper():
    library.doze()
threading.Thread(target=sleeper, name="sleeper").start()
outer()
"""


@only("3.8", "3.13")
def test_native_frames_stand_between_the_python_ones(profd, spawn, scratch, python):
    (scratch / "library.c").write_text(LIBRARY)
    (scratch / "caller.py").write_text(CALLER)
    compiler = ["cc", "-O2", "-g", "-shared", "-fPIC", "-o", "library.so", "library.c"]
    subprocess.run(compiler, cwd=scratch, check=True)
    target = spawn(scratch / "caller.py", scratch / "library.so", python=python)

    def ours(thread):
        frames = [frame for frame in thread["frames"] if frame["file"].startswith(str(scratch))]
        return [(frame["function"], frame["line"], "library" in frame) for frame in frames]

    def at_rest():
        threads = by_name(dump(profd, target, "--native"))
        in_place = threads["sleeper"].get("reason") == "sleep"
        return in_place and threads["MainThread"]["frames"][0]["line"] == 5 and threads

    threads = wait_until(at_rest)
    assert ours(threads["sleeper"]) == [("doze", 2, True), ("sleeper", 9, False)]
    assert ours(threads["MainThread"]) == [
        ("inner", 5, False),
        ("relay", 3, True),
        ("outer", 7, False),
        ("<module>", 11, False),
    ]
