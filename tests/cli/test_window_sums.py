"""--by window, globs and diff --per window, on saved files in which every number is known."""

import json

import pytest
from pytest import approx

from cli.profiles import NS, chunk, row, save
from cli.service import START_NS
from cli.traffic import QUERY, SERVE, WORK, Load, assert_figures, openings, seconds_of

USUAL = {"/orders": Load(50, 0.004, 0.006), "/health": Load(100, 0.001)}


def by_window(profd, *flags):
    return {each["window"]: each for each in profd.report("--by", "window", *flags)["rows"]}


def test_figures_survive_filters_exports_and_merges(profd, scratch):
    early, late = list(seconds_of(USUAL, 20, 1)), list(seconds_of(USUAL, 20, 2, first=20))
    files = save(scratch / "a.profd", early), save(scratch / "b.profd", late)
    profd.profctl("merge", *files, files[0], "-o", "all.profd")
    for name in USUAL:
        assert_figures(by_window(profd, "all.profd")[name], early + late, name)
    profd.profctl("export", "all.profd", "--window", "/o*s", "-o", "part.profd")
    [(name, only)] = by_window(profd, "part.profd").items()
    assert_figures(only, early + late, "/orders")
    duration_s = profd.report("all.profd", "--window", "/orders")["duration_s"]
    assert (name, duration_s) == ("/orders", approx(only["count"] * only["wall_each_s"]))
    assert list(by_window(profd, "all.profd", "--sort", "count")) == ["/health", "/orders"]
    assert list(by_window(profd, "all.profd", "--sort", "p99")) == ["/orders", "/health"]
    for flags, said in [(["--window", "/x*"], 'no window "/x*"'), (["--sort", "p50"], "--by wi")]:
        assert said in profd.profctl("report", "all.profd", *flags, check=False).stderr


def test_nested_windows_each_get_a_sample_and_the_total_gets_it_once(profd, scratch):
    rows = [
        row(SERVE, WORK, python=0.5) | {"windows": "a[1]\nouter\n"},
        row(SERVE, python=0.25) | {"windows": "outer\n"},
        row(SERVE, python=0.125),
    ]
    sums = [openings("outer", [NS]), openings("a[1]", [NS // 2]), openings("quick", [7000] * 3)]
    path = save(scratch / "a.profd", [chunk(0, rows, openings=sums)])
    report = profd.report(path, "--by", "window")
    found = {each["window"]: (each["cpu_s"], each.get("count")) for each in report["rows"]}
    assert found == {"outer": (0.75, 1), "a[1]": (0.5, 1), "": (0.125, None), "quick": (0, 3)}
    assert report["totals"]["cpu_s"] == 0.875
    assert list(by_window(profd, path, "--window", "a[1]")) == ["a[1]"]
    assert "7.00µs" in profd.profctl("report", path, "--by", "window").stdout


def test_top_opens_a_window_that_lies_in_another(terminal, scratch):
    rows = [
        row(SERVE, WORK, python=0.5) | {"windows": "around\ninner\n"},
        row(SERVE, QUERY, python=0.25) | {"windows": "around\n"},
    ]
    sums = [openings("around", [NS]), openings("inner", [NS // 8] * 4), openings("quick", [7000])]
    path = save(scratch / "a.profd", [chunk(0, rows, openings=sums)])
    terminal.start("top", path, "--by", "window")
    terminal.expect("P99", "125ms", "quick")
    terminal.press("Down", "Enter")
    terminal.expect("[window inner]", "app.py:5", without="app.py:8")


def test_an_opening_that_is_still_open_does_not_inflate_the_others(profd, scratch):
    rows = [row(SERVE, python=1) | {"windows": "step\n"}]
    closings = [[], [2 * NS], [], [2 * NS], []]
    chunks = [
        chunk(second, rows, openings=[openings("step", lengths) | {"open_ns": NS}])
        for second, lengths in enumerate(closings)
    ]
    found = by_window(profd, save(scratch / "a.profd", chunks))["step"]
    assert (found["count"], found["cpu_s"], found["cpu_each_s"]) == (2, 5, 2)


def changed(**changes):
    return USUAL | {"/orders": USUAL["/orders"]._replace(**changes)}


def compare(profd, scratch, after, *flags, before=USUAL, seconds=60):
    chunks = [*seconds_of(before, seconds, 1), *seconds_of(after, seconds, 2, first=seconds)]
    marks = [{"name": "deploy", "time_ns": START_NS + seconds * NS}]
    path = save(scratch / "a.profd", chunks, marks=marks)
    flags = ["--mark", "deploy", "--fail-above", "10%", "--json", *flags]
    done = profd.profctl("diff", path, *flags, check=False)
    assert done.returncode in (0, 3, 4), done.stderr
    return done.returncode, json.loads(done.stdout), done.stderr


@pytest.mark.parametrize(
    "after",
    [
        {name: load._replace(rate=2 * load.rate) for name, load in USUAL.items()},
        changed(rate=100),
        changed(rate=100, queued=0.005),
    ],
    ids=["all of it", "the costly kind", "with queueing"],
)
def test_doubled_traffic_is_no_regression(profd, scratch, after):
    assert compare(profd, scratch, after)[0] == 3
    for flags in ([], ["--window", "/orders"], ["--by", "window"]):
        status, answer, _ = compare(profd, scratch, after, "--per", "window", *flags)
        assert (status, answer["per"]) == (0, "window") and not answer["elapsed"]["significant"]
        assert not any(each["significant"] for each in [answer["totals"], *answer["rows"]])
    rows = {each["window"]: each for each in answer["rows"]}
    assert rows["/orders"]["after"] == approx(0.004, rel=0.1)
    assert rows["/health"]["before"] == approx(0.001, rel=0.1)


def test_a_request_that_computes_more_is_a_regression_under_half_the_traffic(profd, scratch):
    after, flags = changed(rate=25, cpu=0.006), ["--window", "/orders", "--per", "window"]
    status, answer, said = compare(profd, scratch, after, *flags)
    worst = answer["rows"][0]
    assert (status, worst["function"]) == (3, "work") and "of work" in said
    assert (worst["before"], worst["after"]) == (approx(0.004, rel=0.1), approx(0.006, rel=0.1))
    [counts] = answer["openings"]
    assert (counts["count_before"], counts["count_after"]) == (3000, 1500)
    profd.profctl("diff", scratch / "a.profd", "--mark", "deploy", *flags, "-o", "diff.svg")
    assert "per window, +" in (profd.cwd / "diff.svg").read_text()


def test_a_request_that_waits_longer_is_a_regression(profd, scratch):
    status, answer, said = compare(profd, scratch, changed(wait=0.009), "--per", "window")
    assert status == 3 and "the elapsed time is above" in said and "under query" in said
    assert not answer["totals"]["significant"]


def test_a_rare_request_that_is_slower_is_not_hidden_by_the_common_ones(profd, scratch):
    before, after = (USUAL | {"/rare": Load(1, 0, wait)} for wait in (0.02, 0.04))
    status, answer, said = compare(profd, scratch, after, "--per", "window", before=before)
    assert status == 3 and "the elapsed time of /rare" in said
    assert answer["elapsed"]["change"] < 0.1


def test_too_few_openings_decide_nothing(profd, scratch):
    few = {"/orders": Load(3, 0.004, 0.006)}
    status, answer, _ = compare(profd, scratch, few, "--per", "window", before=few, seconds=2)
    assert status == 4 and answer["gate"]["needed_s"] > 4


def test_noise_seldom_counts_as_a_change(profd, scratch):
    alarms = 0
    for seed in range(0, 40, 2):
        before = save(scratch / "a.profd", seconds_of(USUAL, 10, seed))
        after = save(scratch / "b.profd", seconds_of(changed(rate=20), 10, seed + 1))
        done = profd.profctl("diff", before, after, "--per", "window", "--json")
        answer = json.loads(done.stdout)
        changes = [answer["elapsed"], answer["totals"], *answer["rows"]]
        alarms += any(each["significant"] for each in changes)
    assert alarms <= 1


def test_a_side_without_a_closed_window_is_refused(profd, scratch):
    plain = save(scratch / "a.profd", [chunk(0, [row(SERVE, python=1)])])
    done = profd.profctl("diff", plain, plain, "--per", "window", check=False)
    assert done.returncode == 1 and "no window" in done.stderr
