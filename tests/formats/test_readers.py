"""Every format, read by another program: totals, lines, recursion and names."""

import json
import re

import pytest
from pytest import approx

from cli import profiles, web
from cli.profiles import MB, NO_PID, chunk, frame, row, save
from formats import readers
from formats.readers import export
from support.profiles import record

each_reader = pytest.mark.parametrize("read", readers.ALL)
# Some readers show three digits.
ROUNDING = 0.006

# The flags, the total, and the own amount of each (function, first line, line) in the shop.
TOTAL_5, ENCODE = ("Cart.total", 4, 5), ("JSONEncoder.encode", 183, 200)
GROW, SLEEP = ("grow", 8, 9), ("serve", 11, 14)
COLUMNS = [
    ((), 8, {TOTAL_5: 5, ENCODE: 2, GROW: 1}),
    (("--mode", "wall"), 20, {TOTAL_5: 5, ENCODE: 2, GROW: 4, SLEEP: 9}),
    (("--column", "touched"), 20 * MB, {GROW: 20 * MB}),
]


def key(read, name, first_line, line):
    if read is readers.callgrind:
        return None, line
    return name, line if read in readers.BY_LINE else first_line


@each_reader
def test_totals_and_lines_for_cpu_wall_and_memory(profd, page, shop, read):
    for flags, total, own in COLUMNS:
        reading = read(profd, page, shop, *flags)
        assert reading.total == approx(total, rel=ROUNDING)
        assert reading.with_callees["<module>"] == approx(total, rel=ROUNDING)
        found = {place: size for place, size in reading.own.items() if abs(size) > total / 1000}
        wanted = {key(read, *place): size for place, size in own.items()}
        assert found == approx(wanted, rel=ROUNDING)


@pytest.mark.parametrize(
    ("script", "leaf", "root"),
    [("odd_names", "𠮷_計算", "étape"), ("deep_recursion", "spin", "descend")],
)
@pytest.mark.long
def test_a_real_recording_in_every_reader(profd, page, spawn, scratch, script, leaf, root):
    target = spawn(script)
    report = record(profd, target, 0.3)
    total, hot = report["totals"]["cpu_s"], target.line("HOT")
    source = scratch / "real.profd"
    profd.profctl("export", "-o", source)
    for read in readers.ALL:
        reading = read(profd, page, source)
        assert reading.total == approx(total, rel=ROUNDING), read
        assert reading.own.most_common(1)[0][0] == key(read, leaf, hot - 2, hot), read
        at_least = reading.with_callees[leaf] * (1 - ROUNDING)
        assert 0 < at_least <= reading.with_callees[root] <= total * (1 + ROUNDING), read


@pytest.mark.parametrize("read", [readers.pprof, readers.callgrind, readers.graphviz])
def test_mutual_recursion_counts_once(profd, page, scratch, read):
    reading = read(profd, page, profiles.save_recursion(scratch))
    assert [reading.with_callees[name] for name in ("ping", "pong")] == approx([2, 2])


@each_reader
def test_names_stay_text(profd, page, scratch, read):
    name = "(1)</script><!--<b>&amp;]]>\"'\\N\\\n\x1b\udcff\uffff"
    title = name.replace("\udcff", "")
    rows = [row(frame(name, profiles.ODD_FILE + name, 1, 2), thread=name, python=1)]
    source = save(scratch / "p.profd", [chunk(0, rows)], name=title, notes=[title])
    shown = {each.replace("\uffff", "\\uffff") for each in read(profd, page, source).with_callees}
    assert "(1)</script><!--<b>&amp;]]>\"'\\N\\\\n\\x1b\\xff\\uffff" in shown


def test_an_empty_profile_in_every_format(profd, page, scratch):
    source = save(scratch / "p.profd", [])
    for read in (readers.flamegraph, readers.graphviz, readers.html):
        assert read(profd, page, source).total == 0
    assert "cpu/nanoseconds" in readers.run_pprof(profd, "-raw", export(profd, source, "a.pprof"))
    assert "summary: 0\n" in export(profd, source, "a.callgrind").read_text()
    (profile,) = json.loads(export(profd, source, "a.speedscope").read_text())["profiles"]
    assert profile["samples"] == []


def test_pprof_labels_threads(profd, shop):
    tags = readers.run_pprof(profd, "-tags", export(profd, shop, "a.pprof"))
    assert re.search(r"1.0s \(12.50%\): worker-1", tags) and f": {NO_PID + 1}" in tags


def test_pprof_labels_endpoints(profd, scratch):
    tags = readers.run_pprof(profd, "-tags", export(profd, web.save_site(scratch), "a.pprof"))
    assert re.search(rf"endpoint:.*\n.*4.0s \(.*\): {web.LIST}\n", tags)


def test_speedscope_has_lines_and_a_profile_for_each_thread(profd, shop):
    document = json.loads(export(profd, shop, "a.speedscope", "-t").read_text())
    _, worker = document["profiles"]
    (stack,) = worker["samples"]
    assert (worker["name"], worker["weights"]) == (f"thread ({NO_PID + 1}): worker-1", [10**9])
    assert [document["shared"]["frames"][index]["line"] for index in stack] == [16, 13, 9]


def test_dot_prunes_nodes_and_edges(profd, scratch, tool):
    main, big = frame("main", "/a.py", 1, 2), frame("big", "/a.py", 3, 4)
    small, tiny = frame("small", "/a.py", 5, 6), frame("tiny", "/a.py", 7, 8)
    rows = [
        row(main, big, python=99.795),
        row(main, small, python=0.11),
        row(main, small, big, python=0.005),
        row(main, tiny, python=0.09),
    ]
    source = save(scratch / "p.profd", [chunk(0, rows)])

    def size(*flags):
        counts = profd.run([tool("gc"), export(profd, source, "a.dot", *flags)]).stdout
        return tuple(map(int, counts.split()[:2]))

    assert size() == (3, 2)
    assert size("--prune-nodes", "0") == (4, 3)
    assert size("--prune-edges", "0") == (3, 3)
    assert size("--prune-nodes", "1%") == (2, 1)
    assert r"total 99.80% (99.80 s)\nown 99.80% (99.80 s)\n~9980 samples" in (
        (scratch / "a.dot").read_text()
    )


def test_a_picture_needs_graphviz_and_keeps_the_old_file(profd, shop, tool):
    tool("dot")
    path = export(profd, shop, "calls.png")
    picture = path.read_bytes()
    assert picture.startswith(b"\x89PNG")
    done = profd.profctl("export", shop, "-o", path, env={"PATH": "/nowhere"}, check=False)
    assert done.returncode == 1 and "Install graphviz" in done.stderr
    assert path.read_bytes() == picture


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-f pstats --column touched", "--column has no effect"),
        ("-f pprof --prune-nodes 1", "--prune-nodes has no effect"),
        ("-f pprof --sort touched", "try --column touched_bytes"),
        ("-f pprof --column utilization", "does not add up"),
        ("-f pprof --column touched --mode wall", "give one"),
        ("-f dot --prune-edges nan", "not a percentage"),
    ],
)
def test_flags_that_make_no_sense_are_refused(profd, shop, flags, message):
    done = profd.profctl("export", shop, *flags.split(), check=False)
    assert done.returncode == 2 and message in done.stderr
