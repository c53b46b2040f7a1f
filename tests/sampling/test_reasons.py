"""The GIL, the collector, why threads wait, and what they are called."""

from support import process
from support.interpreters import only
from support.profiles import attach, on_line
from support.ways import also_by

REASONS = {
    "SLEEP": "sleep_wait_s",
    "LOCK": "lock_wait_s",
    "TIMED_LOCK": "lock_wait_s",
    "RECEIVE": "socket_wait_s",
    "POLL": "socket_wait_s",
    "CHILD": "child_wait_s",
}
WAITERS = ("sleep", "lock", "timed_lock", "receive", "poll", "reap")


def thread_names(profd):
    return {row["thread"] for row in profd.report("--by", "thread", "--mode", "wall")["rows"]}


@also_by("kernel", "brief")
def test_each_line_says_what_it_held_and_why_it_waited(profd, spawn, python):
    target = spawn("reasons", python=python)
    attach(profd, target.pid)
    for step in ("spin 4000000", "compress", "collect", "wait_for_the_gil"):
        target.ask(step)
    report = profd.report("--mode", "wall")

    def part(mark, column, whole):
        return on_line(report, target, mark, column) / on_line(report, target, mark, whole)

    for mark, column in REASONS.items():
        assert part(mark, column, "wait_s") > 0.9, mark
    assert part("COLLECT", "gc_s", "cpu_s") > 0.8
    assert part("SPIN", "gc_s", "cpu_s") == 0
    if python.free_threaded:
        assert not {"gil_s", "gil_wait_s"} & set(report["totals"])
    else:
        assert part("SPIN", "gil_s", "cpu_s") > 0.95
        assert part("RELEASED", "gil_s", "cpu_s") < 0.2
        starved = sum(row.get("gil_wait_s", 0) for row in report["rows"])
        # It wakes every 5 ms, and on a busy machine spends much of the half second runnable.
        assert starved > 0.1
        assert on_line(report, target, "HOG", "sleep_wait_s") > 0.3
    names = {f"w\xe4its in {name} for long" for name in WAITERS}
    assert thread_names(profd) >= {"MainThread", "from-c", *names}


@only("3.9", "3.13")
def test_a_wait_that_was_interrupted_keeps_its_reason(profd, spawn, python):
    target = spawn("reasons", python=python)
    for signal, state in ((19, "T"), (18, "S")):
        target.send_signal(signal)
        process.wait_until(lambda state=state: process.state(target.pid) == state, state)
    attach(profd, target.pid)
    target.ask("wait_for_the_gil")
    report = profd.report("--mode", "wall")
    for mark, column in REASONS.items():
        assert on_line(report, target, mark, column) > 0.3, mark


@only("3.8", "3.14t")
@also_by("kernel")
def test_a_thread_that_is_renamed_gets_its_new_name(profd, spawn, python):
    target = spawn("reasons", python=python)
    attach(profd, target.pid)
    process.wait_until(lambda: "MainThread" in thread_names(profd), "the first name")
    target.ask("rename")

    def renamed():
        target.ask("spin 100000")
        return "renamed" in thread_names(profd)

    process.wait_until(renamed, "the new name")
