"""profctl slow, on saved requests in which every time is known."""

import json

import pytest

from cli import profiles, web
from cli.profiles import NS, chunk, frame, save
from cli.service import START_NS
from cli.web import LIST, MAIL, ORDER, PATTERN, library, request


@pytest.fixture
def saved(scratch):
    """One chunk of a whole minute, as a roll-up leaves it, and then one of a second."""
    source = web.write_source(scratch)
    order = [*web.dispatched(source), frame("order", source, 7, 8)]
    query = [*order, *library("db/cursor.py", "execute", "_run", "_send", "_flush", "receive")]
    generic = [*web.dispatched(source), *library("django/views/generic/list.py", "get")]
    logging = [*web.timed(source), *library("logs/out.py", "log")]
    awaiting = [frame("item", source, 14, 15), *library("asyncio/tasks.py", "sleep")]
    minute = chunk(0, web.site_rows(source, 0)) | {"end_ns": START_NS + 60 * NS}
    minute["requests"] = [
        request(ORDER, 10, (logging, "cpu", 0.01), (order, "cpu", 0.09), (query, "wait", 0.4)),
        request(LIST, 20, (generic, "cpu", 0.2), (logging, "cpu", 0.1)),
        request(PATTERN, 30, (awaiting, "await", 0.7)) | {"windows": "sale\n"},
        request(ORDER, 59, (query, "wait", 0.06)),
    ]
    last = chunk(60, requests=[request(MAIL, 60.5, (order, "wait", 12), cut_short=True)])
    windows = [{"name": "sale", "start_ns": START_NS + 29 * NS, "end_ns": START_NS + 30 * NS}]
    return save(scratch / "slow.profd", [minute, last], windows=windows)


def slow(profd, *args):
    return json.loads(profd.profctl("slow", "--json", *args).stdout)["rows"]


def took(rows):
    return [(each["endpoint"], each["duration_s"]) for each in rows]


def test_the_slowest_come_first_with_the_users_lines(profd, saved):
    rows = slow(profd, saved)
    assert took(rows) == [(MAIL, 12), (PATTERN, 0.7), (ORDER, 0.5), (LIST, 0.3), (ORDER, 0.06)]
    assert [each["cut_short"] for each in rows] == [True, False, False, False, False]
    order = rows[2]
    assert (order["cpu_s"], order["wait_s"], order["await_s"]) == (0.1, 0.4, 0)
    assert (order["end_ns"], order["unseen_s"]) == (START_NS + 10 * NS, 0.02)
    assert [
        (each["line"], each["cpu_s"], each["wait_s"], each["innermost"]["function"])
        for each in order["lines"]
    ] == [(8, 0.09, 0.4, "receive"), (4, 0.01, 0, "log")]
    assert order["lines"][0]["source"] == "return remember(fetch(key))"
    # The middleware only passed this one on, so the view's own line leads.
    assert [each["function"] for each in rows[3]["lines"]] == ["get", "middleware"]


def test_the_screen_has_each_request_and_its_main_lines(profd, saved):
    done = profd.profctl("slow", saved, env={"COLUMNS": "80"})
    lines = [line.split() for line in done.stdout.splitlines()]
    at = next(i for i, words in enumerate(lines) if words[:4] == "700 ms 720 ms".split())
    assert lines[at + 1] == "700 ms await site.py:15 await stock.reserve()".split()
    assert lines[at + 2][-2:] == ORDER.split()
    assert lines[at + 3] == "490 ms wait site.py:8 return remember(fetch(key))".split()
    assert lines[at + 4][:2] == ["300", "ms"]
    assert "(cut short)" in done.stdout and "under 50 ms are not seen" in done.stderr
    assert "a wait may be for a CPU" in done.stderr
    assert "a wait may" not in profd.profctl("slow", saved, "--endpoint", LIST).stderr


def test_time_is_exact_inside_a_long_chunk_and_filters_apply(profd, saved):
    def at(second):
        return f"@{START_NS // NS + second}"

    assert took(slow(profd, saved, "--since", at(15), "--until", at(25))) == [(LIST, 0.3)]
    assert took(slow(profd, saved, "--at", at(10))) == [(ORDER, 0.5)]
    assert took(slow(profd, saved, "--endpoint", "/orders/?*")) == [(ORDER, 0.5), (ORDER, 0.06)]
    assert took(slow(profd, saved, "--window", "sale")) == [(PATTERN, 0.7)]
    assert took(slow(profd, saved, "--limit", 1)) == [(MAIL, 12)]
    quiet = profd.profctl("slow", saved, "--since", at(40), "--until", at(50))
    assert "no request was seen to last 50 ms" in quiet.stderr
    assert "no data" in profd.profctl("slow", saved, "--since", at(99), check=False).stderr
    assert ORDER in profd.profctl("slow", saved, "--endpoint", "/nothing").stderr


def test_one_opens_as_a_tree_by_its_place_or_by_an_id_that_stays(profd, saved):
    [listed, _] = slow(profd, saved, "--endpoint", ORDER, "--mine")
    [opened] = slow(profd, saved, "--open", listed["id"])
    assert [opened] == slow(profd, saved, "--open", 3)
    assert [each["stack"][-1]["function"] for each in opened["stacks"]] == [
        "log",
        "order",
        "receive",
    ]
    profd.profctl("merge", saved, "-o", "merged.profd")
    shown = profd.profctl("slow", "merged.profd", "--open", listed["id"]).stdout
    assert f"{ORDER} took 500 ms to 520 ms" in shown
    tree = [
        line.split() for line in shown.splitlines() if line.lstrip()[:1].isdigit() and "%" in line
    ]
    assert [words[:3] for words in tree if "order" in words] == [["98.0%", "0.490s", "0.090s"]]
    assert "3 frames: db" in shown and "_flush" not in shown
    assert "_flush" in profd.profctl("slow", saved, "--open", 3, "--unfold").stdout
    for choice, status in ("6", 1), ("0123abcd", 1), ("0", 2), ("first", 2):
        assert profd.profctl("slow", saved, "--open", choice, check=False).returncode == status


def test_the_limit_holds_over_many_chunks(profd, scratch):
    stack = [frame("f", "/a.py", 1, 2)]
    chunks = [
        chunk(
            s,
            requests=[
                request(ORDER, s + 0.5, (stack, "cpu", (i * 61 + s * 7) % 4000 / 1000))
                for i in range(60)
            ],
        )
        for s in range(60)
    ]
    every = sorted(
        ((r["end_ns"] - r["start_ns"]) / NS for c in chunks for r in c["requests"]), reverse=True
    )
    rows = slow(profd, save(scratch / "many.profd", chunks), "--limit", 20)
    assert [each["duration_s"] for each in rows] == every[:20]


def test_a_program_without_requests_is_told_so_and_names_stay_text(profd, shop, scratch):
    assert "no request or task was seen" in profd.profctl("slow", shop).stderr
    odd = frame(profiles.ODD_NAME, profiles.ODD_FILE, 1, 2)
    made = request(odd["file"], 0.5, ([odd], "cpu", 0.1))
    path = save(scratch / "odd.profd", [chunk(0, requests=[made, made | {"parts": []}])])
    assert "100 ms found no line" in profd.profctl("slow", path).stdout
    for flags in [], ["--open", 1], ["--open", 2], ["--endpoint", "x"]:
        done = profd.profctl("slow", path, *flags)
        assert "données" in done.stdout + done.stderr
        assert not profiles.steering_characters(done.stdout + done.stderr)
