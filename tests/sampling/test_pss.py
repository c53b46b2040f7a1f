"""Recorded PSS against the kernel's own, as forked workers unshare what their parent loaded."""

import re

from pytest import approx

from support import process, wait_until

MB = 1 << 20


def settled(profd, pids, tolerance):
    def matches():
        memory = profd.report()["memory"]
        return memory.get("pss_bytes") == approx(process.pss_bytes(*pids), abs=tolerance) and memory

    return wait_until(matches, "the right PSS", interval=0.2)


def test_pss_shows_the_growth_that_rss_hides_and_counts_no_page_twice(profd, spawn):
    target = spawn("residents")
    target.ask("preload 220000")
    profd.profd("attach", target.pid)
    alone = process.pss_bytes(target.pid)
    pids = [target.pid, *target.ask("fork")]
    wait_until(lambda: profd.report()["memory"]["rss_bytes"] > 2.5 * alone, "the workers")
    before = settled(profd, pids, 3 * MB)
    assert before["max_pss_bytes"] < 1.2 * alone

    target.ask("workers read")
    after = settled(profd, pids, 3 * MB)
    assert after["pss_bytes"] > 2.2 * before["pss_bytes"]
    assert after["rss_bytes"] == approx(before["rss_bytes"], rel=0.05)
    assert re.search(r"CPU \S+ .*PSS \d+M", profd.profctl("report").stdout)
    assert " RSS " in profd.profctl("report", pids[1]).stdout


def test_a_large_process_is_sampled_to_within_two_percent(profd, spawn):
    target = spawn("residents")
    target.ask("preload_buffer 400")
    pids = [target.pid, *target.ask("fork")]
    profd.profd("attach", target.pid)
    tolerance = 0.02 * 3 * 400 * MB
    assert settled(profd, pids, tolerance)["max_pss_bytes"] < 450 * MB
    target.ask("workers write 100")
    assert settled(profd, pids, tolerance)["pss_bytes"] > 570 * MB
