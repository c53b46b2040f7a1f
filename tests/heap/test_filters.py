"""No seccomp filter kills a process for the agent, which makes no system call once it is in."""

import pytest
from pytest import approx

from support import process, ways
from support.agents import agent_count, await_agent, build_library
from support.profiles import on_line

pytestmark = ways.also_by("kernel", "brief")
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


def test_a_thread_that_has_a_filter_does_not_bring_the_agent_in(profd, spawn, filter_library):
    target = spawn("filters", filter_library)
    target.ask("hand_over")
    assert target.ask("forbid by_libc") == 0
    profd.profd("attach", target.pid, "--heap")

    def says_so():
        assert target.ask("use_every_hook")
        return any("seccomp" in note for note in profd.recordings()[0]["notes"])

    process.wait_until(says_so, "the note", 30)
    assert agent_count(target.pid) == 0
    target.finish()
