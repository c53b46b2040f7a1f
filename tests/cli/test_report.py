"""report, on profiles whose numbers are known: see profiles.shop_rows."""

import json

import pytest
from pytest import approx

from cli import profiles
from cli.profiles import MB, NO_PID, NS, PROCESS, chunk, frame, no_line, process, row, save

SPIN = frame("spin", "/a.py", 1, 2)


def column(report, name, key="line"):
    return {each[key]: each[name] for each in report["rows"] if each.get(name)}


def test_envelope_has_the_totals_and_the_hottest_line_first(profd, shop):
    report = profd.report(shop)
    assert (report["format"], report["duration_s"]) == (1, 10)
    assert report["samples"]["taken"] == 800
    assert set(report["samples"]["lost"].values()) == {0}
    assert report["recording"]["name"] == "shop"
    assert report["totals"] == approx(
        {
            "samples": 800,
            "cpu_s": 8,
            "cpu_total_s": 8,
            "python_s": 4,
            "native_s": 3,
            "system_s": 1,
            "unsplit_s": 0,
            "wait_s": 12,
            "touched_bytes": 20 * MB,
            "utilization": 0.4,
            "core_utilization": 0.1,
        }
    )
    first = report["rows"][0]
    assert (first["file"], first["line"]) == (str(shop.with_suffix(".py")), 5)
    assert (first["function"], first["python_s"], first["native_s"]) == ("Cart.total", 4, 1)


def test_callers_are_rows_with_only_a_total(profd, shop):
    report = profd.report(shop)
    assert column(report, "cpu_s") == {5: 5, 200: 2, 9: 1}
    assert column(report, "cpu_total_s") == {5: 5, 200: 2, 9: 1, 16: 8, 12: 7, 6: 2, 13: 1}


@pytest.mark.parametrize(
    ("flags", "key", "expected"),
    [
        (["--by", "function"], "line", {4: 5, 183: 2, 8: 1}),
        (["-F"], "function", {"Cart.total": 5, "JSONEncoder.encode": 2, "grow": 1}),
        (["--by=thread"], "thread", {"MainThread": 7, "worker-1": 1}),
        (["-t"], "tid", {NO_PID: 7, NO_PID + 1: 1}),
        (["--by", "process"], "pid", {NO_PID: 8}),
        (["--by", "opcode"], "offset", {10: 3, 20: 2, 8: 2, 4: 1}),
        (["--mine"], "line", {5: 5, 6: 2, 9: 1}),
        (["--mine", "--exclude", "Cart.*"], "line", {12: 7, 9: 1}),
        (["--mine", "--include", "json/*"], "line", {200: 2, 0: 6}),
        (["--include", "encoder.py"], "line", {200: 2}),
        (["--include", "grow", "--include", "total"], "line", {5: 5, 9: 1}),
        (["--exclude", "*/json/*"], "line", {5: 5, 9: 1}),
        (["--thread", "worker-*"], "line", {9: 1}),
        (["--thread", NO_PID], "line", {5: 5, 200: 2}),
        (["--limit", "2"], "line", {5: 5, 200: 2}),
        (["--last", "3s"], "line", {5: 1.5, 200: 0.6, 9: 0.3}),
    ],
)
def test_flags_group_and_select(profd, shop, flags, key, expected):
    report = profd.report(shop, *flags)
    assert column(report, "cpu_s", key) == approx(expected)


def test_by_file_adds_up_each_file(profd, shop):
    expected = {str(shop.with_suffix(".py")): 6, profiles.ENCODER: 2}
    assert column(profd.report(shop, "--by", "file"), "cpu_s", "file") == expected


def test_excluded_code_still_counts_in_its_callers_total(profd, shop):
    report = profd.report(shop, "--exclude", "encoder.py")
    assert column(report, "cpu_total_s")[6] == 2
    assert report["totals"]["cpu_s"] == 6
    assert {each["file"] for each in report["rows"]} == {str(shop.with_suffix(".py"))}


def test_mine_keeps_python_dash_c_but_not_generated_methods(profd, scratch):
    command, method = frame("<module>", "<string>", 1, 1), frame("__init__", "<string>", 2, 3)
    rows = [row(command, python=0.25), row(SPIN, method, python=0.5)]
    report = profd.report(save(scratch / "p.profd", [chunk(0, rows)]), "--mine")
    assert column(report, "cpu_s", "function") == {"<module>": 0.25, "spin": 0.5}


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        (["--sort", "cpu"], 5),
        (["--sort", "native_s"], 200),
        (["--sort", "SYS"], 9),
        (["--sort", "touched"], 9),
        (["--sort", "cpu_total"], 16),
        (["--sort", "wait"], 14),
        (["--mode", "wall"], 14),
        (["-i"], 14),
    ],
)
def test_text_and_json_sort_alike(profd, shop, flags, line):
    assert profd.report(shop, *flags)["rows"][0]["line"] == line
    assert f".py:{line} " in profd.profctl("report", shop, *flags).stdout.split("\n")[4]


def test_recursion_counts_once(profd, scratch):
    path = profiles.save_recursion(scratch)
    totals = column(profd.report(path, "-F"), "cpu_total_s", "function")
    assert totals == {"<module>": 2, "ping": 2, "pong": 2}


def test_a_column_that_was_not_measured_is_absent(profd, scratch):
    chunks = [chunk(0, [row(SPIN, python=1)], unmeasured=["touched_bytes"])]
    path = save(scratch / "p.profd", chunks)
    assert "touched_bytes" not in profd.profctl("report", "-j", path).stdout
    assert "TOUCHED" not in profd.profctl("report", path).stdout
    refused = profd.profctl("report", path, "--sort", "touched", check=False)
    assert refused.returncode == 1 and "touched_bytes was not measured" in refused.stderr


def test_rss_is_summed_over_processes_that_come_and_go(profd, scratch):
    worker = process(NO_PID + 7)
    points = [
        [(PROCESS, 10 * MB), (worker, 20 * MB)],
        [(PROCESS, 10 * MB), (worker, 30 * MB, 90 * MB)],
        [(worker, 0), (PROCESS, 12 * MB)],
    ]
    path = save(scratch / "p.profd", [chunk(i, rss=each) for i, each in enumerate(points)])
    memory = profd.report(path)["memory"]
    assert [point["rss_bytes"] // MB for point in memory["timeline"]] == [30, 40, 12]
    assert (memory["rss_bytes"], memory["max_rss_bytes"]) == (12 * MB, 100 * MB)
    assert memory["growth_bytes_per_s"] == -9 * MB


def test_an_exit_is_not_taken_for_shrinking(profd, scratch):
    sizes = [10, 20, 30, 0]
    chunks = [chunk(i, rss=[(PROCESS, size * MB)]) for i, size in enumerate(sizes)]
    memory = profd.report(save(scratch / "p.profd", chunks))["memory"]
    assert (memory["rss_bytes"], memory["growth_bytes_per_s"]) == (0, 10 * MB)


def test_memory_freed_on_the_way_out_is_no_trend(profd, scratch):
    for sizes, growth in [([10, 20, 30, 40, 12, 0], 10), ([50, 40, 30, 20, 10, 0], -10)]:
        chunks = [chunk(i, rss=[(PROCESS, size * MB)]) for i, size in enumerate(sizes)]
        memory = profd.report(save(scratch / "p.profd", chunks))["memory"]
        assert memory["growth_bytes_per_s"] == growth * MB


def test_a_peak_between_points_is_drawn_and_its_end_is_no_trend(profd, scratch):
    points = {0: [10 * MB], 2: [20 * MB], 4: [30 * MB, 80 * MB], 5: [0]}
    chunks = [chunk(i, rss=[(PROCESS, *sizes)]) for i, sizes in points.items()]
    path = save(scratch / "p.profd", chunks)
    assert profd.report(path)["memory"]["growth_bytes_per_s"] == 5 * MB
    assert " ▁▂█ max 80M" in profd.profctl("report", path).stdout


def test_the_sparkline_is_drawn_over_time(profd, scratch):
    """Steady growth, though most of its points are in the first part."""
    seconds = [0, 1, 2, 3, 4, 6, 34, 70]
    chunks = [chunk(i, rss=[(PROCESS, (10 + i) * MB)]) for i in seconds]
    assert " ▂▂▂▄▄▄▄█ " in profd.profctl("report", save(scratch / "p.profd", chunks)).stdout


def test_the_heading_has_the_rate_and_cost_of_what_is_shown(profd, scratch):
    chunks = [chunk(i, [row(SPIN, python=1)], cost_ns=NS // 50) for i in range(3)]
    path = save(scratch / "p.profd", chunks, rate_hz=1000, cost=0.004)
    assert " 100/1000 Hz, cost 2.0%" in profd.profctl("report", path).stdout


def test_a_shutdown_is_not_taken_for_shrinking(profd, scratch):
    worker = process(NO_PID + 7)
    points = [[(PROCESS, size * MB), (worker, size * MB)] for size in (10, 20)]
    points.append([(worker, 40 * MB), (worker, 0), (PROCESS, 20 * MB), (PROCESS, 0)])
    path = save(scratch / "p.profd", [chunk(i, rss=each) for i, each in enumerate(points)])
    timeline = profd.report(path)["memory"]["timeline"]
    assert [point["rss_bytes"] // MB for point in timeline] == [20, 40, 60, 0]


@pytest.mark.parametrize("parent_alone", [[5], [5, 5], [8, 5, 6], [10] * 5])
def test_a_parent_that_outlives_its_workers_does_not_turn_growth_negative(
    profd, scratch, parent_alone
):
    worker = process(NO_PID + 7)
    points = [[(PROCESS, 10 * MB), (worker, (20 + 3 * i) * MB)] for i in range(20)]
    points += [[(PROCESS, size * MB)] for size in [*parent_alone, 0]]
    points[20].insert(0, (worker, 0))
    path = save(scratch / "p.profd", [chunk(i, rss=each) for i, each in enumerate(points)])
    assert profd.report(path)["memory"]["growth_bytes_per_s"] == 3 * MB


def test_gaps_and_losses_are_shown(profd, scratch):
    rows = [row(SPIN, python=0.45)]
    chunks = [chunk(0, rows, torn=10, lost_cpu_ns=NS // 10, unstopped=3), chunk(5, rows)]
    path = save(scratch / "p.profd", chunks)
    report, text = profd.report(path), profd.profctl("report", path)
    assert report["duration_s"] == 2
    assert [gap["end_ns"] - gap["start_ns"] for gap in report["gaps"]] == [4 * NS]
    assert (report["samples"]["lost"]["torn"], report["samples"]["unstopped"]) == (10, 3)
    assert "lost 10.0%" in text.stdout
    assert "10 torn" in text.stderr and "nothing was recorded from" in text.stderr


def test_time_that_version_0_1_0_lost_still_counts_in_the_heading(profd, scratch):
    rows, lost = [row(SPIN, python=0.5)], {"torn": 40, "lost_cpu_ns": 4 * NS // 10}
    path = save(scratch / "p.profd", [chunk(0, rows, unmeasured=["unsplit_s"], **lost)])
    report, text = profd.report(path), profd.profctl("report", path)
    assert (report["totals"]["cpu_s"], report["samples"]["lost_cpu_s"]) == (0.5, 0.4)
    assert "CPU 90%" in text.stdout and "no line 44%" in text.stdout
    assert "400 ms of their CPU time is in no row" in text.stderr


def test_time_that_found_no_line_counts_once_and_as_neither_python_nor_native(profd, scratch):
    rows = [row(SPIN, python=0.5), no_line(unsplit=0.3, system=0.1)]
    path = save(scratch / "p.profd", [chunk(0, rows)])
    report, text = profd.report(path), profd.profctl("report", path)
    slots = json.loads(profd.profctl("timeline", path, "--json").stdout)["rows"]
    expected = {"cpu_s": 0.9, "python_s": 0.5, "native_s": 0, "system_s": 0.1, "unsplit_s": 0.3}
    assert {key: report["totals"][key] for key in expected} == expected
    assert {key: sum(slot[key] for slot in slots) for key in expected} == approx(expected)
    assert report["samples"]["lost_cpu_s"] == sum(slot["lost_cpu_s"] for slot in slots) == 0
    assert "CPU 90%" in text.stdout and "lost 0%, no line 44%" in text.stdout
    assert "44% of the CPU time found no line" in text.stderr
    assert "[unknown line]" in profd.profctl("report", path, "--mine").stdout
    assert "[unknown line] 40" in profd.profctl("export", path, "-f", "collapsed", "-o", "-").stdout


def test_time_that_found_no_line_is_not_taken_for_a_lowered_rate(profd, scratch):
    chunks = [chunk(at, [row(SPIN, python=0.3), no_line(unsplit=0.7)]) for at in range(20)]
    path = save(scratch / "p.profd", chunks)
    assert " 100 Hz" in profd.profctl("report", path, env={"COLUMNS": "140"}).stdout


@pytest.mark.parametrize(
    ("chunks", "flags", "words"),
    [
        ([], [], ["ended before any were taken", "profd attach"]),
        ([chunk(0, [row(SPIN, python=0.01, wait=0.99)])], [], ["99% idle", "--mode wall"]),
        ([chunk(0, [row(SPIN, wait=0.02)], start_ns=NS, end_ns=NS + NS // 50)], [], ["just 20 ms"]),
        ([chunk(0, torn=99)], [], ["all CPU samples were lost", "99 torn", "profctl status"]),
        ([chunk(0, [row(SPIN, python=1)])], ["--include", "b.py"], ["--include", "--by file"]),
        ([chunk(0, [row(SPIN, python=1)])], ["--thread", "x"], ["--thread", "--by thread"]),
    ],
)
def test_an_empty_profile_says_why_and_what_to_type(profd, scratch, chunks, flags, words):
    note = profd.profctl("report", save(scratch / "p.profd", chunks), *flags).stderr
    assert all(word in note for word in words), note


def test_the_cost_of_an_ended_recording_is_its_average(profd, scratch):
    chunks = [chunk(0, [row(SPIN, python=0.5)], cost_ns=NS // 50), chunk(1)]
    assert (
        "cost 1.0%" in profd.profctl("report", save(scratch / "p.profd", chunks, cost=None)).stdout
    )


def test_status_shows_rate_losses_gaps_and_notes(profd, scratch):
    gap = {"start_ns": NS, "end_ns": 4 * NS, "reason": "paused"}
    facts = {"current_rate_hz": 40, "restarts": 2, "gaps": [gap], "notes": ["traced by gdb"]}
    path = save(scratch / "p.profd", [chunk(0, [row(SPIN, python=0.9)], overrun=10)], **facts)
    text = " ".join(profd.profctl("status", path).stdout.split())
    assert "trigger cpu-clock rate 100 Hz asked, 40 Hz at the end cost 0.4% (cap 2%)" in text
    assert "90 taken, 10 lost (10.0%) lost 10 overrun: " in text
    assert "restarts 2 gap 3.0 s from" in text and "note traced by gdb" in text


def test_status_says_why_a_process_is_not_held(profd, scratch):
    facts = {"trigger": "kernel", "trigger_reason": "it started a child"}
    path = save(scratch / "p.profd", [chunk(0, [row(SPIN, python=0.9)])], **facts)
    assert "trigger   kernel (not held: it started a child)" in profd.profctl("status", path).stdout


def test_text_fits_80_columns_and_a_pipe_gets_it_whole(profd, shop):
    narrow = profd.profctl("report", shop, env={"COLUMNS": "80"}).stdout
    assert max(map(len, narrow.split("\n"))) <= 80
    assert all(word in narrow for word in ["NAT", "TOUCHED", "shop.py:5", "t = sum("])
    piped = profd.profctl("report", shop, env={"COLUMNS": ""}).stdout
    assert "# 合計を計算する" in piped and "\x1b" not in piped


def test_files_of_one_name_are_told_apart(profd, scratch):
    rows = [row(frame("f", f"/srv/{app}/views.py", 1, 2), python=0.5) for app in ("cart", "user")]
    text = profd.profctl("report", save(scratch / "p.profd", [chunk(0, rows)])).stdout
    assert " cart/views.py:2" in text and " user/views.py:2" in text


@pytest.mark.parametrize(
    "command",
    [
        *(["report", "--by", by] for by in ("line", "function", "file", "thread", "process")),
        ["report", "--json"],
        ["annotate"],
        ["status"],
        ["status", "--json"],
        ["top"],
    ],
)
def test_names_cannot_steer_the_terminal(profd, scratch, command):
    done = profd.profctl(*command, profiles.save_odd(scratch))
    assert "x07" in done.stdout or "u0007" in done.stdout
    assert profiles.steering_characters(done.stdout + done.stderr) == set()


def test_json_keeps_names_as_they_are(profd, scratch):
    first = profd.report(profiles.save_odd(scratch))["rows"][0]
    assert first["function"] == profiles.ODD_NAME
    assert first["file"] == profiles.ODD_FILE.replace("\udcff", "\\xff")
