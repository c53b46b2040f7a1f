"""--mode wall gives the time that an endpoint's requests took, also under an event loop."""

import json

import pytest

from cli.profiles import NS, chunk, frame, row, save
from cli.web import library, serving

ASYNC, POOLED, BY_HAND = "GET /async", "GET /pooled", "GET /by-hand"
QUERY, WORK, FETCH, HAND_OVER = 2, 4, 6, 8
[POOL] = library("anyio/_backends/_asyncio.py", "AsyncIOBackend.run_sync_in_worker_thread")
[IDLE] = library("asyncio/selectors.py", "select")


def at(line):
    return frame(f"f{line}", "/srv/site.py", line - 1, line)


def awaiting(endpoint, leaf, seconds):
    return serving(endpoint, row(leaf)) | {"task": "request", "await_s": round(seconds * NS)}


def save_service(path, query_s=0.7):
    """Each second, the requests of the three endpoints take 0.8, 0.6 and 0.5 s."""
    rows = [
        awaiting(ASYNC, at(QUERY), query_s),
        serving(ASYNC, row(at(QUERY), python=0.1)) | {"task": "request"},
        awaiting(POOLED, POOL, 0.4),
        awaiting(POOLED, at(FETCH), 0.2),
        serving(POOLED, row(at(WORK), tid=2, python=0.1, wait=0.3)),
        awaiting(BY_HAND, at(HAND_OVER), 0.3),
        awaiting(BY_HAND, at(FETCH), 0.2),
        serving(BY_HAND, row(at(WORK), tid=3, python=0.3)),
        row(IDLE, wait=5),
        awaiting("", IDLE, 3),
    ]
    measured = ["await_s", "gil_wait_s", "sleep_wait_s"]
    return save(path, (chunk(second, rows, measured=measured) for second in range(10)))


@pytest.fixture
def saved(scratch):
    return save_service(scratch / "service.profd")


def screen(profd, *args):
    lines = profd.profctl(*args, env={"COLUMNS": "80"}).stdout.splitlines()
    first = next(i for i, line in enumerate(lines) if "SHARE" in line)
    return [line.split() for line in lines[first + 1 :]]


def test_endpoints_rank_by_the_time_of_their_requests_and_idle_time_comes_last(profd, saved):
    flags = "--by", "endpoint", "--mode", "wall"
    rows = profd.report(saved, *flags)["rows"]
    assert [(each["endpoint"], each["wall_s"]) for each in rows] == [
        (ASYNC, 8),
        (POOLED, 6),
        (BY_HAND, 5),
        ("", 50),
    ]
    shown = screen(profd, "report", saved, *flags)
    assert [words[0] for words in shown] == ["42.1%", "31.6%", "26.3%", "-"]
    assert "await" in shown[0]
    rows = profd.report(saved, "--by", "endpoint")["rows"]
    assert [each["wait_s"] for each in rows if each["endpoint"] == ASYNC] == [0]


@pytest.mark.parametrize(
    "endpoint, expected",
    [
        (ASYNC, {QUERY: 8}),
        (POOLED, {WORK: 4, FETCH: 2}),
        (BY_HAND, {WORK: 3, HAND_OVER: 3, FETCH: 2}),
    ],
)
def test_an_endpoints_lines_have_what_they_awaited(profd, saved, endpoint, expected):
    rows = profd.report(saved, "--endpoint", endpoint, "--mode", "wall", "--mine")["rows"]
    assert {each["line"]: each["wall_s"] for each in rows if each["wall_s"]} == expected


def test_shares_are_of_the_chosen_endpoint(profd, saved):
    for view in "report", "tree":
        shown = screen(profd, view, saved, "--endpoint", POOLED, "--mode", "wall")
        assert [words[0] for words in shown] == ["66.7%", "33.3%"]


def test_diff_finds_an_endpoint_that_awaits_longer(profd, scratch, saved):
    sides = saved, save_service(scratch / "slower.profd", query_s=3.1)
    done = profd.profctl("diff", *sides, "--by", "endpoint", "--mode", "wall", "--json")
    changed = [each for each in json.loads(done.stdout)["rows"] if each["significant"]]
    assert [(each["endpoint"], each["change"]) for each in changed] == [(ASYNC, pytest.approx(3))]
    said = profd.profctl("diff", *sides, "--endpoint", ASYNC).stderr
    assert said.count("this is only what") == 1
