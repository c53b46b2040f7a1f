"""tracemalloc's snapshots in both directions, against the tracemalloc of each CPython."""

import json
import os
import pickle
import shutil
import tracemalloc

import pytest

from cli import profiles
from cli.profiles import MB, NS, ODD_FILE, chunk, frame, row
from cli.service import HEAP, START_NS, native
from support import interpreters, tool
from support.paths import TARGETS

LOAD = """
import json, sys, tracemalloc
a, b = map(tracemalloc.Snapshot.load, sys.argv[1:])
only = b.filter_traces([tracemalloc.Filter(True, "/app.py", all_frames=True)])
stacks, changes = b.statistics("traceback"), b.compare_to(a, "lineno")
print(json.dumps({
    "stacks": [[[f.lineno for f in s.traceback], s.size, s.count] for s in stacks],
    "files": [s.traceback[0].filename for s in b.statistics("filename")],
    "changes": [[s.traceback[0].lineno, s.size_diff, s.count_diff] for s in changes],
    "filtered": len(only.traces),
}))
"""


def second_of(n):
    main = frame("<module>", "/app.py", 1, 9)
    rows = [
        {
            **row(main, frame("keep", "/app.py", 2, 3), native("malloc", "/lib/libc.so.6")),
            "live_bytes": 1_000_003 * (n + 1),
            "live_count": 1000 * (n + 1),
        },
        {**row(main), "live_bytes": 5000 * MB, "live_count": 1},
        {**row(frame("f", ODD_FILE, 1, 7)), "live_bytes": 10, "live_count": 2},
    ]
    state = {"process": profiles.PROCESS, "time_ns": START_NS + (n + 1) * NS}
    return chunk(n, rows, measured=HEAP, heaps=[state])


@pytest.fixture
def saved(scratch):
    return profiles.save(scratch / "a.profd", map(second_of, range(6)))


def ask(profd, *args):
    return json.loads(profd.profctl(*args, "--json").stdout)


def by_stack(report, *columns):
    """In the shape in which dumping.py prints what tracemalloc says."""

    def path(text):
        return os.fsencode(text.replace("\\xe9", "\udce9")).hex()

    return sorted(
        [[[path(each["file"]), each["line"]] for each in found["stack"]]]
        + [found[column] for column in columns]
        for found in report["rows"]
    )


def make_dumps(profd, python, folder):
    folder.mkdir()
    # The script backdates its dumps, and source is quoted only if it is older than they are.
    script = shutil.copy(TARGETS / "dumping.py", folder.parent)
    os.utime(script, (0, 0))
    return json.loads(profd.run([python, script, folder]).stdout)


def test_both_directions_in_each_version(profd, saved, python):
    a, b, dumps = (saved.with_name(name) for name in ("a.profile", "b.profile", "dumps"))
    profd.profctl("export", saved, "--python", python.name, "--until", "@1700000002", "-o", a)
    profd.profctl("export", saved, "--python", python.name, "-o", b)
    loaded = json.loads(profd.run([python, "-c", LOAD, a, b]).stdout)

    assert loaded["stacks"] == [[[9], 5000 * MB, 1], [[9, 3], 6_000_018, 6000], [[7], 10, 2]]
    assert loaded["changes"][0] == [3, 4_000_012, 4000] and loaded["filtered"] == 6001
    assert not profiles.steering_characters("".join(loaded["files"]))
    again = ask(profd, "report", b, "--by", "stack")["rows"]
    assert [[each["live_bytes"], each["live_count"]] for each in again] == [
        sizes for _, *sizes in loaded["stacks"]
    ]

    truth = make_dumps(profd, python, dumps)
    report = ask(profd, "report", dumps / "dump-10", "--by", "stack")
    assert by_stack(report, "live_bytes", "live_count") == sorted(truth["live"][1])
    assert "cpu_s" not in report["totals"] and "alloc_bytes" not in report["totals"]
    assert "python_live_bytes" not in report["heap"]


def test_a_folder_of_dumps_is_a_target(profd, scratch):
    dumps = scratch / "dumps"
    truth = make_dumps(profd, interpreters.SYSTEM, dumps)
    (dumps / "README").write_text("taken on Tuesday\n")
    sizes = [sum(size for _, size, _ in live) for live in truth["live"]]

    def changes(*flags):
        return by_stack(
            ask(profd, "growth", dumps, "--imports", *flags), "growth_bytes", "growth_count"
        )

    def expected(pair):
        return sorted(each for each in truth["changes"][pair] if each[1] or each[2])

    timeline = ask(profd, "timeline", dumps)["rows"]
    assert [(each["slot"], each["live_bytes"]) for each in timeline] == list(enumerate(sizes))
    assert [each["time_ns"] for each in timeline] == [START_NS + n * 60 * NS for n in range(3)]
    assert ask(profd, "timeline", dumps, "--slot", 1)["rows"][0]["file"].endswith("dump-10")
    assert ask(profd, "report", dumps)["totals"]["live_bytes"] == sizes[2]
    assert ask(profd, "report", dumps, "--slot", 0)["totals"]["live_bytes"] == sizes[0]
    assert ask(profd, "peak", dumps)["peak"]["bytes"] == max(sizes)
    assert changes() == changes("--slot", 2, "--baseline") == expected("0-2")
    assert changes("--slot", 2) == expected("1-2")
    repeated = profd.profctl(
        "growth", dumps, "--every", "1m", "--imports", "--json"
    ).stdout.splitlines()
    assert [by_stack(json.loads(each), "growth_bytes", "growth_count") for each in repeated] == [
        expected("0-1"),
        expected("1-2"),
    ]
    # By its bare name too, where no recording has that.
    screen = profd.profctl("report", "dumps", cwd=scratch)
    assert "bytes(1000)" in screen.stdout and "CPU" not in screen.stdout
    assert "passed over" in screen.stderr

    graph = profd.profctl("export", dumps, "--slot", 1, "-f", "dot", "-o", "-").stdout
    assert f"{sizes[1] / MB:.1f} MiB" in graph and "estimated" not in graph
    assert "dumping.py:13" in profd.run([tool("dot"), "-Tplain"], input=graph).stdout
    for words, advice in [
        ("report --slot 3", "from 0 to 2"),
        ("growth --slot 0", "two dumps"),
        ("leaks", "profctl growth"),
        ("export -f pstats", "-f dot"),
        ("export -f html", "-f dot"),
    ]:
        done = profd.profctl(*words.split(), dumps, check=False)
        assert done.returncode and advice in done.stderr


def test_every_writes_numbered_files_after_those_that_are_there(profd, saved):
    folder = saved.with_name("out")
    names = [f"heap-0000{n}.profile" for n in range(5)]
    first = profd.profctl("export", saved, "-f", "tracemalloc", "--every", "2s", "-o", folder)
    profd.profctl("export", saved, "--every", "3s", "-o", folder)

    assert first.stdout.split() == [str(folder / name) for name in names[:3]]
    assert sorted(os.listdir(folder)) == names
    counts = [len(tracemalloc.Snapshot.load(folder / name).traces) for name in names]
    assert counts == [2003, 4003, 6003, 3003, 6003]
    assert (folder / names[1]).stat().st_mtime_ns == START_NS + 4 * NS
    assert "one second apart" in profd.profctl("timeline", folder).stderr


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_pickle_is_data_and_never_runs(profd, scratch, protocol):
    path, trap = scratch / "dump", Trap(scratch / "ran")
    good = (0, 4096, (("/a.py", 3),), 1)
    loop = []
    loop.append(loop)
    whole = pickle.dumps(tracemalloc.Snapshot([good] * 3, 1), protocol)
    path.write_bytes(whole)
    assert ask(profd, "report", path)["totals"]["live_bytes"] == 3 * 4096

    for data, advice in [
        (pickle.dumps(trap, protocol), "no tracemalloc snapshot"),
        (pickle.dumps(tracemalloc.Snapshot([good, trap], 1), protocol), "trace 1"),
        (pickle.dumps(tracemalloc.Snapshot([(0, -1, good[2], 1)], 1), protocol), "trace 0"),
        (pickle.dumps(tracemalloc.Snapshot(loop, 1), protocol), "trace 0"),
        (pickle.dumps({"weights": 0.5}, protocol), "opcode"),
        (whole[:-9], "truncated"),
        (whole * 2, "more after"),
    ]:
        path.write_bytes(data)
        done = profd.profctl("report", path, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert advice in done.stderr and str(path) in done.stderr
    assert not trap.path.exists()
