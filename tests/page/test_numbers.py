"""The page works its numbers out by itself, and they are profctl's."""

import json
import random
import re

import pytest
from pytest import approx

from cli.profiles import NS, chunk, frame, process, row, save
from cli.service import START_NS, plus
from formats.readers import export
from page import store
from page.agreement import assert_changes_agree, assert_figures_agree, assert_rows_agree, close
from page.store import FIRST, SECOND, THIRD, flag, iso
from support.browsers import in_both

# Each is a part of the page's address, and the flags that mean the same.
TIMES = [({}, [])] + [
    ({"time": f"{iso(start)}..{iso(end)}"}, ["--since", flag(start), "--until", flag(end)])
    for start, end in [(9, 15), (12, 13), (14, 28), (13, 40), (26, 36)]
]
PICKS = [
    ({}, []),
    ({"thread": FIRST + 1}, ["--thread", FIRST + 1]),
    ({"endpoint": store.ORDER}, ["--endpoint", store.ORDER]),
    (
        {"endpoint": store.CHECKOUT, "thread": FIRST + 1},
        ["--endpoint", "P*", "--thread", FIRST + 1],
    ),
]
MINE = [({}, []), ({"mine": 1}, ["--mine"])]


def joined(*parts):
    return {k: v for view, _ in parts for k, v in view.items()}, sum((f for _, f in parts), [])


def assert_agrees(profd, page, target, view, flags, by):
    wanted = profd.report(*target, "--mode", "wall", "--by", by, *flags)
    if "--endpoint" in flags:
        # For an endpoint, the wall mode counts awaiting as waiting. The page shows the two apart.
        for each in wanted["rows"]:
            each["wait_s"] -= each["await_s"]
    page.go(**view)
    assert_figures_agree(page, wanted)
    if "--endpoint" in flags:
        counts = f"{wanted['totals']['samples']:,} of {wanted['samples']['taken']:,} sample"
        assert counts in page.text("#figure-recorded")
    page.go(**view, tab="table", by=by)
    assert_rows_agree(page, wanted)


@in_both
@pytest.mark.long
def test_every_slice_has_the_numbers_of_a_report(profd, page, saved, report):
    slices = [joined(time, pick, mine) for time in TIMES for pick in PICKS for mine in MINE]
    slices += [
        joined(time, ({"window": name}, ["--window", name]), mine)
        for time, mine in zip((TIMES[0], TIMES[3]), MINE)
        for name in ("sale", "pay")
    ]
    page.open(report)
    for turn, (view, flags) in enumerate(slices):
        if page.driver.name == "chrome" or turn % 7 == 0:
            print(flags)
            assert_agrees(profd, page, [saved], view, flags, ("function", "line")[turn % 3 > 0])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--exclude", "json.py", "--exclude", "*.so"], "without json.py, without *.so"),
        (["--include", "store.py", "--thread", "pool-*"], "only thread pool-*, only code in store"),
        (["--mine", "--include", "store.py", "--since", flag(5)], "own code"),
        (["--window", "sale"], "only window sale"),
    ],
)
def test_the_filters_of_an_export_stay_in_force(profd, page, saved, flags, said):
    page.open(export(profd, saved, "a.html", *flags))
    assert_agrees(profd, page, [saved], {}, flags, "line")
    view, later = TIMES[1]
    assert_agrees(profd, page, [saved], view, flags + later, "function")
    assert said in page.text("#slice")


def test_owners_and_their_lists_agree(profd, page, saved, report):
    page.open(report)
    for by, key in [("process", "pid"), ("thread", "tid"), ("task", ""), ("endpoint", "")]:
        view, flags = TIMES[3]
        wanted = profd.report(saved, "--by", by, *flags)["rows"]
        page.go(**view, tab="table", by=by, column="live_bytes")
        shown = {row["name"].split()[0] if key else row["name"]: row for row in page.table("rows")}
        assert len(shown) == len(wanted)
        for each in wanted:
            ours = shown[str(each[key]) if key else each[by] or f"[no {by}]"]
            for name in ("cpu_s", "wait_s", "live_bytes", "at_peak_bytes", "loop_block_share"):
                assert (ours[name] or 0) == close(each[name]), (by, each, name)
        listed = page.each(f"#picker-{by} data", "+e.value")
        assert listed == sorted((each["live_bytes"] for each in wanted), reverse=True)[:6]


def test_an_endpoints_wall_time_has_its_awaits_and_its_thread_pool_once(profd, page, scratch):
    view, sync = frame("view", "/a.py", 1, 2), frame("call", "/lib/python3/asgiref/sync.py", 1, 2)
    rows = [
        plus(row(view, python=0.1), task="view", await_s=0.2),
        plus(row(view, sync), task="view", await_s=0.5),
        row(frame("query", "/a.py", 5, 6), tid=7, wait=0.4),
    ]
    rows = [{**each, "endpoint": "GET /"} for each in rows]
    source = save(scratch / "p.profd", [chunk(s, rows, measured=["await_s"]) for s in range(2)])
    page.open(export(profd, source, "a.html"), tab="requests")
    assert page.table("endpoints")[0]["wall_s"] == approx(2 * 0.8)
    page.go(endpoint="GET /", tab="table")
    wanted = profd.report(source, "--endpoint", "GET /", "--mode", "wall", "-F")["rows"]
    ours = {each["name"]: each["wall_s"] for each in page.table("rows")}
    assert ours == approx({each["function"]: each["wall_s"] for each in wanted})
    assert ours["call"] == approx(2 * 0.1)


def test_a_process_has_its_own_time_and_memory(profd, page, report):
    for pid, seconds, kept in [(FIRST, 38, 40), (SECOND, 25, 25), (THIRD, 13, 15)]:
        page.open(report, process=pid)
        assert page.figures()["recorded"] == approx(seconds)
        assert 50 + kept <= page.figures()["memory"] / store.MB <= 59 + kept
        assert f"{kept}.0 MiB at the end" in page.text("#figure-heap")


def test_growth_blockers_windows_and_requests_agree(profd, page, saved, report):
    page.open(report)
    for view, flags in (TIMES[0], TIMES[3]):
        wanted = profd.report(saved, *flags)
        page.go(**view)
        growth = wanted["memory"]["pss_growth_bytes_per_s"]
        size = f"{growth / 2**20:+.1f} MiB" if abs(growth) >= 2**20 else f"{growth / 1024:+.1f} KiB"
        assert f"trend {size}/s" in page.text("#figure-memory")
        for each in wanted["loop_blockers"]:
            share = f"blocked {each['loop_block_share']:.1%} of the time"
            assert share in page.text("#findings")
        slow = json.loads(profd.profctl("slow", "--json", saved, *flags).stdout)["rows"]
        page.go(**view, tab="requests")
        by_window = {
            each["window"]: each for each in profd.report(saved, "--by", "window", *flags)["rows"]
        }
        for ours in page.table("windows"):
            theirs = by_window[ours.pop("name")]
            assert len(ours) == 7 and ours == {name: close(theirs[name]) for name in ours}
        took = [(each["Endpoint"], each["Took"]) for each in page.table("requests")]
        assert took == [(each["endpoint"], approx(each["duration_s"])) for each in slow] != []


def diff(profd, *args):
    return json.loads(profd.profctl("diff", "--json", "--per", "second", *args).stdout)


@in_both
@pytest.mark.long
def test_a_comparison_has_the_judgement_of_diff(profd, page, saved, report):
    page.open(report)
    for column in ("cpu_s", "wall_s", "alloc_bytes", "alloc_count", "live_bytes", "touched_bytes"):
        for view, flags in (MINE[0], MINE[1], PICKS[1], ({"by": "line"}, ["--by", "line"])):
            if page.driver.name == "chrome" or column == "cpu_s":
                page.go(**view, tab="compare", column=column)
                wanted = diff(profd, saved, "--mark", "deploy", "--sort", column, *flags)
                assert_changes_agree(page, wanted)
    page.go(tab="compare", before=f"{iso(2)}..{iso(5)}", after=f"{iso(27)}..{iso(36)}")
    sides = f"{saved}@{flag(2)}..{flag(5)}", f"{saved}@{flag(27)}..{flag(36)}"
    assert_changes_agree(page, diff(profd, *sides))


def test_a_rise_that_is_spread_thin_is_laid_to_its_caller_as_diff_lays_it(profd, page, scratch):
    rng, main = random.Random(3), frame("main", "/a.py", 1, 2)

    def rows(second):
        yield row(main, frame("steady", "/a.py", 3, 4), python=rng.uniform(0.2, 0.3))
        for number in range(30):
            part = frame("render", "/a.py", 5, 6), frame(f"part{number}", "/b.py", number, number)
            yield row(main, *part, python=rng.uniform(0.5, 1.5) * (0.004 if second < 10 else 0.012))

    marks = [{"name": "deploy", "time_ns": START_NS + 10 * NS}]
    chunks = [chunk(s, list(rows(s)), torn=int(s < 10)) for s in range(20)]
    for each in chunks[10:]:
        each["taken"] //= 2
    source = save(scratch / "p.profd", chunks, marks=marks)
    page.open(export(profd, source, "a.html"), tab="compare")
    assert page.table("causes")[0]["name"] == "render"
    assert_changes_agree(page, diff(profd, source, "--mark", "deploy"))
    err = profd.profctl("diff", source, "--mark", "deploy").stderr
    lost, rate = re.findall(r"\d+% of CPU samples were lost|the mean rate was \d+ Hz, not 100", err)
    assert page.each("#notes li")[:2] == [f"Before: {lost}.", f"After: {rate}."]


def test_a_chunk_that_only_overlaps_the_time_of_an_export_stays_out(profd, page, scratch):
    def chunks(name, late_ns):
        for second in range(6):
            owner, cpu_s = process(FIRST + late_ns), 0.1 * (second + 1)
            made = chunk(second, [row(frame(name, "/a.py", 1, 2), owner=owner, python=cpu_s)])
            yield {**made, **{end: made[end] + late_ns for end in ("start_ns", "end_ns")}}

    files = [
        save(scratch / f"{host}.profd", chunks(host, late_ns), host=host)
        for host, late_ns in [("a", 0), ("b", NS // 3)]
    ]
    profd.profctl("merge", *files, "-o", scratch / "both.profd")
    flags = ["--since", flag(2), "--until", flag(4)]
    page.open(export(profd, scratch / "both.profd", "a.html", *flags))
    assert page.figures()["cpu_s"] == approx(2 * (0.3 + 0.4))


def test_merged_hosts_can_be_picked(profd, page, scratch):
    files = [
        save(
            scratch / f"{host}.profd", store.chunks(scratch, start)[start:], host=host, name="store"
        )
        for host, start in [("a", 0), ("b", 10)]
    ]
    profd.profctl("merge", *files, "-o", scratch / "both.profd")
    page.open(export(profd, scratch / "both.profd", "a.html"))
    for view, flags in TIMES[:2]:
        assert_agrees(profd, page, [scratch / "both.profd"], view, flags, "line")
    page.click("#picker-host button", "b")
    assert_rows_agree(page, profd.report(files[1], "--mode", "wall", *flags))
