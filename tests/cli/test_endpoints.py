"""--by endpoint and --endpoint in every view, and what --mine makes of frameworks."""

import json
import pstats
import re

import pytest

from cli import profiles, web
from cli.profiles import MB, chunk, frame, row, save
from cli.web import LIST, MAIL, ORDER, PATTERN, serving


@pytest.fixture
def saved(scratch):
    return web.save_site(scratch)


def ask(profd, *args):
    return json.loads(profd.profctl(*args, "--json").stdout)


def by_endpoint(rows, key):
    return {each["endpoint"]: each[key] for each in rows}


def test_cpu_waits_and_heap_add_up_by_endpoint(profd, saved):
    rows = profd.report(saved, "--by", "endpoint")["rows"]
    assert by_endpoint(rows, "cpu_s") == {LIST: 4, ORDER: 3, MAIL: 1, PATTERN: 0.5, "": 0}
    assert by_endpoint(rows, "wait_s") == {LIST: 0, ORDER: 2, MAIL: 0, PATTERN: 0, "": 5}
    assert by_endpoint(rows, "await_s")[PATTERN] == 7
    assert by_endpoint(rows, "alloc_bytes")[ORDER] == 10 * MB
    shown = profd.profctl("report", saved, "--by", "endpoint", env={"COLUMNS": "80"}).stdout
    assert all(word in shown for word in ("ENDPOINT", "WAIT", "AWAIT", ORDER, "[no endpoint]"))
    threads = profd.report(saved, "--by", "thread")["rows"]
    assert [each["cpu_s"] for each in threads] == [8.5]


@pytest.mark.parametrize(
    "patterns, expected",
    [
        ([ORDER], {ORDER}),
        (["/orders/*"], {ORDER, LIST}),
        (["/orders/"], {LIST}),
        (["GET *"], {ORDER, LIST}),
        ([PATTERN], {PATTERN}),
        (["/items/(?P<id>[^/]+)*"], {PATTERN}),
        (["send_mail", "/orders/"], {MAIL, LIST}),
        (["*"], {ORDER, LIST, PATTERN, MAIL}),
        (["[no endpoint]"], {""}),
    ],
)
def test_a_glob_fits_with_or_without_the_method(profd, saved, patterns, expected):
    flags = [word for pattern in patterns for word in ("--endpoint", pattern)]
    report = profd.report(saved, "--by", "endpoint", *flags)
    assert {each["endpoint"] for each in report["rows"]} == expected
    assert not any("matches nothing" in note for note in report["notes"])


def test_a_glob_that_fits_nothing_names_what_there_is(profd, saved, shop):
    for command in "report", "tree", "timeline", "growth":
        for others in [], ["--endpoint", LIST]:
            said = profd.profctl(command, saved, "--endpoint", "/order", *others).stderr
            assert said.count("--endpoint /order matches nothing") == 1, command
            assert ORDER in said and MAIL in said
    assert "no request or task was seen" in profd.profctl("report", shop, "--endpoint=/").stderr


def test_a_plain_report_mentions_endpoints_only_where_there_are_some(profd, saved, shop):
    assert "4 endpoints. Try --by endpoint" in profd.profctl("report", saved).stderr
    assert "endpoint" not in profd.profctl("report", shop).stderr


def test_tree_annotate_and_timeline_take_an_endpoint(profd, saved):
    roots = ask(profd, "tree", saved, "--by", "endpoint")["rows"]
    assert [each["function"] for each in roots if not each["depth"]][:2] == [LIST, ORDER]
    assert ask(profd, "annotate", saved, "--endpoint", ORDER)["totals"]["cpu_s"] == 3
    slots = ask(profd, "timeline", saved, "--slot", "5s", "--endpoint", ORDER)["rows"]
    assert [each["cpu_s"] for each in slots] == [1.5, 1.5]
    assert [each["heap_bytes"] for each in slots] == [5 * MB, 10 * MB]
    slots = ask(profd, "timeline", saved, "--slot", "5s", "--by", "endpoint")["rows"]
    assert [by_endpoint(each["endpoints"], "await_s")[PATTERN] for each in slots] == [3.5, 3.5]
    lines = profd.profctl("timeline", saved, "--by", "endpoint").stdout.splitlines()
    assert [line.split()[:2] for line in lines if line.endswith(ORDER)] == [["30.0", "20.0"]]


def test_the_heap_views_take_an_endpoint(profd, scratch):
    saved = web.save_site(scratch, seconds=60)
    growth = ask(profd, "growth", saved, "--by", "endpoint")["rows"]
    assert by_endpoint(growth, "growth_bytes") == {ORDER: 60 * MB}
    assert ORDER in profd.profctl("growth", saved, "--by", "endpoint").stdout
    peak = ask(profd, "peak", saved, "--by", "endpoint")["rows"]
    assert by_endpoint(peak, "at_peak_bytes") == {ORDER: 60 * MB}
    [leak] = ask(profd, "leaks", saved, "--by", "endpoint")["rows"]
    assert (leak["endpoint"], leak["leak_bytes_per_s"]) == (ORDER, MB)
    assert "1 endpoint leaks" in profd.profctl("leaks", saved, "--by", "endpoint").stdout
    [leak] = ask(profd, "leaks", saved, "--endpoint", ORDER, "--mine")["rows"]
    assert leak["line"] == 8
    assert not ask(profd, "leaks", saved, "--endpoint", LIST)["rows"]
    assert profd.profctl("leaks", saved, "--by", "line", check=False).returncode == 2


def test_diff_names_the_endpoint_that_changed(profd, scratch):
    work = frame("work", "/a.py", 1, 2)
    sides = [
        save(
            scratch / f"{cpu}.profd",
            (
                chunk(
                    second,
                    [serving(ORDER, row(work, python=cpu)), serving(LIST, row(work, python=0.2))],
                )
                for second in range(30)
            ),
        )
        for cpu in (0.2, 0.6)
    ]
    rows = ask(profd, "diff", *sides, "--by", "endpoint")["rows"]
    assert by_endpoint(rows, "significant") == {ORDER: True, LIST: False}
    assert by_endpoint(rows, "change")[ORDER] == pytest.approx(2)
    assert ORDER in profd.profctl("diff", *sides, "--by", "endpoint").stdout
    assert not ask(profd, "diff", *sides, "--endpoint", LIST)["totals"]["significant"]


def test_exports_have_the_endpoint_at_their_root(profd, saved):
    def export(kind, *flags):
        return profd.profctl("export", saved, "-f", kind, "-o", "-", *flags).stdout

    counts = [line.rsplit(" ", 1) for line in export("collapsed", "--by", "endpoint").splitlines()]
    assert sum(int(count) for stack, count in counts if stack.startswith(ORDER + ";")) == 300
    assert "send_mail" not in export("collapsed", "--endpoint", "GET *")
    speedscope = json.loads(export("speedscope", "--by", "endpoint"))
    assert {each["name"] for each in speedscope["profiles"]} == {LIST, ORDER, MAIL, PATTERN}


def test_graphs_of_calls_have_each_endpoint_as_a_caller(profd, saved):
    for name in ("a.pstats", "a.dot", "a.callgrind", "a.pb.gz", "a.html"):
        profd.profctl("export", saved, "--by", "endpoint", "-o", name)

    stats = pstats.Stats(str(profd.cwd / "a.pstats")).stats
    totals = {name: total for (_, _, name), (_, _, _, total, _) in stats.items()}
    for each in profd.report(saved, "--by", "endpoint")["rows"]:
        assert totals.get(each["endpoint"] or "[no endpoint]", 0) == pytest.approx(each["cpu_s"])
    assert MAIL in (profd.cwd / "a.dot").read_text()
    assert MAIL in (profd.cwd / "a.callgrind").read_text()


def test_a_trace_shows_endpoints_and_ends_where_the_chosen_one_does(profd, scratch):
    loop, view = frame("loop", "/a.py", 1, 2), frame("view", "/a.py", 5, 6)
    second = chunk(0, [row(loop, python=1)])
    second["steps"] = [
        serving(endpoint, row(*stack)) | {"time_ns": second["start_ns"] + at * profiles.NS // 10}
        for at, endpoint, stack in [(0, "", [loop]), (2, ORDER, [loop, view]), (5, "", [loop])]
    ]
    path = save(scratch / "steps.profd", [second])

    def spans(*flags):
        rows = ask(profd, "tree", path, "--trace", *flags)["rows"]
        return [(each.get("endpoint") or each["function"], each["elapsed_s"]) for each in rows]

    assert spans() == [("loop", 1), (ORDER, 0.3), ("view", 0.3)]
    assert dict(spans("--endpoint", ORDER)) == {ORDER: 0.3, "loop": 0.3, "view": 0.3}
    trace = json.loads(profd.profctl("export", path, "-f", "chrometrace", "-o", "-").stdout)
    found = [each for each in trace["traceEvents"] if each["cat"] == "endpoint"]
    assert [(each["name"], each["dur"]) for each in found] == [(ORDER, 300_000)]


def test_top_groups_by_endpoint_and_opens_one(terminal, saved):
    terminal.start("top", saved)
    terminal.expect("e endpoints")
    terminal.press("e")
    terminal.expect("ENDPOINT", LIST, MAIL)
    terminal.press("Down", "Enter")
    terminal.expect(f"[endpoint {ORDER}]", "site.py:8", without="site.py:12")
    terminal.press("Escape")
    terminal.expect("ENDPOINT", MAIL)


def places(report):
    return {
        each["line"] or each["function"]: each["wall_s"]
        for each in report["rows"]
        if each["wall_s"]
    }


def test_mine_blames_neither_a_launcher_nor_a_middleware_that_passed_the_request_on(profd, saved):
    assert places(profd.report(saved, "--mine", "--mode", "wall")) == {
        f"[{LIST}]": 3.5,
        4: 0.5,
        8: 5,
        12: 1,
        15: 0.5,
        "[library code]": 5,
    }
    shown = profd.profctl("report", saved, "--mine", env={"COLUMNS": "80"}).stdout
    assert re.search(rf"\[library c.*  for {LIST}\n", shown)


@pytest.mark.parametrize(
    "script, line, packages, is_mine",
    [
        ("/usr/bin/gunicorn", 33, "/usr/lib/python3/dist-packages", False),
        ("/srv/./venv/bin/celery", 8, "/srv/venv/lib/python3.13/site-packages", False),
        ("/home/ann/.local/bin/a", 8, "/opt/pipx/venvs/a/lib/python3.13/site-packages", False),
        ("/home/ann/bin/etl", 8, "/usr/lib/python3/dist-packages", True),
        ("/srv/app/bin/job", 8, "/srv/app/venv/lib/python3.13/site-packages", True),
        ("/usr/local/bin/app", 80, "/usr/local/lib/python3.13/site-packages", True),
    ],
)
def test_a_script_of_the_users_in_a_bin_folder_is_no_launcher(
    profd, scratch, script, line, packages, is_mine
):
    root, library = frame("<module>", script, 1, line), frame("run", f"{packages}/a/b.py", 1, 2)
    path = save(
        scratch / "p.profd", [chunk(0, [row(root, library, python=1), row(root, python=2)])]
    )
    expected = {line: 3} if is_mine else {line: 2, "[library code]": 1}
    assert places(profd.report(path, "--mine", "--mode", "wall")) == expected


def blockers(profd, scratch, stacks, *flags):
    blocks = dict.fromkeys(["loop_block_s", "longest_block_s"], profiles.NS // 4)
    rows = [row(*stack, python=0.25) | blocks for stack in stacks]
    second = chunk(0, rows, measured=["await_s", *blocks])
    found = profd.report(save(scratch / "p.profd", [second]), *flags)["loop_blockers"]
    return [(each["function"], each["loop_block_s"]) for each in found]


@pytest.mark.parametrize(
    "path, dispatcher",
    [
        ("starlette/routing.py", "Router.__call__"),
        ("flask/app.py", "Flask.wsgi_app"),
        ("aiohttp/web_urldispatcher.py", "StaticResource._handle"),
    ],
)
def test_a_middleware_is_not_said_to_block_the_loop_for_the_framework(
    profd, scratch, path, dispatcher
):
    stack = [
        frame("Timing.__call__", "/srv/site.py", 1, 2),
        *web.library(path, dispatcher),
        *web.library("codec/out.py", "encode"),
    ]
    assert blockers(profd, scratch, [stack]) == [("encode", 0.25)]
    assert blockers(profd, scratch, [stack], "--mine") == [("[library code]", 0.25)]


def test_a_line_blocks_the_loop_as_one_with_its_comprehension_and_generated_code(profd, scratch):
    view = frame("view", "/srv/site.py", 1, 2)
    inner = frame("view.<locals>.<genexpr>", "/srv/site.py", 2, 2)
    generated = frame("__init__", "<string>", 1, 1)
    assert blockers(profd, scratch, [[view], [view, inner], [view, generated]]) == [("view", 0.75)]
