"""Heap sampling beside the daemon's other work: its history, and its pauses."""

from pytest import approx

from support import history, process
from support.profiles import on_line


def test_many_live_stacks_are_not_stored_every_second(profd, spawn):
    target = spawn("many_stacks")
    profd.profd("attach", target.pid, "--heap", "--max-overhead", "0")
    size = target.ask("keep")

    def has_a_long_chunk():
        lengths = "SELECT end_ns - start_ns FROM chunks WHERE level = 0"
        return max(history.sql(profd, lengths))[0] > 2.5 * history.SECOND

    process.wait_until(has_a_long_chunk, "a chunk of several seconds", 20, interval=0.2)
    size += target.ask("keep")
    assert on_line(profd.report(), target, "KEPT", "live_bytes") == approx(size, rel=0.01)


def test_a_pause_holds_a_thread_that_is_inside_the_agent(profd, spawn):
    target = spawn("busy")
    profd.profd("attach", target.pid, "--heap", "--heap-interval", "1K", "--max-overhead", "0")
    for _ in range(5):
        assert "busy.py" in profd.profctl("dump", target.pid).stdout
    before = profd.report()["totals"]["alloc_bytes"]

    process.wait_until(lambda: profd.report()["totals"]["alloc_bytes"] > before, "samples", 20, 0.1)
    assert profd.recordings()[0]["restarts"] == 0
    target.finish()
