"""Call trees, and traces from saved steps in which every time is known."""

import json

import pytest
from pytest import approx

from cli import profiles, web
from cli.profiles import MB, NO_PID, NS, chunk, frame, process, row
from cli.service import START_NS
from cli.steps import AWAITING, ENDED, WAITING, call, step


def tree(profd, *args):
    return json.loads(profd.profctl("tree", "--json", *args).stdout)["rows"]


def outline(rows, own="cpu_s", total="cpu_total_s"):
    return [
        ("  " * each["depth"] + each.get("function", "..."), each[own], each.get(total))
        for each in rows
    ]


def test_top_down_has_own_and_total_time(profd, shop):
    assert outline(tree(profd, shop)) == [
        ("<module>", 0, 8),
        ("  serve", 0, 8),
        ("    Cart.total", 5, 7),
        ("      JSONEncoder.encode", 2, 2),
        ("    grow", 1, 1),
    ]
    assert profd.profctl("tree", shop).stdout.split("\n")[-4:-1] == [
        " 87.5%  7.000s  5.000s    ├ Cart.total            shop.py:4",
        " 25.0%  2.000s  2.000s    │ └ JSONEncoder.encode  json/encoder.py:183",
        " 12.5%  1.000s  1.000s    └ grow                  shop.py:8",
    ]


def test_inverted_starts_at_own_time_and_splits_it_by_caller(profd, scratch):
    a, b, leaf, below = (frame(name, "/a.py", n, n) for n, name in enumerate("abcd", 1))
    rows = [row(a, leaf, python=1), row(b, leaf, python=3), row(a, leaf, below, python=2)]
    path = profiles.save(scratch / "a.profd", [chunk(0, rows)])

    assert outline(tree(profd, path, "--inverted")) == [
        ("c", 4, 6),
        ("  b", 3, 3),
        ("  a", 1, 3),
        ("d", 2, 2),
        ("  c", 2, 2),
        ("    a", 2, 2),
    ]


def test_recursion_counts_once_and_fits_the_screen(profd, scratch):
    path = profiles.save_recursion(scratch)

    assert outline(tree(profd, path, "--inverted", "--depth", 2)) == [
        ("pong", 1.5, 2),
        ("  ping", 1.5, 2),
        ("ping", 0.5, 2),
        ("  pong", 0.5, 2),
    ]
    lines = profd.profctl("tree", path, env={"COLUMNS": "80"}).stdout.splitlines()[-300:]
    assert all(" ping" in line or " pong" in line for line in lines) and "+290 " in lines[-1]


def test_pruning_adds_up_what_it_leaves_out(profd, shop):
    assert outline(tree(profd, shop, "--prune-nodes", "30%"))[2:] == [
        ("    Cart.total", 5, 7),
        ("      ...", 2, 2),
        ("    ...", 1, 1),
    ]


def test_filters_fold_modules_away(profd, shop):
    assert outline(tree(profd, shop, "--mine"))[2:] == [
        ("    Cart.total", 7, 7),
        ("    grow", 1, 1),
    ]
    assert outline(tree(profd, shop, "--exclude", "serve", "--exclude", "json/*")) == [
        ("<module>", 0, 8),
        ("  Cart.total", 5, 7),
        ("    [filtered out]", 2, 2),
        ("  grow", 1, 1),
    ]


def test_modes_columns_and_groupings(profd, shop):
    assert outline(tree(profd, shop, "-i"), "wall_s", "wall_total_s")[1] == ("  serve", 9, 20)
    touched = tree(profd, shop, "--column", "touched")
    assert outline(touched, "touched_bytes", "touched_total_bytes")[2:] == [
        ("    grow", 20 * MB, 20 * MB)
    ]
    assert [each["line"] for each in tree(profd, shop, "--by", "line", "--depth", 2)] == [
        16,
        12,
        13,
    ]
    assert "worker-1" in tree(profd, shop, "-t", "--depth", 1)[1]["function"]


def test_names_stay_text(profd, scratch):
    for flags in ((), ("--inverted", "--by", "thread")):
        done = profd.profctl("tree", profiles.save_odd(scratch), *flags)
        assert "étape" in done.stdout and not profiles.steering_characters(done.stdout)


def save_steps(path, steps, seconds=range(10), **more):
    return profiles.save(
        path,
        [
            chunk(n, steps=[s for s in steps if (s["time_ns"] - START_NS) // NS == n], **more)
            for n in seconds
        ],
        windows=[{"name": "job", "start_ns": START_NS + 2 * NS, "end_ns": START_NS + 6 * NS}],
    )


def spans(profd, *args, task=None):
    return [
        (
            "  " * each["depth"] + each.get("function", f"[{each.get('window')}]"),
            (each["start_ns"] - START_NS) / NS,
            (each["end_ns"] - START_NS) / NS,
        )
        for each in tree(profd, "--trace", *args)
        if each.get("task_name") == task
    ]


def test_a_call_lasts_while_its_callers_stay_on_their_lines(profd, scratch):
    steps = [
        step(0, call("main", 1), call("f", 10)),
        step(1, call("main", 1), call("f", 11), state=WAITING),
        step(1.5, call("main", 1), call("f", 11), call("g", 20)),
        step(2, call("main", 2), call("f", 10), windows="job\n"),
        step(4, call("main", 3), call("g", 20), windows="job\n"),
        step(6, call("main", 4), call("g", 20)),
        step(7, state=ENDED),
    ]
    path = save_steps(scratch / "a.profd", steps)
    inside = [("  [job]", 2, 6), ("    f", 2, 4), ("    g", 4, 6)]

    assert spans(profd, path) == [
        ("main", 0, 7),
        ("  f", 0, 2),
        ("    g", 1.5, 2),
        *inside,
        ("  g", 6, 7),
    ]
    assert tree(profd, path, "--trace")[1]["wait_s"] == approx(0.5)
    assert tree(profd, path, "--trace", "--mode", "wall", "-F") == tree(profd, path, "--trace")
    assert spans(profd, path, "--limit", 2) == [("main", 0, 7), inside[0]]
    assert spans(profd, path, "--exclude", "f")[:2] == [("main", 0, 7), ("  g", 1.5, 2)]
    assert spans(profd, path, "--since", "@1700000006") == [("main", 6, 7), ("  g", 6, 7)]
    selected = [("[job]", 2, 6), ("  main", 2, 6), *inside[1:]]
    assert spans(profd, path, "--window", "job") == selected
    profd.profctl("export", path, "--window", "job", "-o", scratch / "b.profd")
    assert spans(profd, scratch / "b.profd") == selected
    screen = profd.profctl("tree", "--trace", path)
    assert "  2.000   4.000   2.000       -  │ ├ f " in screen.stdout
    assert "sampling interval" in screen.stdout


def test_a_windows_edge_cuts_no_call_that_it_need_not(profd, scratch):
    steps = [
        step(0, call("main", 1), call("f", 10)),
        step(1, call("main", 1), call("f", 10), windows="a\n"),
        step(1.01, call("main", 2), call("g", 20), windows="a\n"),
        step(2, call("main", 2), call("g", 20)),
        step(2.01, call("main", 3)),
        step(3, call("main", 4), call("f", 10), windows="b\n"),
        step(4, state=ENDED),
    ]

    assert spans(profd, save_steps(scratch / "a.profd", steps)) == [
        ("main", 0, 4),
        ("  f", 0, 1.01),
        ("  [a]", 1.01, 2.01),
        ("    g", 1.01, 2.01),
        ("  [b]", 3, 4),
        ("    f", 3, 4),
    ]


def test_a_task_goes_on_across_its_awaits_and_its_thread_does_not(profd, scratch):
    loop = call("main", 1), frame("Handle._run", "/usr/lib/python3.11/asyncio/events.py", 78, 80)
    own = call("handle", 5), call("fetch", 9)
    task = {"task_id": 7, "task_name": "Task-1", "task": "handle"}
    steps = [
        step(0, *loop, *own, **task),
        step(1, *own, call("sleep", 30), state=AWAITING, **task),
        step(1, loop[0], state=WAITING),
        step(4, *loop, *own, **task),
        step(5, state=ENDED, **task),
        step(5, loop[0], state=WAITING),
    ]
    path = save_steps(scratch / "a.profd", steps)
    whole = [("handle", 0, 5), ("  fetch", 0, 5), ("    sleep", 1, 4)]

    assert spans(profd, path, task="Task-1") == spans(profd, path, "--mine", task="Task-1") == whole
    assert [each[1:] for each in spans(profd, path) if "fetch" in each[0]] == [(0, 1), (4, 5)]
    assert tree(profd, path, "--trace")[-3]["await_s"] == 3


def test_a_span_does_not_cross_a_gap_or_outlive_its_host(profd, scratch):
    other = process(NO_PID, start=1000)
    steps = [step(0, call("f", 1)), step(7, call("f", 1))]
    a = save_steps(scratch / "a.profd", steps, [0, 1, 7, 8])
    assert spans(profd, a) == [("f", 0, 2), ("f", 7, 9)]

    b = save_steps(
        scratch / "b.profd", [step(0.5, call("g", 1), owner=other)], [0], rss=[(other, MB)]
    )
    profd.profctl("merge", a, b, "-o", scratch / "all.profd")
    assert spans(profd, scratch / "all.profd") == [("g", 0.5, 1), ("f", 0, 2), ("f", 7, 9)]


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        ("tree --trace", 1, "profd attach --timeline"),
        ("export -f chrometrace", 1, "profd attach --timeline"),
        ("tree --trace --inverted", 2, "no effect"),
        ("tree --limit 3", 2, "--prune-nodes"),
        ("tree --column utilization", 2, "does not add up"),
    ],
)
def test_mistakes_are_named(profd, shop, words, status, advice):
    done = profd.profctl(*words.split(), shop, check=False)

    assert (done.returncode, advice in done.stderr) == (status, True), done.stderr
    assert list(profd.cwd.iterdir()) == []


def screen_rows(profd, *args, columns=200):
    lines = profd.profctl("tree", *args, env={"COLUMNS": str(columns)}).stdout.splitlines()
    first = next(i for i, line in enumerate(lines) if "FUNCTION" in line)
    return [" ".join(line.split()[1:]) for line in lines[first + 1 :]]


def test_library_frames_that_pass_a_call_on_are_folded_and_their_other_calls_stay(profd, scratch):
    server = web.library("server/loop.py", "s1", "s2", "s3", "s4")
    view, orm = frame("view", "/a.py", 1, 2), web.library("orm/q.py", "get", "o1", "o2", "o3", "io")
    launcher, [parse] = web.SERVER[0], web.library("server/http.py", "parse")
    rows = [
        row(launcher, *server[:2], python=0.1),
        row(launcher, *server[:3], parse, python=0.4),
        row(launcher, *server, view, python=1.5),
        row(launcher, *server, view, *orm, python=8),
    ]
    path = profiles.save(scratch / "a.profd", [chunk(0, rows)])

    assert screen_rows(profd, path) == [
        "10.000s 0.100s … 5 frames: gunicorn to server",
        "9.500s 1.500s ├ view a.py:1",
        "8.000s - │ └ get orm/q.py:1",
        "8.000s - │ └ … 3 frames: orm",
        "8.000s 8.000s │ └ io orm/q.py:1",
        "0.400s 0.400s └ parse server/http.py:1",
    ]
    assert len(screen_rows(profd, path, "--depth", 2)) == 3
    assert len(screen_rows(profd, path, "--unfold")) == len(tree(profd, path)) == 12
    assert screen_rows(profd, path, "--inverted")[:5] == [
        "8.000s 8.000s io orm/q.py:1",
        "8.000s 8.000s └ … 4 frames: orm",
        "8.000s 8.000s └ view a.py:1",
        "8.000s 8.000s └ … 4 frames: server",
        "8.000s 8.000s └ <module> gunicorn:1",
    ]


@pytest.mark.parametrize("columns", [80, 100, 120, 160])
def test_no_name_is_cut_short_by_the_depth_of_its_row(profd, scratch, columns):
    path = "/srv/" + "long_name_" * 8 + ".py"
    stack = [frame(f"handle_step_{number:02}", path, number, number) for number in range(1, 90)]
    saved = profiles.save(scratch / "a.profd", [chunk(0, [row(*stack, python=1)])])
    shown = screen_rows(profd, saved, columns=columns)
    assert all(each["function"] in line for each, line in zip(stack, shown)) and len(shown) == 89


def test_a_template_keeps_its_lines_and_what_leads_to_them_is_folded(profd, scratch):
    nodes = web.library("django/template/base.py", "n1", "n2", "n3")
    handler = web.library("django/core/handlers/base.py", "h1", "h2")
    loop, cell = (frame("<template>", "/list.html", 1, line) for line in (3, 5))
    middleware = frame("timing", "/a.py", 1, 2)
    stack = middleware, *web.INNER, *handler, loop, *nodes, cell
    path = profiles.save(scratch / "a.profd", [chunk(0, [row(*stack, python=1)])])

    assert screen_rows(profd, path) == [
        "1.000s - timing a.py:1",
        "1.000s - └ … 3 frames: django/core",
        "1.000s - └ <template> list.html:3",
        "1.000s - └ … 3 frames: django/template",
        "1.000s 1.000s └ <template> list.html:5",
    ]
