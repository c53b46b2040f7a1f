"""The agent comes and goes without harm, and says so where it cannot come."""

import signal

import pytest
from pytest import approx

from support import interpreters, process, ways
from support.agents import agent_count, await_agent, let_agent_in, role_pid
from support.profiles import on_line

MB = 1 << 20


def live(profd, target, mark, *flags):
    return on_line(profd.report(*flags), target, mark, "live_bytes")


def assert_sampled(profd, target):
    let_agent_in(profd, target)
    size = target.ask("large")
    assert live(profd, target, "LARGE", target.pid) == approx(size, rel=0.01)
    target.ask("drop")


def assert_unhooks(target):
    def is_unhooked():
        target.ask("churn")
        return not target.ask("is_hooked")

    process.wait_until(is_unhooked, "the agent's leave", 20, interval=0.05)


def test_nothing_is_written_without_the_flag_and_it_can_be_switched(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid)
    target.ask("medium")
    assert "live_bytes" not in profd.report()["totals"]
    assert not agent_count(target.pid) and not target.ask("is_hooked")

    profd.profd("attach", target.pid, "--heap")
    assert_sampled(profd, target)
    assert target.ask("is_hooked")

    profd.profd("attach", target.pid, "--no-heap")
    assert_unhooks(target)
    assert profd.recordings()[0]["restarts"] == 0
    target.finish()


@pytest.mark.parametrize("between", ["idle", "busy"])
@ways.also_by("kernel", "brief")
def test_attaching_again_uses_the_same_agent(profd, spawn, between):
    target = spawn("allocations")
    for _ in range(4):
        profd.profd("attach", target.pid, "--heap")
        assert_sampled(profd, target)
        profd.profd("detach", target.pid)
        if between == "busy":
            assert_unhooks(target)
    assert agent_count(target.pid) == 1
    assert_unhooks(target)
    target.finish()


@ways.also_by("kernel", "brief")
def test_the_agent_leaves_by_itself_when_profd_is_killed(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    target.ask("small")
    for pid in sorted(profd.processes()):
        process.kill(pid)

    assert_unhooks(target)
    target.ask("drop")
    target.finish()


@ways.also_by("kernel", "brief")
def test_a_new_tracer_takes_the_agent_over(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap")
    assert_sampled(profd, target)
    process.kill(role_pid(profd, "tracer"))
    process.wait_until(lambda: profd.recordings()[0]["restarts"] and profd.reads(target.pid))

    profd.profd("attach", target.pid)
    assert_sampled(profd, target)
    assert agent_count(target.pid) == 1


def test_a_stopped_process_stays_stopped_and_is_sampled_once_it_runs(profd, spawn):
    target = spawn("allocations")
    target.send_signal(signal.SIGSTOP)
    process.wait_until(lambda: process.state(target.pid) == "T", "the stop")
    profd.profd("attach", target.pid, "--heap")
    assert process.state(target.pid) in "Tt" and not agent_count(target.pid)

    target.send_signal(signal.SIGCONT)
    assert_sampled(profd, target)
    target.finish()


@ways.also_by("kernel", "brief")
def test_a_forked_child_has_a_heap_of_its_own(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    size = target.ask("large")
    child = target.ask("forked")

    rows = profd.report("--by", "process")["rows"]
    assert {row["pid"]: row["live_bytes"] for row in rows} == approx(
        {target.pid: size, child: 120 * MB}, rel=0.1
    )
    assert live(profd, target, "MEDIUM") == approx(120 * MB, rel=0.1)


def test_a_child_that_is_left_out_runs_on(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap", "--no-children")
    target.ask("churn")
    child = target.ask("forked")
    assert not profd.grip(child)
    assert live(profd, target, "MEDIUM") == 0
    assert_sampled(profd, target)


@ways.also_by("kernel", "brief")
def test_the_program_after_an_exec_gets_an_agent_too(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    target.ask("medium")
    assert live(profd, target, "MEDIUM") > 100 * MB
    target.send("execute")
    target.expect("ready")

    await_agent(target)
    assert_sampled(profd, target)
    assert live(profd, target, "MEDIUM") == 0


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14t"])
def test_threads_forks_and_imports_at_the_shortest_interval(profd, spawn, version):
    target = spawn("allocations", python=interpreters.require(version))
    profd.profd("attach", target.pid, "--heap", "--heap-interval", "1K", "--max-overhead", "0")
    let_agent_in(profd, target)
    assert target.ask("crowd") is True

    rows = [row for row in profd.report()["rows"] if row["function"].endswith("work")]
    assert sum(row.get("alloc_bytes", 0) for row in rows) > 100 * MB
    assert sum(row.get("live_bytes", 0) for row in rows) < MB // 4
    target.finish()


def test_a_sigurg_of_the_programs_own_stays_pending(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap")
    assert_sampled(profd, target)
    assert target.ask("keeps_pending").count(target.pid) == 1
    assert profd.report()["totals"]["live_bytes"] == approx(120 * MB, rel=0.1)


def test_greenlets_switch_stacks_under_the_agent(profd, spawn):
    target = spawn("allocations")
    profd.profd("attach", target.pid, "--heap", "--heap-interval", "4K")
    let_agent_in(profd, target)
    size = target.ask("greenlets")
    assert live(profd, target, "GREENLET") == approx(size, rel=0.1)
    target.finish()


@ways.only_by("held", "kernel")
def test_under_a_strict_seccomp_filter_it_says_so_and_samples_the_cpu(profd, spawn):
    target = spawn("allocations")
    assert target.ask("sandbox") == 0
    said = profd.profd("attach", target.pid, "--heap").stderr
    target.ask("small")

    assert "seccomp" in said and "only its CPU" in said
    report = profd.report()
    assert report["totals"]["cpu_s"] > 0 and "live_bytes" not in report["totals"]
    assert not agent_count(target.pid)
    target.finish()


@pytest.mark.long
def test_a_process_that_cannot_be_stopped_unnoticed_says_so(profd, spawn):
    target = spawn("allocations")
    target.ask("handle_sigurg")
    profd.profd("attach", target.pid, "--heap")

    def says_so():
        for _ in range(10):
            assert target.ask("checked_work") == 199990000
        return any("SIGURG" in note for note in profd.recordings()[0]["notes"])

    process.wait_until(says_so, "the note", interval=0)
    assert not agent_count(target.pid)
    target.finish()


@ways.only_by("held")
def test_without_ptrace_it_says_so(profd, spawn):
    target = spawn("allocations")
    assert "takes ptrace" in profd.profd("attach", target.pid, "--heap", "--nonblocking").stderr


@ways.only_by("held")
def test_the_timer_brings_the_agent_in_too(profd, spawn):
    target = spawn("busy")
    profd.profd("attach", target.pid, "--heap", "--trigger", "timer")
    process.wait_until(lambda: profd.report()["totals"].get("alloc_bytes"), "a sample", 20, 0.1)
    target.finish()


def test_the_heap_is_a_permission_of_its_own(profd, spawn):
    target = spawn("allocations", user=4242)
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    refused = profd.profd("attach", target.pid, "--heap", user=4242, check=False)
    assert refused.returncode == 1 and "user-heap" in refused.stderr
    assert not profd.recordings()

    profd.profd("stop")
    profd.config.write_text("user-attach = yes\nuser-heap = yes\n")
    profd.serve()
    profd.profd("attach", target.pid, "--heap", user=4242)
    assert_sampled(profd, target)
