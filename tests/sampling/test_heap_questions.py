"""The heap's questions, asked of running programs."""

import json
import re
import signal
import subprocess
import sys
import tracemalloc

import pytest
from pytest import approx

from support import interpreters, process, wait_until
from support.gunicorn import Gunicorn

MB = 1 << 20


def ask(profd, *args):
    return json.loads(profd.profctl(*args, "--json").stdout)


def leaking(report):
    return [(row["file"], row["line"]) for row in report["rows"]]


def place(target, mark):
    return str(target.script), target.line(mark)


def rss_bytes(pid):
    return int(process.status(pid)["VmRSS"].split()[0]) * 1024


def watch(profd, target, seconds, grown_bytes):
    """Samples the heap for that long and until the kernel has seen that much growth."""
    profd.profd("attach", "--heap", target.pid)
    before = rss_bytes(target.pid)
    wait_until(lambda: rss_bytes(target.pid) > before + grown_bytes, "the growth")
    wait_until(lambda: profd.report()["duration_s"] > seconds, "the time", interval=1)
    return before


@pytest.mark.long
def test_only_the_marked_line_leaks(profd, spawn):
    target = spawn("leak_vs_churn")
    profd.profd("attach", target.pid)
    refused = profd.profctl("leaks", check=False)
    assert refused.returncode == 1 and f"profd attach --heap {target.pid}" in refused.stderr

    before = watch(profd, target, 9, 150 * MB)
    report, grown = ask(profd, "leaks"), rss_bytes(target.pid) - before
    [leak] = report["rows"]

    assert leaking(report) == [place(target, "ALLOC")]
    assert leak["leak_probability"] >= 0.95
    # The line also resizes its list, and now and then one of those blocks is sampled.
    assert leak["sampled_freed_count"] < 0.03 * leak["sampled_count"]
    assert leak["growth_bytes"] == approx(grown, rel=0.3)
    assert [frame["function"] for frame in leak["stack"]] == ["<module>", "run", "step"]
    assert "LEAK" in profd.profctl("report", "--sort", "live").stdout
    target.finish()
    assert leaking(ask(profd, "leaks")) == [place(target, "ALLOC")]


def test_each_caller_of_a_leaking_line_has_its_share(profd, spawn):
    target = spawn("three_callers")
    watch(profd, target, 8, 100 * MB)
    [leak] = ask(profd, "leaks")["rows"]
    shares = {each["stack"][-2]["function"]: each["share"] for each in leak["stacks"]}

    assert leak["line"] == target.line("ALLOC")
    assert shares.pop("healthy", 0) < 0.01
    assert shares == approx({"large": 3 / 6, "medium": 2 / 6, "small": 1 / 6}, abs=0.12)


@pytest.mark.long
@pytest.mark.parametrize(("kind", "version"), [("pool", "3.13"), ("executor", "3.8")])
def test_the_results_of_a_finished_pool_are_no_leak(profd, public, kind, version):
    job = interpreters.require(version), public / "targets/pool_results.py", kind
    profd.profd("run", "--heap", "--", *job)

    assert "leak" not in profd.profctl("report", "--mine").stderr
    for flags in [], ["--mine"]:
        report = ask(profd, "leaks", *flags)
        assert report["rows"] == []
        assert any(re.search("connection.py:.* of results", note) for note in report["notes"])


def test_what_a_script_held_at_its_exit_can_be_asked_afterwards(profd, scratch):
    script, dump = scratch / "keep.py", scratch / "end.profile"
    script.write_text("import os\nkept = bytes(50 << 20)\nmore = bytes(1 << 20)\nos._exit(0)\n")
    refused = profd.profd("run", "--heap", script, check=False)
    assert refused.returncode == 126 and f"profd run -- python3 {script}" in refused.stderr

    profd.profd("run", "--heap", "--name", "kept", "--", sys.executable, script)
    profd.profctl("export", "kept", "-f", "tracemalloc", "-o", dump)
    most = tracemalloc.Snapshot.load(dump).statistics("lineno")[0]

    assert (most.traceback[0].lineno, most.size) == (2, approx(50 * MB, rel=0.01))
    for question in ("growth", "peak"):
        assert ask(profd, question, "kept")["rows"][0]["live_bytes"] == most.size
    heap = ask(profd, "report", "kept")["heap"]
    assert max(point["max_heap_bytes"] for point in heap["timeline"]) == heap["peak"]["bytes"]


@pytest.mark.long
def test_a_buffer_that_grows_by_realloc_leaks_and_a_full_cache_does_not(profd, spawn):
    target = spawn("growing_buffer")
    watch(profd, target, 12, 90 * MB)
    report = ask(profd, "leaks")

    assert leaking(report) == [place(target, "GROWS")]
    assert report["rows"][0]["sampled_freed_count"] >= report["rows"][0]["sampled_count"] - 1


@pytest.mark.long
def test_one_attach_to_gunicorn_names_the_hot_line_and_the_leak(profd, public):
    server = Gunicorn(public / "targets", "--max-requests=80", app="leaky_app")
    try:
        server.expect("ready")
        profd.profd("attach", "--heap", server.pid)
        workers = server.serve(200)
        hottest, report = profd.report("--mine")["rows"][0], ask(profd, "leaks")
    finally:
        server.kill()

    assert len(workers) == 3
    assert (hottest["file"], hottest["line"]) == place(server, "HOT")
    assert leaking(report) == [place(server, "LEAK")]
    assert report["rows"][0]["alloc_bytes"] == approx(200e6, rel=0.15)


def test_growth_and_snapshots_repeat_on_a_live_process(profd, spawn, scratch):
    target = spawn("leak_vs_churn")
    profd.profd("attach", "--heap", target.pid)

    def follow(*args):
        command = [profd.profctl_path, *args, "--every", "2s"]
        return subprocess.Popen(command, env=profd.env, stdout=subprocess.PIPE, text=True)

    with follow("growth", "--json") as growth, follow("export", "-o", scratch) as export:
        try:
            first, second = (json.loads(growth.stdout.readline()) for _ in range(2))
            paths = [export.stdout.readline().strip() for _ in range(2)]
            growth.send_signal(signal.SIGINT)
            target.finish()
            assert (growth.wait(process.PATIENCE_S), export.wait(process.PATIENCE_S)) == (0, 0)
        finally:
            growth.kill()
            export.kill()

    assert second["start_ns"] == first["end_ns"]
    assert leaking(first)[0] == leaking(second)[0] == place(target, "ALLOC")
    assert paths == [str(scratch / f"heap-0000{n}.profile") for n in range(2)]
    older, newer = map(tracemalloc.Snapshot.load, paths)
    frame = newer.compare_to(older, "lineno")[0].traceback[0]
    assert (frame.filename, frame.lineno) == place(target, "ALLOC")
