"""The heap, waits, tasks, GPUs, hosts and native frames, in the commands that print text."""

import json
import re
import socket

import pytest
from pytest import approx

from cli import service
from cli.profiles import MB, NO_PID, NS, PROCESS, chunk, frame, process, row, save
from cli.service import AWAIT, CHURN, LEAK, QUEUE, SLEEP, TRAIN, plus
from cli.test_top import cursor, screen, screens, width


@pytest.fixture
def saved(scratch):
    """Twenty seconds of service.rows, beside its source app.py."""
    return service.save_service(scratch)


def by_line(report):
    return {each["line"]: each for each in report["rows"]}


def words(text, wanted):
    (line,) = (line for line in text.split("\n") if wanted in line)
    return line.split()


def test_flows_add_up_over_time_and_levels_do_not(profd, saved):
    report = profd.report(saved)
    rows = by_line(report)
    leak = {
        "alloc_bytes": 40 * MB,
        "alloc_bytes_per_s": 2 * MB,
        "growth_bytes": 40 * MB,
        "growth_bytes_per_s": 2 * MB,
        "live_bytes": 40 * MB,
        "max_live_bytes": 40 * MB,
        "at_peak_bytes": 16 * MB,
        "native_alloc_share": 1,
        "leak_bytes_per_s": 2 * MB,
    }
    assert {key: rows[LEAK][key] for key in leak} == leak
    churn = rows[CHURN]
    assert (churn["growth_bytes"], churn["max_live_bytes"]) == (0, 100 * MB)
    assert churn["native_alloc_share"] == 0.2 and "leak_probability" not in churn
    assert (rows[21]["live_total_bytes"], rows[21]["await_total_s"]) == (40 * MB, 2000)
    assert (rows[SLEEP]["longest_block_s"], rows[SLEEP]["loop_block_s"]) == (0.15, 4)
    assert (rows[0]["gpu_bytes"], rows[0]["max_gpu_bytes"]) == (250 * MB, 300 * MB)
    assert not {"alloc_samples", "gpu_readings", "gpu_bytes_sum"} & set(report["totals"])
    heap = report["heap"]
    assert (heap["live_bytes"], heap["max_heap_bytes"]) == (40 * MB, 116 * MB)
    assert (heap["peak"]["line"], heap["estimated"]) == (CHURN, True)
    assert any("estimates (a sample per 512K)" in note for note in report["notes"])
    late = by_line(profd.report(saved, "--last", "5s"))
    assert (late[LEAK]["live_bytes"], late[LEAK]["growth_bytes"]) == (40 * MB, 10 * MB)
    assert late[SLEEP]["longest_block_s"] == 0.05


def test_what_was_not_measured_is_absent_and_asking_says_how_to_get_it(profd, shop):
    report = profd.report(shop)
    assert not [key for key in [*report, *report["totals"]] if re.search("heap|alloc|gpu|gil", key)]
    assert not re.search("LIVE|GPU|GIL|WHY", profd.profctl("report", shop, "-i").stdout)
    for flag, advice in ("--sort=live", "attach --heap"), ("--sort=gpu", "no GPU"), ("-g", "gil_s"):
        done = profd.profctl("report", shop, flag, check=False)
        assert done.returncode == 1 and advice in done.stderr


def test_rates_are_over_the_time_in_which_the_heap_was_sampled(profd, scratch):
    source = service.write_source(scratch)
    chunks = [chunk(second, rss=[(service.WORKER, MB)]) for second in range(6)]
    chunks += [service.second_of(source, 6 + age, age=age) for age in range(4)]
    report = profd.report(save(scratch / "p.profd", chunks))
    assert by_line(report)[LEAK]["growth_bytes_per_s"] == 2 * MB
    assert len(report["heap"]["timeline"]) <= 5


def test_a_process_that_has_exited_has_nothing_live(profd, scratch):
    source, old, new = service.write_source(scratch), process(NO_PID + 10), process(NO_PID + 20)
    chunks = [service.second_of(source, second, old) for second in range(5)]
    chunks[-1]["events"] = [{"time_ns": chunks[-1]["end_ns"], "kind": 2, "pid": old["pid"]}]
    chunks += [service.second_of(source, 5 + age, new, age) for age in range(2)]
    path = save(scratch / "p.profd", chunks)
    report = profd.report(path)
    assert report["totals"]["live_bytes"] == report["heap"]["live_bytes"] == 4 * MB
    assert report["totals"]["growth_bytes"] == 14 * MB
    assert cursor(profd, path, "m").startswith("4.0M ")


def test_once_all_have_exited_what_the_last_ones_held_is_live(profd, scratch):
    source = service.write_source(scratch)
    old, new, other = (process(NO_PID + n) for n in (10, 20, 30))
    chunks = [service.second_of(source, second, old) for second in range(5)]
    chunks += [service.second_of(source, 5, owner, 0) for owner in (new, other)]
    for last, owner in zip(chunks[-3:], (old, new, other)):
        last["events"] = [{"time_ns": last["end_ns"], "kind": 2, "pid": owner["pid"]}]
    path = save(scratch / "p.profd", chunks)
    assert profd.report(path)["totals"]["live_bytes"] == 2 * 2 * MB
    assert "live bytes are as of the exit" in profd.profctl("report", path).stderr


def test_the_heaps_trend_ends_where_its_sampling_does(profd, scratch):
    source = service.write_source(scratch)
    chunks = [service.second_of(source, second) for second in range(4)]
    chunks += [chunk(second, rss=[(service.WORKER, MB)]) for second in range(4, 8)]
    heap = profd.report(save(scratch / "p.profd", chunks))["heap"]
    assert heap["growth_bytes_per_s"] == 2 * MB


def test_the_peaks_of_recycled_workers_are_said_to_be_added_up(profd, scratch):
    source = service.write_source(scratch)
    chunks = [service.second_of(source, 5 * n, process(NO_PID + n), 0) for n in range(5)]
    path = save(scratch / "p.profd", chunks)
    assert "ATPEAK adds up 5 processes" in profd.profctl("report", path, "--sort", "live").stderr
    assert "ATPEAK adds" not in profd.profctl("peak", path).stderr


def test_a_filter_keeps_maxima_and_never_gives_one_to_a_caller(profd, scratch):
    mine, library = frame("f", "/a.py", 1, 2), "/usr/lib/python3.0/x.py"
    rows = [
        plus(
            row(mine, frame("g", library, 1, line)),
            live_bytes=MB,
            max_live_bytes=9 * MB,
            loop_block_s=0.25,
            longest_block_s=0.125,
        )
        for line in (2, 3)
    ]
    path = save(scratch / "p.profd", [chunk(0, rows, measured=service.HEAP + service.OTHERS)])
    (own,) = profd.report(path, "--mine")["rows"]
    assert (own["live_bytes"], own["longest_block_s"]) == (2 * MB, 0.125)
    assert "max_live_bytes" not in own
    (blocker,) = profd.report(path)["loop_blockers"]
    assert (blocker["file"], blocker["loop_block_share"]) == ("/a.py", 0.5)


def test_a_line_that_blocks_the_loop_is_named_though_it_uses_no_cpu(profd, saved):
    done = profd.profctl("report", saved, env={"COLUMNS": "80"})
    assert "app.py:12 blocks the event loop: 20% of the time, up to 150 ms at once" in done.stderr
    assert words(done.stdout, "time.sleep")[-1] == "BLOCKS"
    assert words(done.stdout, "app.py:6 ")[-1] == "LEAK"
    listing = profd.profctl("annotate", saved, "app.py").stdout
    assert words(listing, "CACHE.append")[-1] == "LEAK"


def test_by_task_by_stack_and_the_gil(profd, saved):
    tasks = {each["task"]: each for each in profd.report(saved, "--by", "task")["rows"]}
    assert (tasks["handle"]["await_s"], tasks["handle"]["cpu_s"]) == (2000, 0)
    assert tasks[""]["cpu_s"] == 14
    first = profd.report(saved, "--by", "stack", "--sort", "gpu")["rows"][0]
    assert [each["line"] for each in first["stack"]] == [21, TRAIN, 0]
    assert first["stack"][-1]["library"] == service.BLAS
    gil = profd.report(saved, "--gil")
    assert (gil["mode"], gil["rows"][0]["line"], gil["rows"][0]["gil_s"]) == ("gil", CHURN, 8)
    folded = profd.profctl("export", saved, "-f", "raw", "-o-", "--by=task", "--column=await")
    assert re.fullmatch(rf"handle;<module> .*;handle \(.*:{AWAIT}\) 200000\n", folded.stdout)


def test_native_frames_belong_to_their_python_line_in_source_and_under_mine(profd, saved):
    assert by_line(profd.report(saved))[TRAIN]["cpu_s"] == 0
    assert by_line(profd.report(saved, "--mine"))[TRAIN]["native_s"] == 6
    annotated = json.loads(profd.profctl("annotate", saved, "--json").stdout)
    assert by_line(annotated)[TRAIN]["native_s"] == 6
    (only,) = profd.report(saved, "--include", "libblas*", "--by", "file")["rows"]
    assert (only["library"], only["cpu_s"]) == (service.BLAS, 6)
    assert f"{TRAIN} return weights" in cursor(profd, saved, "u", "Enter")


def test_frames_that_were_not_unwound_are_owned_up_to_and_keep_nothing(profd, scratch):
    source, lost = service.write_source(scratch), frame("[native frames lost]", "", 0, 0)
    stack = frame("train", source, 15, TRAIN), lost, service.native("dgemm_", service.BLAS)
    path = save(scratch / "p.profd", [chunk(0, [row(*stack, native=1)], failed_unwinds=25)])
    done = profd.profctl("annotate", path, "--json")
    assert by_line(json.loads(done.stdout))[TRAIN]["cpu_s"] == 1
    assert "25% of CPU samples could not be unwound" in done.stderr
    assert [each["line"] for each in profd.report(path, "--mine")["rows"]] == [TRAIN]


def test_native_rows_are_short_and_expect_no_source(profd, scratch):
    library = "/x/_fast.cpython-311-x86_64-linux-gnu.so"
    source = service.write_source(scratch)
    leaves = [
        service.native("_fast.cpython-311-x86_64-linux-gnu.so+0x10", library),
        service.native("read", library, "app.py", LEAK),
        service.native("write", library, "/no/such/write.c", 3),
    ]
    owner = process(directory=scratch)
    rows = [row(frame("train", source, 15, TRAIN), leaf, owner=owner, native=1) for leaf in leaves]
    done = profd.profctl("report", save(scratch / "p.profd", [chunk(0, rows)]))
    assert words(done.stdout, "+0x10")[-4:] == [
        "_fast.so",
        "_fast.so+0x10",
        "(in",
        "_fast.so+0x10)",
    ]
    assert "CACHE" not in done.stdout and "no source" not in done.stderr


def test_merge_keeps_hosts_and_labels(profd, scratch):
    inputs = [
        service.save_service(scratch, seconds, host, NO_PID + seconds, host=host, labels=labels)
        for host, seconds, labels in [("a", 2, {"v": "1"}), ("b", 4, {"v": "1"}), ("c", 8, {})]
    ]
    for each in inputs:
        profd.profctl("merge", each, inputs[0], "-o", scratch / "all.profd")
    hosts = profd.report(scratch / "all.profd", "--by", "host")
    assert {each["host"]: each["live_bytes"] // MB for each in hosts["rows"]} == dict(
        a=4, b=8, c=16
    )
    assert "host" not in hosts["recording"]
    labels = profd.report(scratch / "all.profd", "--by", "label:v")["rows"]
    assert {each["value"]: each["cpu_s"] for each in labels} == approx({"1": 4.2, "": 5.6})


def test_a_recording_knows_its_host_and_labels(profd, spawn):
    target = spawn("busy")
    profd.profd("attach", target.pid, "--label", "tier=web")
    target.burn(0.1)
    profd.profctl("export", "-o", "p.profd")
    for flag, key, name in ("host", "host", socket.gethostname()), ("label:tier", "value", "web"):
        assert [each[key] for each in profd.report("p.profd", "--by", flag)["rows"]] == [name]


def test_the_timeline_of_the_heap_and_of_one_line(profd, saved):
    def slots(*flags):
        done = profd.profctl("timeline", saved, "--slot", "10s", "--json", *flags)
        keys = "heap_bytes", "max_heap_bytes", "alloc_bytes"
        return [[each[key] // MB for key in keys] for each in json.loads(done.stdout)["rows"]]

    assert slots() == [[20, 116, 520], [40, 41, 520]]
    assert slots("--line", f"app.py:{LEAK}") == [[20, 20, 20], [40, 40, 20]]
    assert slots("--line", f"./app.py:{CHURN}") == [[0, 100, 500], [0, 1, 500]]
    text = profd.profctl("timeline", saved, "--slot", "10s", env={"COLUMNS": "80"}).stdout
    assert re.search(r"70% \S+ +25% +300M +116M █+░+\n", text) and "heap, estimated" in text
    for line, status in ("app.py", 2), ("app.py:x", 2), ("app.py:2", 1):
        assert profd.profctl("timeline", saved, "--line", line, check=False).returncode == status


def test_diff_compares_levels_as_they_stand(profd, saved):
    def leak(column):
        sides = f"{saved}@..@1700000005", f"{saved}@@1700000005.."
        rows = json.loads(profd.profctl("diff", *sides, "--sort", column, "--json").stdout)["rows"]
        return next(each for each in rows if each["function"] == "leak")

    live, growth = leak("live"), leak("growth")
    assert (live["before"], live["after"], live["significant"]) == (10 * MB, 40 * MB, True)
    assert (growth["before"], growth["after"], growth["significant"]) == (2 * MB, 2 * MB, False)
    assert growth["live_bytes"] == 40 * MB


def test_a_long_recording_keeps_the_heaps_peak_when_its_points_are_thinned(profd, scratch):
    made = service.second_of("/a.py", 0)
    point = made["memory"][0]
    chunks = [{**made, "memory": []}]
    for part in range(3):
        times = range(1 + 9000 * part, 9001 + 9000 * part)
        chunks.append({**chunk(times[-1]), "start_ns": point["time_ns"] + times[0] * NS})
        chunks[-1]["memory"] = [
            {**point, "time_ns": point["time_ns"] + n * NS, "max_heap_bytes": 77 * MB * (n == 1234)}
            for n in times
        ]
    assert profd.report(save(scratch / "p.profd", chunks))["heap"]["max_heap_bytes"] == 77 * MB


@pytest.mark.parametrize(
    ("keys", "heading", "expected"),
    [
        ("c", "ALLOC/s LIVE GROWTH/s GPU%", "40.0 40.0 50M - - - app.py:9"),
        ("m", "LIVE GROWTH/s ALLOC/s", "40M +2.0M 2.0M 40M 100.0 40M app.py:6"),
        ("w", "WHY", f"lock 70% app.py:{QUEUE}"),
        ("a", "AWAITING BLOCKING% LONGEST TASK", "- 100 20.0 0.15s handle BLOCKS"),
        ("a Enter", "[task handle]", f"app.py:{AWAIT} await asyncio.sleep(9)"),
        ("a Enter Down", "AWAITING", f"20.0 0.15s app.py:{SLEEP}"),
        ("a Down Enter Esc", "TASK", "70.0 - - - [no task]"),
        ("b", "BLOCKING%", f"20.0 0.15s app.py:{SLEEP}"),
        ("i", "GIL% TOTAL% GILWAIT% GC%", "40.0 40.0 - 5.0 40.0 app.py:9"),
        ("u", "GPU% TOTAL% GPUMEM GPUMAX", "25.0 25.0 250M 300M 30.0 - libblas.so.3"),
        ("m s s", "LIVE GROWTH/s ALLOC/s", "50M - 20.0 100M app.py:9"),
    ],
)
def test_tops_views(profd, saved, keys, heading, expected):
    assert heading in " ".join(screen(profd, saved, *keys.split()).split())
    assert expected in cursor(profd, saved, *keys.split())
    for size, lines in zip((80, 30, 3), screens(profd, saved, "80x24,30x9,3x3", *keys.split())):
        assert max(map(width, lines)) <= size + 1


def test_top_heads_the_screen_with_the_gil_the_gpu_and_the_heap_and_marks_leaks(terminal, saved):
    terminal.start("top", saved)
    shown = terminal.expect("LEAK", "a tasks")
    assert "GIL wait 30%   GC 5.0%   GPU 25% max 300M   heap (est.) 40M max 116M +2.0M/s" in shown
    assert words(shown, "CACHE.append")[-1] == "LEAK"
    assert "app.py:12 blocks the event loop" in shown and "app.py:6 leaks about 2.0M/s" in shown


@pytest.mark.parametrize(
    ("sizes", "suggested"),
    [(range(100, 120), True), ([*range(100, 110), *[110] * 10], False), ([100, 150] * 10, False)],
)
def test_top_suggests_the_heap_when_rss_keeps_rising(profd, scratch, sizes, suggested):
    rows = [row(frame("f", "<a>", 1, 2), python=1)]
    chunks = [chunk(second, rows, [(PROCESS, size * MB)]) for second, size in enumerate(sizes)]
    path = save(scratch / "p.profd", chunks)
    assert ("--heap" in screen(profd, path)) == suggested
    assert ("--heap" in profd.profctl("top", path).stderr) == suggested


def test_gpu_figures_that_are_not_the_processs_own_say_so(profd, scratch):
    made = {**service.second_of("/a.py", 0), "gpu_device_wide": 1, "gpu_lost_ns": NS // 2}
    path = save(scratch / "p.profd", [made])
    report = profd.report(path)
    assert (report["gpu_device_wide"], report["gpu_lost_s"]) == (True, 0.5)
    done = profd.profctl("report", path)
    assert "whole GPU 25%" in done.stdout and "no reading for 500 ms" in done.stderr


def test_what_the_heaps_figures_lack_is_said(profd, scratch):
    path = save(scratch / "p.profd", [{**service.second_of("/a.py", 0), "heap_lost": 7}])
    report = profd.report(path, "--by", "task", "--sort", "live")
    assert report["heap"]["lost_samples"] == 7
    assert re.search("7 heap samples were lost.*not kept by task", " ".join(report["notes"]))


def test_status_names_what_is_sampled(profd, saved):
    assert words(profd.profctl("status", saved).stdout, "with") == ["with", "--heap"]


@pytest.mark.parametrize(
    ("since", "until", "refused"),
    [("22:14", "22:13", True), ("22:13", "02:00", False), ("22:13", "2023-11-15 22:12", False)],
)
def test_times_the_wrong_way_round_are_refused(profd, saved, since, until, refused):
    flags = "--since", since, "--until", until
    done = profd.profctl("report", saved, *flags, env={"TZ": "UTC"}, check=False)
    assert (done.returncode, "no later than" in done.stderr) == (2 * refused, refused)
