"""--timeline: sleepers, ends, and ranges that begin in the middle of a wait."""

import json
import time

from support import process
from support.interpreters import only
from support.profiles import attach
from support.ways import also_by


def spans(profd, name, *flags):
    """Start and end, in seconds since the epoch, of each call of a function."""
    trace = json.loads(profd.profctl("export", "-f", "chrometrace", "-o", "-", *flags).stdout)
    calls = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    return [(e["ts"] / 1e6, (e["ts"] + e["dur"]) / 1e6) for e in calls if e["name"] == name]


@only("3.8", "3.14t")
@also_by("kernel", "brief")
def test_a_sleeper_is_one_span_in_any_range_and_a_thread_ends(profd, spawn, python):
    target = spawn("reasons", python=python)
    attach(profd, target.pid, "--timeline")
    before = time.time()
    target.ask("wait_for_the_gil")
    process.wait_until(lambda: len(process.threads(target.pid)) == 8, "the thread to end")
    after = time.time()
    # By then the sleepers have long been dormant, and several chunks have ended.
    process.wait_until(lambda: time.time() > after + 2.2, "time to pass")

    [(start, end)] = spans(profd, "sleep_with_the_gil")
    assert before <= start and end <= after + 1 and end - start > 0.3
    [(start, end)] = spans(profd, "receive")
    assert start < after and end > after + 2
    [(start, end)] = spans(profd, "receive", "--last", "1s")
    assert after < start < end


@also_by("kernel")
def test_it_can_be_switched_on_and_off_while_a_thread_sleeps(profd, spawn):
    target = spawn("reasons")
    attach(profd, target.pid)
    target.ask("wait_for_the_gil")
    switched_on = time.time()
    attach(profd, target.pid, "--timeline")
    target.ask("wait_for_the_gil")
    attach(profd, target.pid, "--no-timeline")
    profd.report()
    switched_off = time.time()
    target.ask("wait_for_the_gil")

    [(start, end)] = spans(profd, "receive")
    assert switched_on <= start and end <= switched_off and end - start > 0.3
