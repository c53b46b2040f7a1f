"""Recordings share the BPF programs and two templates, and cost next to nothing while idle."""

import time
from contextlib import suppress
from pathlib import Path

from pytest import approx

from daemon.helpers import roles
from support import process
from support.profiles import on_line

KERNEL = ("--trigger", "kernel", "--max-overhead", "0")


def templates(profd):
    return [pid for pid, words in profd.processes().items() if words[1].startswith("--fork=")]


def bpf_ids(pid, kind):
    rows = ""
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):  # it was open only for a moment
            rows += info.read_text()
    return {row.split()[1] for row in rows.splitlines() if row.startswith(f"{kind}_id:")}


def wake_ups(pid):
    return sum(int(process.status(tid)["voluntary_ctxt_switches"]) for tid in process.threads(pid))


def check_own_work(profd, name, target):
    before = on_line(profd.report(name), target, "LOOP")
    spent = target.ask("LOOP 0.5")
    assert on_line(profd.report(name), target, "LOOP") - before == approx(spent, rel=0.25)


def test_recordings_share_the_programs_and_outlive_each_other(profd, spawn):
    first, second, third = (spawn("kinds") for _ in range(3))
    profd.profd("attach", first.pid, "--name", "first", *KERNEL)
    [victim] = roles(profd, "tracer")
    profd.profd("attach", second.pid, "--name", "second", *KERNEL)
    [other] = set(roles(profd, "tracer")) - {victim}
    assert bpf_ids(victim, "prog") == bpf_ids(other, "prog") != set()
    check_own_work(profd, "second", second)
    assert not on_line(profd.report("first"), first, "LOOP")

    # The next tracer takes the seat of this one, which has left all its entries behind.
    process.kill(victim)
    process.wait_until(lambda: profd.recordings()[0]["restarts"], "the restart")
    process.wait_until(lambda: profd.reads(first.pid), "the new tracer")
    process.wait_until(lambda: profd.recordings()[0]["state"] == "recording", "the sampling")
    check_own_work(profd, "first", first)

    for template in templates(profd):
        process.kill(template)
    process.wait_until(lambda: not templates(profd), "the templates to end")
    profd.profd("attach", third.pid, "--name", "third", *KERNEL)
    check_own_work(profd, "third", third)
    check_own_work(profd, "second", second)

    for name in ("first", "second", "third"):
        profd.profd("detach", name)
    process.wait_until(lambda: len(profd.processes()) == 1, "all but the supervisor to end")


def test_an_idle_recording_rests_and_misses_nothing(profd, spawn):
    target = spawn("kinds")
    profd.profd("attach", target.pid, "--name", "idle", *KERNEL)
    [tracer] = roles(profd, "tracer")
    rings = bpf_ids(tracer, "map")

    def has_slept():
        before = wake_ups(tracer)
        time.sleep(3.5)
        # At the whole minute, the seconds of a rest become one chunk.
        return wake_ups(tracer) == before and time.time() % 60 < 50

    process.wait_until(has_slept, "the tracer to rest")
    assert len(bpf_ids(tracer, "map") - rings) == 1
    last, whole = profd.report("--last", "3s", "--mode", "wall"), profd.report("--mode", "wall")
    assert last["duration_s"] == approx(3, abs=1.1)
    assert last["totals"]["wait_s"] == approx(last["duration_s"], abs=0.2)
    assert whole["totals"]["wait_s"] == approx(whole["duration_s"], abs=0.5)
    check_own_work(profd, "idle", target)
    assert not any(profd.recordings()[0]["samples"]["lost"].values())
