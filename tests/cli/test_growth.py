"""`profctl peak` and `profctl growth`, on saved heaps in which every number is known."""

import json

import pytest

from cli import profiles
from cli.profiles import MB, NO_PID, NS, chunk, frame, process, row
from cli.service import HEAP, START_NS

MAIN = frame("<module>", "/app.py", 1, 50)
IMPORT = frame("_find_and_load", "<frozen importlib._bootstrap>", 1, 1176)
UNMARSHAL = frame("_compile_bytecode", "<frozen importlib._bootstrap_external>", 1, 729)
KEEP, SPIKE = frame("keep", "/app.py", 4, 5), frame("spike", "/app.py", 8, 9)
MASTER, WORKER = process(), process(NO_PID + 1)
SPIKE_NS = START_NS + 4 * NS + 250_000_000


def second_of(n):
    """keep() gains 3 MiB a second under one caller, and loses 1 MiB under another."""

    def flow(*stack, gain=0, loss=0, owner=MASTER, **more):
        sizes = {"alloc_bytes": gain * MB, "freed_bytes": loss * MB}
        counts = {"alloc_count": gain * 10, "freed_count": loss * 10}
        return {**row(*stack, owner=owner), **sizes, **counts, **more}

    kept, spike = 3 * MB * (n + 1), 500 * MB if n == 4 else 0
    rows = [
        flow(
            MAIN, frame("a", "/app.py", 20, 21), KEEP, gain=3, live_bytes=kept, at_peak_bytes=kept
        ),
        flow(MAIN, frame("b", "/app.py", 30, 31), KEEP, loss=1),
        flow(MAIN, SPIKE, gain=spike // MB, loss=spike // MB, at_peak_bytes=spike),
        flow(MAIN, IMPORT, UNMARSHAL, gain=7),
        flow(MAIN, IMPORT, frame("<module>", "/plugin.py", 1, 2), gain=2),
        flow(MAIN, frame("work", "/app.py", 40, 41), owner=WORKER, at_peak_bytes=90 * MB),
    ]
    end_ns = START_NS + (n + 1) * NS
    both = {"since_ns": START_NS, "time_ns": end_ns, "peak_ns": SPIKE_NS if spike else end_ns}
    heaps = [
        {**both, "process": MASTER, "peak_bytes": kept + spike, "python_peak_bytes": kept},
        {**both, "process": WORKER, "peak_bytes": 90 * MB},
    ]
    heaps[0]["peak_stack"] = [MAIN, SPIKE if spike else KEEP]
    return chunk(n, rows, [(MASTER, (100 + n) * MB)], measured=HEAP, heaps=heaps)


@pytest.fixture
def saved(scratch):
    return profiles.save(scratch / "a.profd", map(second_of, range(12)))


def ask(profd, *args):
    return json.loads(profd.profctl(*args, "--json").stdout)


def test_peak_is_the_highest_moment_of_one_process(profd, saved):
    report = ask(profd, "peak", saved)
    peak = report["peak"]

    assert (peak["bytes"], peak["time_ns"], peak["pid"]) == (515 * MB, SPIKE_NS, NO_PID)
    assert (peak["function"], peak["line"], len(peak["stack"])) == ("spike", 9, 2)
    assert peak["python_share"] == pytest.approx(15 / 515, abs=1e-6)
    assert [(each["line"], each["at_peak_bytes"]) for each in report["rows"]] == [
        (9, 500 * MB),
        (5, 15 * MB),
    ]
    screen = profd.profctl("peak", saved, env={"TZ": "UTC"}).stdout
    assert f"Peak 515M at 2023-11-14 22:13:24.250 in pid {NO_PID}: 3% Python" in screen


def test_a_heap_without_a_sample_has_no_peak(profd, scratch):
    heap = {"process": MASTER, "since_ns": START_NS, "time_ns": START_NS + NS, "peak_ns": START_NS}
    idle = chunk(0, [], [(MASTER, MB)], measured=HEAP, heaps=[heap])
    screen = profd.profctl("peak", profiles.save(scratch / "a.profd", [idle])).stdout
    assert "No peak" in screen and "native" not in screen


def test_peak_follows_the_selected_time_and_the_filters(profd, saved):
    assert ask(profd, "peak", saved, "--until", "@1700000003")["peak"]["pid"] == NO_PID + 1
    assert ask(profd, "peak", saved, "--exclude", "spike", "--mine")["peak"]["line"] == 50


def grown(report):
    return [
        ([each["line"] for each in found["stack"]], found["growth_bytes"] // MB)
        for found in report["rows"]
    ]


def test_growth_is_by_traceback_between_two_times(profd, saved):
    times = "--since", "@1700000002", "--until", "@1700000007"
    report = ask(profd, "growth", saved, *times)

    assert grown(report) == [([50, 21, 5], 15), ([50, 2], 10), ([50, 31, 5], -5)]
    assert [each["growth_count"] for each in report["rows"]] == [150, 100, -50]
    totals = report["totals"]
    assert (totals["acquired_bytes"], totals["released_bytes"]) == (25 * MB, 5 * MB)
    assert (totals["growth_bytes"], report["memory"]["max_rss_bytes"]) == (20 * MB, 106 * MB)
    assert any("+35M of the import machinery" in note for note in report["notes"])
    with_imports = grown(ask(profd, "growth", saved, *times, "--imports"))
    assert with_imports[0] == ([50, 1176, 729], 35) and ([50, 1176, 2], 10) in with_imports
    screen = profd.profctl("growth", saved, *times).stdout
    assert "Acquired 25M in 250 blocks, released 5.0M in 50" in screen and "max RSS 106M" in screen


def test_growth_prints_forty_tracebacks(profd, scratch):
    rows = [{**row(frame("f", "/app.py", 1, n)), "alloc_bytes": n * MB} for n in range(1, 61)]
    path = profiles.save(scratch / "a.profd", [chunk(0, rows, measured=HEAP)])
    lines = [line for line in profd.profctl("growth", path).stdout.split("\n") if "app.py" in line]

    assert [line.split()[0] for line in lines] == [f"+{n}M" for n in range(60, 20, -1)]


@pytest.mark.parametrize(("flags", "seconds"), [((), [3, 3, 3]), (("--baseline",), [3, 6, 9])])
def test_every_repeats_after_a_warm_up(profd, saved, flags, seconds):
    text = profd.profctl("growth", saved, "--every", "3s", "--json", *flags).stdout
    reports = [json.loads(line) for line in text.splitlines()]

    assert [grown(report)[0][1] for report in reports] == [3 * each for each in seconds]
    assert [report["end_ns"] for report in reports] == [START_NS + n * NS for n in (6, 9, 12)]


def test_repeated_reports_are_added_to_a_file(profd, saved):
    log = saved.with_name("growth.log")
    log.write_text("yesterday's\n")

    assert profd.profctl("growth", saved, "--every", "4s", "-o", log).stdout == ""
    assert log.read_text().startswith("yesterday's\n") and log.read_text().count("Growth +") == 2


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("growth --baseline", "needs --every"),
        ("growth --every 10ms", "from a second"),
        ("growth --depth x", "--depth"),
        ("growth --slot 1", "tracemalloc dumps"),
        ("growth -o a.profd", "being read"),
        ("export --every 1m", "-o DIR"),
        ("export --every 1m -f pprof -o x", "no effect"),
        ("export -f tracemalloc --python 2.7", "such as 3.12"),
    ],
)
def test_mistakes_are_named(profd, saved, words, advice):
    before = saved.read_bytes()
    done = profd.profctl(*words.split(), saved, check=False, cwd=saved.parent)

    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr
    assert saved.read_bytes() == before
