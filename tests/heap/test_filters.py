"""The agent enters where a seccomp filter allows that, and no filter kills a process for it."""

import mmap

import pytest
from pytest import approx

from support import interpreters, paths, process, ways
from support.agents import agent_count, await_agent, build_library
from support.profiles import on_line

by_each_way = ways.also_by("kernel", "brief")
# The first reads filters with BPF, and the second with ptrace.
by_each_reading = ways.with_and_without_bpf
INSTALLERS = ["by_libc", "by_bare_call", "by_bare_call_for_all_threads"]


@pytest.fixture(scope="module")
def filter_library(public):
    return build_library(public / "filter.so", "filter.c")


def assert_sampled_to_the_end(profd, target):
    size = target.ask("allocate")
    assert target.ask("use_every_hook")
    assert on_line(profd.report(), target, "KEPT", "live_bytes") == approx(size, rel=0.05)
    target.ask("drop")
    assert on_line(profd.report(), target, "KEPT", "live_bytes") == 0
    assert not profd.recordings()[0]["notes"]


@by_each_way
@pytest.mark.parametrize("thread", ["main", "worker"])
@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_later_filter_leaves_the_process_alive_and_sampled(
    profd, spawn, filter_library, installer, thread
):
    target = spawn("filters", filter_library)
    profd.profd("attach", target.pid, "--heap")
    await_agent(target, "use_every_hook")
    tid = target.ask("hand_over") if thread == "worker" else target.pid
    assert target.ask(f"forbid {installer}") == 0
    assert process.status(tid)["Seccomp"] == "2"

    assert_sampled_to_the_end(profd, target)
    target.finish()


@by_each_way
@pytest.mark.parametrize("end", ["detach", "kill"])
def test_the_agent_retires_under_a_filter(profd, spawn, filter_library, end):
    target = spawn("filters", filter_library)
    profd.profd("attach", target.pid, "--heap")
    await_agent(target, "use_every_hook")
    assert target.ask("forbid by_bare_call") == 0
    if end == "detach":
        profd.profd("detach", target.pid)
    for pid in sorted(profd.processes()) if end == "kill" else ():
        process.kill(pid)

    process.wait_until(lambda: target.ask("use_every_hook") and not target.ask("is_hooked"))
    target.finish()


def await_refusal(profd, target, work):
    def note():
        target.ask(work)
        return "".join(profd.recordings()[0]["notes"])

    process.wait_until(note, "the note", 30, interval=0)
    assert agent_count(target.pid) == 0
    return note()


@by_each_way
def test_a_thread_whose_own_filter_forbids_it_does_not_bring_the_agent_in(
    profd, spawn, filter_library
):
    target = spawn("filters", filter_library)
    target.ask("hand_over")
    assert target.ask("forbid by_libc") == 0
    profd.profd("attach", target.pid, "--heap")

    note = await_refusal(profd, target, "use_every_hook")
    assert "mprotect, madvise, futex, rt_sigprocmask" in note and "profctl holders" in note
    target.finish()


@by_each_way
def test_the_documented_calls_are_all_that_the_agent_needs(profd, spawn, filter_library):
    target = spawn("filters", filter_library)
    assert target.ask("forbid but_for_the_agent") == 0
    profd.profd("attach", target.pid, "--heap")
    await_agent(target, "use_every_hook")
    assert_sampled_to_the_end(profd, target)
    target.finish()


@by_each_reading
@pytest.mark.parametrize(
    "rule",
    [
        f"mmap kill 2 {mmap.PROT_EXEC}",
        f"mmap pretend 2 {mmap.PROT_EXEC}",
        "mprotect trap",
        "futex fail",
        # The agent cannot know its addresses beforehand.
        f"rt_sigprocmask kill 1 {1 << 20}",
    ],
)
def test_a_forbidden_call_is_named_whichever_filter_forbids_it(profd, spawn, rule):
    target = spawn("allocations")
    for each in ("reboot kill", rule, "swapon kill"):
        assert target.ask(f"sandbox {each}") == 0
    profd.profd("attach", target.pid, "--heap")
    assert f"forbids the agent's {rule.split()[0]}." in await_refusal(profd, target, "churn")
    target.finish()


@by_each_reading
def test_filters_that_forbid_only_what_the_agent_can_do_without(profd, spawn):
    target = spawn("allocations")
    no_new_code = [f"mmap kill 2 {mmap.PROT_WRITE | mmap.PROT_EXEC}", "mprotect kill 2 4"]
    may_fail = ["gettid fail", f"madvise fail 2 {mmap.MADV_NOHUGEPAGE}"]
    for rule in (*no_new_code, *may_fail, "nanosleep kill"):
        assert target.ask(f"sandbox {rule}") == 0
    profd.profd("attach", target.pid, "--heap")
    await_agent(target)
    size = target.ask("medium")
    assert on_line(profd.report(), target, "MEDIUM", "live_bytes") == approx(size, rel=0.05)
    target.finish()


@by_each_reading
def test_a_daemon_that_has_a_filter_itself_needs_bpf(profd, spawn):
    profd.serve(wrapper=[interpreters.SYSTEM, paths.ROOT / "tests/sampling/forbid.py", "reboot"])
    target = spawn("allocations")
    assert target.ask("sandbox reboot") == 0
    profd.profd("attach", target.pid, "--heap")
    if profd.way.has_bpf:
        await_agent(target)
    else:
        assert "cannot be read" in await_refusal(profd, target, "churn")
    target.finish()
