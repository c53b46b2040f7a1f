"""Traces, through the trace engine of Chrome's DevTools, against the programs' own clocks."""

import json
import shutil
from pathlib import Path

from pytest import approx

from cli import profiles
from cli.profiles import MB, NS, ODD_FILE, ODD_NAME, chunk, frame, process
from cli.service import START_NS
from cli.steps import ENDED, call, step
from support import interpreters, paths, tool

# A sleeper is seen a little after it falls asleep, and later on a machine with no core free.
SLACK_S = 0.2


def read(profd, path):
    engine = paths.TRACE_ENGINE
    if not engine.exists():
        interpreters.missing("the trace engine of DevTools")
    script = Path(__file__).with_name("read_trace.mjs")
    return json.loads(profd.run([tool("node"), script, engine, path]).stdout)


def chains(spans, above=()):
    """Each span, with the names from its root down to it."""
    for span in spans:
        names = (*above, span["name"])
        yield names, span
        yield from chains(span["children"], names)


def longest(tracks, track, name):
    spans = [span for each in tracks if each["name"].startswith(track) for span in each["spans"]]
    found = [each for each in chains(spans) if each[0][-1] == name]
    return max(found, key=lambda each: each[1]["elapsed"])


@interpreters.only("3.8", "3.14")
def test_known_sleeps_are_spans_of_their_length(profd, spawn, scratch, python):
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    env = {"PYTHONPATH": str(scratch), "PROFD_SOCKET": str(profd.socket)}
    target, path = spawn("naps", python=python, env=env), scratch / "a.trace.json"
    profd.profd("attach", target.pid, "--timeline", "--max-overhead", 0)
    truth = target.ask("go")
    target.finish()
    assert "sampling interval" in profd.profctl("export", "-o", path).stderr
    tracks = read(profd, path)
    where = {"background": "helper", "fetch": "child"}
    found = {name: longest(tracks, where.get(name, "MainThread"), name) for name in truth}

    for name, (_, span) in found.items():
        assert (span["start"], span["elapsed"]) == approx(tuple(truth[name]), abs=SLACK_S), name
    assert found["load"][0] == ("<module>", "job", "load")
    assert found["save"][0] == ("<module>", "job", "saving", "save")
    assert found["fetch"][0] == ("request", "fetch")
    # Its thread had the task only while it blocked.
    assert longest(tracks, "MainThread", "fetch")[1]["elapsed"] == approx(0.3, abs=SLACK_S)
    counters = [each for each in json.loads(path.read_text())["traceEvents"] if each["ph"] == "C"]
    assert max(each["args"]["bytes"] for each in counters) == approx(
        profd.report()["memory"]["max_rss_bytes"], rel=0.2
    )


def test_record_keeps_the_order_for_a_trace(profd, scratch):
    program = "import time\ndef nap(): time.sleep(0.8)\nnap()"
    path = scratch / "out.json"
    profd.profctl(
        "record", "-f", "chrometrace", "-o", path, "--", interpreters.SYSTEM, "-c", program
    )
    [span] = (each for each in json.loads(path.read_text())["traceEvents"] if each["name"] == "nap")

    assert span["dur"] / 1e6 == approx(0.8, abs=SLACK_S)


def test_hosts_with_equal_pids_line_up_on_one_clock(profd, scratch):
    for n, leaf in enumerate((call("ask", 2), frame(ODD_NAME, ODD_FILE, 1, 2))):
        owner = process(77, start=1000 + n, host=f"web-{n}", command=ODD_FILE)
        steps = [
            step(0.25 * (n + 1), call("main", 1), leaf, owner=owner),
            step(0.75, state=ENDED, owner=owner),
        ]
        windows = [
            {"name": name, "start_ns": START_NS + start, "end_ns": START_NS + start + NS // 2}
            for name, start in (("a", 1000), ("b", NS // 4))
        ]
        chunks = [chunk(0, rss=[(owner, MB)], steps=steps)]
        profiles.save(scratch / f"{n}.profd", chunks, windows=windows)
    profd.profctl("merge", scratch / "0.profd", scratch / "1.profd", "-o", scratch / "all.profd")
    profd.profctl("export", scratch / "all.profd", "-o", scratch / "all.trace.json")
    tracks = read(profd, scratch / "all.trace.json")

    assert [
        (each["process"].rpartition("(")[2], span["name"], span["start"] % 10, span["elapsed"])
        for each in tracks
        for span in each["spans"]
    ] == [
        ("pid 77 on web-0)", "main", 0.25, 0.5),
        ("pid 77 on web-1)", "main", 0.5, 0.25),
        ("marks and windows", "a", approx(0, abs=1e-5), 0.5),
        ("marks and windows", "b", 0.25, 0.5),
    ]
    name = tracks[1]["spans"][0]["children"][0]["name"]
    assert name.startswith("𠮷_計算") and not profiles.steering_characters(name)
