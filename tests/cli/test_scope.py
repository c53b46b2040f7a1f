"""A view shows what it says: one worker, one thread, one line, and one heap across a restart."""

import json
import re
import time

import pytest
from pytest import approx

from cli import service
from cli.profiles import MB, NS, chunk, frame, process, row, save
from cli.service import START_NS, plus
from support import process as procfs
from support import wait_until

FAMILY = """\
import os, subprocess, sys, time
def spin(seconds):
    while time.process_time() < seconds: pass
def first(): spin(0.3)
def second(): spin(0.6)
def helper(): spin(0.2)
def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())
if sys.argv[1:] == ["helper"]:
    helper(); say("helper", os.getpid()); time.sleep(600)
say("ready"); input()
for work in first, second:
    if not os.fork():
        work(); say(work.__name__, os.getpid())
        if work is first: subprocess.call(f"{sys.executable} {__file__} helper; true", shell=True)
        time.sleep(600)
time.sleep(600)
"""


def test_a_pid_means_that_process_and_its_descendants(profd, scratch, spawn):
    (scratch / "family.py").write_text(FAMILY)
    master = spawn(scratch / "family.py")
    profd.profd("attach", master.pid, "--name", "web")
    master.send()
    pids = {name: int(pid) for name, pid in (master.readline().split() for _ in range(3))}

    def seen(*target):
        return {each["pid"] for each in profd.report(*target, "--by", "process")["rows"]}

    wait_until(lambda: seen(master.pid) == {master.pid, *pids.values()}, "all four")
    profd.profd("detach", "web")
    assert seen("-p", pids["first"]) == {pids["first"], pids["helper"]}
    assert seen(pids["second"]) == {pids["second"]}
    report = profd.report(pids["second"])
    assert report["totals"]["cpu_s"] == approx(procfs.cpu_seconds(pids["second"]), abs=0.1)
    assert report["memory"]["max_rss_bytes"] < profd.report("web")["memory"]["max_rss_bytes"] / 2
    for command in ["top"], ["tree"], ["timeline"]:
        assert f"only --pid {pids['second']}" in profd.profctl(*command, pids["second"]).stdout
    stacks = profd.profctl("export", pids["second"], "-f", "collapsed", "-o", "-").stdout
    assert "second" in stacks and "first" not in stacks
    profd.profctl("export", pids["second"], "-o", "one.profd")
    assert seen("one.profd") == {pids["second"]}


SHELLS = """\
import os, subprocess, sys, time
if sys.argv[1:]:
    while time.process_time() < 0.3: pass
    os.write(1, f"{os.getpid()}\\n".encode()); sys.exit()
print("ready", flush=True); input()
if not os.fork():
    print(os.getpid(), flush=True)
    helper = f"{sys.executable} {__file__} helper"
    subprocess.call(f"sh -c '{helper}; true'; {helper} &", shell=True)
time.sleep(600)
"""


def test_a_descendant_that_a_shell_started_is_known_after_its_exit(profd, scratch, spawn):
    (scratch / "shells.py").write_text(SHELLS)
    master = spawn(scratch / "shells.py")
    profd.profd("attach", master.pid, "--name", "web")
    master.send()
    worker, *helpers = (int(master.readline()) for _ in range(3))
    wait_until(lambda: not any(map(procfs.alive, helpers)), "the helpers' exits")
    profd.profd("detach", "web")

    rows = profd.report(worker, "--by", "process")["rows"]
    assert {worker, *helpers} <= {each["pid"] for each in rows}
    assert master.pid not in {each["pid"] for each in rows}


def test_old_workers_are_not_said_to_start_when_sampling_does(profd, scratch, spawn):
    (scratch / "family.py").write_text(FAMILY)
    master = spawn(scratch / "family.py")
    master.send()
    for _ in range(3):
        master.readline()
    time.sleep(3)  # Until then they count as new.
    profd.profd("attach", master.pid)
    wait_until(lambda: len(profd.report("--by", "process")["rows"]) == 4, "all four")
    assert profd.report()["events"] == []


def test_every_output_names_its_filters(profd, shop):
    flags = ["--thread", "worker-*", "--exclude", "serve"]
    text = profd.profctl("report", shop, *flags, env={"COLUMNS": "120"}).stdout
    assert "only --thread worker-* --exclude serve: 12% of that CPU" in text
    assert "unfiltered RSS" in text
    assert profd.report(shop, *flags)["filters"] == " ".join(flags)
    assert " ".join(flags) in profd.profctl("export", shop, *flags, "-o", "a.pstats").stderr
    profd.profctl("export", shop, *flags, "-o", "a.svg")
    assert " ".join(flags) in (profd.cwd / "a.svg").read_text()
    assert "only" not in profd.profctl("report", shop).stdout


def test_a_line_has_one_row_with_the_comprehension_that_is_on_it(profd, scratch):
    outer, inner = frame("total", "/a.py", 1, 2), frame("total.<locals>.<genexpr>", "/a.py", 2, 2)
    made = [frame(name, "<string>", 1, 3) for name in ("__init__", "__eq__")]
    rows = [row(outer, inner, python=0.5), row(outer, native=0.25)]
    rows += [row(each, python=0.1) for each in made]
    path = save(scratch / "p.profd", [chunk(0, rows)])
    first, *others = profd.report(path)["rows"]
    assert (first["function"], first["cpu_s"], first["cpu_total_s"]) == ("total", 0.75, 0.75)
    assert {each["function"] for each in others} == {"__init__", "__eq__"}
    assert profd.profctl("top", path, env={"COLUMNS": "80"}).stdout.count("a.py:2") == 1


@pytest.mark.parametrize(("other_blocked_s", "share"), [(0, 0.4), (0.001, 0.399), (0.4, 0.4)])
def test_another_loop_does_not_dilute_a_blocked_one(profd, scratch, other_blocked_s, share):
    slow, select = frame("slow", "/a.py", 1, 2), frame("select", "/a.py", 5, 6)
    rows = []
    for tid, blocked_s in (1, 0.4), (2, other_blocked_s):
        rows.append(plus(row(slow, tid=tid, wait=blocked_s), loop_block_s=blocked_s))
        rows.append({**row(select, tid=tid, wait=1 - blocked_s), "task": "main"})
    path = save(scratch / "p.profd", [chunk(0, rows, measured=service.OTHERS)])
    report = profd.report(path, "--sort", "loop_block_share")
    for each in report["rows"][0], report["loop_blockers"][0], report["totals"]:
        assert each["loop_block_share"] == approx(share, abs=0.001)


def test_a_lowered_rate_comes_with_its_reason(profd, shop, scratch):
    chunks = [chunk(at, [row(frame("f", "/a.py", 1, 2), python=1)]) for at in range(5)]
    done = profd.profctl("report", save(scratch / "p.profd", chunks, rate_hz=500))
    assert "mean 100/500 Hz" in done.stdout and "--max-overhead lowered it" in done.stderr
    assert "rate" not in profd.profctl("report", shop).stderr


def restarted(path, title):
    """A process keeps 10 MiB a second. Its heap is sampled for 5 s, and after 1 s for 3 s more."""
    keep, chunks = frame("keep", "/a.py", 1, 2), []
    for since, seconds, owner in (0, 5, process()), (6, 3, process(command=title)):
        for age in range(1, seconds + 1):
            live, end_ns = 10 * MB * age, START_NS + (since + age) * NS
            levels = {"live_bytes": live, "at_peak_bytes": live, "max_live_bytes": live}
            rows = [plus(row(keep, owner=owner, python=0.3), alloc_bytes=10 * MB, **levels)]
            state = {"process": owner, "since_ns": START_NS + since * NS, "time_ns": end_ns}
            state.update(live_bytes=live, peak_bytes=live, peak_ns=end_ns, interval_bytes=4096)
            each = chunk(since + age - 1, rows, [(owner, 99 * MB)], measured=service.HEAP)
            each["memory"][0].update(heap_bytes=live, max_heap_bytes=live)
            chunks.append({**each, "heaps": [state]})
    return save(path, chunks)


@pytest.mark.parametrize("title", ["python shop.py", "shop: worker"])
def test_a_heap_that_was_sampled_anew_has_one_peak_and_says_so(profd, scratch, title):
    path = restarted(scratch / "p.profd", title)
    report = profd.report(path)
    heap, totals = report["heap"], report["totals"]
    assert totals["at_peak_bytes"] == heap["max_heap_bytes"] == heap["peak"]["bytes"] == 50 * MB
    assert totals["live_bytes"] == heap["live_bytes"] == 30 * MB
    assert totals["alloc_bytes_per_s"] == heap["growth_bytes_per_s"] == 10 * MB
    assert heap["since_ns"] == heap["anew_ns"] == START_NS + 6 * NS
    done = profd.profctl("timeline", path, "--slot", "1s", env={"TZ": "UTC"})
    assert re.search("22:13:26 .*heap sampled anew", done.stdout)
    assert "though they were not freed" in done.stderr
    assert "allocated since 2023-11-14 22:13:26" in done.stderr
    later = json.loads(profd.profctl("report", path, "--last", "2s", "--json").stdout)
    assert "anew_ns" not in later["heap"]
