"""What `profctl leaks` makes of programs whose behaviour is known."""

import json
import re

import pytest
from pytest import approx

from cli import profiles
from cli.heaps import FOREVER, resized, simulate, small, stack_of
from cli.profiles import MB, NO_PID

STEADY, SLOW, MIXED, BUFFER, OLD_BUFFER, BURSTS = LEAKS = range(1, 7)
TEMPORARY, FULL_CACHE, LATE_CACHE, LRU, SAWTOOTH, LOADED, RARE = range(11, 18)
PROGRAM = {
    STEADY: lambda rng, age: small(rng, 8 * MB, FOREVER),
    SLOW: lambda rng, age: small(rng, MB / 4, FOREVER),
    # Of what this line allocates, it keeps a tenth.
    MIXED: lambda rng, age: small(rng, 30 * MB, lambda: FOREVER if rng.random() < 0.1 else 0.3),
    BUFFER: lambda rng, age: resized(age, MB),
    OLD_BUFFER: lambda rng, age: resized(age, 2 * MB, head_start=40),
    BURSTS: lambda rng, age: small(rng, 10 * MB, FOREVER) if age % 20 == 3 else (),
    TEMPORARY: lambda rng, age: small(rng, 40 * MB, 0.5),
    FULL_CACHE: lambda rng, age: small(rng, 20 * MB, FOREVER) if age < 30 else (),
    LATE_CACHE: lambda rng, age: small(rng, 5 * MB, FOREVER) if age < 160 else (),
    LRU: lambda rng, age: small(rng, 10 * MB, lambda: rng.expovariate(1 / 15)),
    SAWTOOTH: lambda rng, age: small(rng, 5 * MB, 35 - age % 35),
    LOADED: lambda rng, age: small(rng, 90 * MB, FOREVER) if age in (149, 150, 199) else (),
    RARE: lambda rng, age: small(rng, MB / 50, FOREVER),
}


def leaks(profd, *args):
    return json.loads(profd.profctl("leaks", "--json", *args).stdout)


def by_line(report):
    return {row["line"]: row for row in report["rows"]}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return profiles.save(tmp_path_factory.mktemp("leaks") / "a.profd", simulate(PROGRAM, 200))


def test_only_lines_that_keep_growing_leak(profd, program):
    report = leaks(profd, program)
    rows = by_line(report)

    assert sorted(rows) == list(LEAKS)
    rates = [row["leak_bytes_per_s"] for row in report["rows"]]
    assert rates == sorted(rates, reverse=True)
    for line, rate in {STEADY: 8, MIXED: 3, BUFFER: 1, OLD_BUFFER: 2, BURSTS: 0.5}.items():
        assert rows[line]["leak_bytes_per_s"] == approx(rate * MB, rel=0.2)
    assert all(0.95 <= row["leak_probability"] < 1 for row in report["rows"])
    slow = rows[SLOW]
    assert slow["sampled_freed_count"] == 0
    assert slow["leak_probability"] >= 1 - 1 / (slow["sampled_count"] + 2) - 1e-6
    assert [(each["function"], each["line"]) for each in slow["stack"]] == [
        ("<module>", 999),
        ("f2", SLOW),
    ]


def test_the_screen_has_the_stack_and_says_why_a_large_line_is_no_leak(profd, program):
    done = profd.profctl("leaks", program, "--limit", 1)

    assert "6 lines leak" in done.stdout
    assert "app.py:1 " in done.stdout and "← app.py:999" in done.stdout
    assert "app.py:3 " not in done.stdout
    assert f"app.py:{LATE_CACHE} grew by" in done.stderr and "has stopped" in done.stderr


def calling_fetch(chunks):
    """Makes all the simulated lines allocate through one line that they call."""
    fetch = profiles.frame("fetch", "/app.py", 50, 51)
    for each in chunks:
        for row in each["rows"]:
            row["stack"] = *row["stack"], fetch
        yield each


def test_a_leak_is_split_among_the_stacks_that_feed_it(profd, scratch):
    lines = {
        1: lambda rng, age: small(rng, 6 * MB, FOREVER),
        2: lambda rng, age: small(rng, 3 * MB, FOREVER),
        3: lambda rng, age: small(rng, 1 * MB, FOREVER),
        4: lambda rng, age: small(rng, 40 * MB, 0.001),
        5: lambda rng, age: small(rng, 300 * MB, FOREVER) if age < 5 else (),
    }
    path = profiles.save(scratch / "a.profd", calling_fetch(simulate(lines, 200)))
    [row] = leaks(profd, path)["rows"]
    shares = {each["stack"][1]["line"]: each["share"] for each in row["stacks"]}

    assert list(shares) == [1, 2, 3] and shares == approx({1: 0.6, 2: 0.3, 3: 0.1}, abs=0.03)
    assert row["line"] == 51 and row["stack"] == row["stacks"][0]["stack"]
    screen = profd.profctl("leaks", path, "--depth", 1).stdout
    assert re.findall(r"(\d+)% .*← app.py:(\d+)", screen) == [
        (f"{100 * share:.0f}", str(line)) for line, share in shares.items()
    ]
    assert screen.count("app.py:51") == 1


def test_stacks_that_do_not_fit_are_counted(profd, scratch):
    lines = dict.fromkeys(range(1, 13), PROGRAM[STEADY])
    path = profiles.save(scratch / "a.profd", calling_fetch(simulate(lines, 20)))

    assert "through 4 more stacks" in profd.profctl("leaks", path).stderr
    assert profd.profctl("leaks", path, "--limit", 0).stdout.count("← app.py:999") == 12


@pytest.mark.parametrize("seconds", [8, 12, 20])
def test_temporaries_do_not_hide_a_leak_from_the_same_stack(profd, scratch, seconds):
    lines = {1: lambda rng, age: [*small(rng, 8 * MB, FOREVER), *small(rng, 200 * MB, 0.002)]}
    for seed in range(5):
        path = profiles.save(scratch / "a.profd", simulate(lines, seconds, seed=seed))
        assert list(by_line(leaks(profd, path))) == [1], seed


def test_a_leak_with_no_frame_of_the_users_keeps_its_stack_under_mine(profd, scratch):
    chunks = list(simulate({STEADY: PROGRAM[STEADY]}, 20))
    for each in chunks:
        for row in each["rows"]:
            row["stack"] = [
                profiles.frame(name, f"/venv/site-packages/sdk/{name}.py", 1, 7)
                for name in ("thread", "queue")
            ]
    path = profiles.save(scratch / "a.profd", chunks)
    [row] = leaks(profd, path, "--mine")["rows"]

    assert [each["function"] for each in row["stack"]] == ["thread", "queue"]
    assert "sdk/queue.py:7 leaks about" in profd.profctl("report", path, "--mine").stderr


@pytest.mark.parametrize("status", [0, 1])
def test_only_a_job_that_failed_is_said_to_have_leaked(profd, scratch, status):
    chunks = list(simulate({STEADY: PROGRAM[STEADY]}, 20, exits=True))
    chunks[-1]["events"][0]["value"] = status
    path = profiles.save(scratch / "a.profd", chunks, state="saved", launched=True, gaps=[])
    done, report = profd.profctl("report", path), leaks(profd, path)

    assert ("leaks about" in done.stderr) == ("LEAK" in done.stdout) == bool(status)
    assert ("app.py:1 kept ever more until the job finished" in done.stderr) == (status == 0)
    assert list(by_line(report)) == [STEADY] and report["job_finished"] == (status == 0)


def test_too_short_a_rise_is_not_called_harmless(profd, scratch):
    path = profiles.save(scratch / "a.profd", simulate({STEADY: PROGRAM[STEADY]}, 3))
    done = profd.profctl("leaks", path)

    assert "No sure leak" in done.stdout
    assert "may leak" in done.stderr and "Record for longer" in done.stderr


THIN_LINES = range(100, 180)


@pytest.mark.parametrize("beside", [{}, {STEADY: lambda rng, age: small(rng, 3 * MB, FOREVER)}])
def test_a_leak_that_is_spread_thinly_over_many_lines_is_not_called_none(profd, scratch, beside):
    lines = dict.fromkeys(THIN_LINES, lambda rng, age: small(rng, MB / 20, FOREVER))
    done = profd.profctl("leaks", profiles.save(scratch / "a.profd", simulate(lines | beside, 40)))
    [rate] = re.findall(r"([\d.]+)M/s (?:more )?is kept on lines that are too slow", done.stderr)

    assert ("1 line leaks" if beside else "No sure leak") in done.stdout
    assert float(rate) == approx(len(THIN_LINES) / 20, rel=0.2)


def test_the_many_small_caches_of_recycled_workers_are_no_leak_in_sum(profd, scratch):
    lines = dict.fromkeys(
        THIN_LINES, lambda rng, age: small(rng, MB / 8, FOREVER) if age < 1 else ()
    )
    chunks = [*simulate({}, 80)]
    for n in range(20):
        chunks += simulate(lines, 4, start=4 * n, pid=NO_PID + 1 + n, seed=n, exits=True)
    path = profiles.save(scratch / "a.profd", sorted(chunks, key=lambda each: each["end_ns"]))

    assert "No leak found" in profd.profctl("leaks", path).stdout


def test_filters_and_times_apply(profd, program):
    assert STEADY not in by_line(leaks(profd, program, "--exclude", "f1"))
    assert list(by_line(leaks(profd, program, "--include", "f2"))) == [SLOW]
    assert LATE_CACHE in by_line(leaks(profd, program, "--until", "@1700000150"))


def test_sampling_noise_is_no_leak(profd, scratch):
    """120 lines at a steady level, with blocks that live from a second to most of the time."""

    def steady(rate, mean_life):
        return lambda rng, age: small(rng, rate, lambda: rng.expovariate(1 / mean_life))

    shapes = [(rate * MB, life) for rate in (0.05, 0.2, 0.5) for life in (1, 5, 20, 40)] * 10
    lines = {line: steady(*shape) for line, shape in enumerate(shapes, 1)}
    path = profiles.save(scratch / "a.profd", list(simulate(lines, 260))[160:])

    assert leaks(profd, path)["rows"] == []
    assert leaks(profd, path, "--last", "20s")["rows"] == []
    assert "too slow to judge" not in profd.profctl("leaks", path).stderr


@pytest.mark.parametrize("life", [4, 12])
def test_a_leak_shows_across_recycled_workers_and_their_caches_do_not(profd, scratch, life):
    lines = {
        STEADY: PROGRAM[STEADY],
        TEMPORARY: PROGRAM[TEMPORARY],
        FULL_CACHE: lambda rng, age: small(rng, 20 * MB, FOREVER) if age < 1 else (),
    }
    chunks = [*simulate({}, 120)]
    for n in range(120 // life):
        chunks += simulate(lines, life, start=life * n, pid=NO_PID + 1 + n, seed=n, exits=True)
    path = profiles.save(scratch / "a.profd", sorted(chunks, key=lambda each: each["end_ns"]))
    report = leaks(profd, path)

    assert list(by_line(report)) == [STEADY]
    assert report["rows"][0]["leak_bytes_per_s"] == approx(8 * MB, rel=0.1)
    assert any("only early in the life" in note for note in report["notes"])


def test_freeing_it_all_at_the_exit_does_not_hide_a_leak(profd, scratch):
    lines = {line: PROGRAM[line] for line in (STEADY, BUFFER, TEMPORARY)}
    path = profiles.save(scratch / "a.profd", simulate(lines, 40, exits=True, tidies=True))
    assert list(by_line(leaks(profd, path))) == [STEADY, BUFFER]

    path = profiles.save(scratch / "a.profd", simulate(lines, 40, tidies=True))
    assert leaks(profd, path)["rows"] == []


def test_the_imports_of_short_lived_children_are_no_leak(profd, scratch):
    importing = profiles.frame("_load", "<frozen importlib._bootstrap>", 1, 9)
    chunks = [*simulate({}, 40)]
    for n in range(40):
        [child] = simulate({1: PROGRAM[STEADY], 2: PROGRAM[STEADY]}, 1, n, NO_PID + 1 + n, seed=n)
        for each in child["rows"]:
            if each["stack"][-1]["line"] == 2:
                each["stack"] = importing, *each["stack"]
        chunks.append(child)
    path = profiles.save(scratch / "a.profd", sorted(chunks, key=lambda each: each["end_ns"]))

    assert list(by_line(leaks(profd, path))) == [1]


def test_hosts_add_up_and_a_gap_counts_for_nothing(profd, scratch):
    lines = {STEADY: PROGRAM[STEADY]}
    for host in (0, 1):
        chunks = [*simulate(lines, 20, pid=NO_PID + host, seed=host)]
        chunks += simulate(lines, 20, start=90000, pid=NO_PID + 2 + host, seed=2 + host)
        profiles.save(scratch / f"{host}.profd", chunks)
    profd.profctl("merge", scratch / "0.profd", scratch / "1.profd", "-o", scratch / "all.profd")
    [row] = leaks(profd, scratch / "all.profd")["rows"]

    assert row["leak_bytes_per_s"] == approx(16 * MB, rel=0.1)


@pytest.mark.parametrize("command", ["leaks", "peak", "growth", "export -f tracemalloc"])
def test_without_the_heap_it_says_what_to_run(profd, shop, command):
    done = profd.profctl(*command.split(), shop, check=False)

    assert (done.returncode, done.stdout) == (1, "")
    assert "profd attach --heap" in done.stderr
    assert list(profd.cwd.iterdir()) == []


@pytest.mark.parametrize("flag", ["--thread", "--window"])
def test_the_screen_of_top_names_only_a_leak_that_its_filter_selects(terminal, scratch, flag):
    """Line 1 leaks outside the filter, and inside it only makes temporaries."""
    chunks = list(simulate({1: PROGRAM[STEADY], 2: PROGRAM[STEADY], 3: PROGRAM[TEMPORARY]}, 20))
    for each in chunks:
        for row in each["rows"]:
            line = row["stack"][-1]["line"]
            if line > 1:
                row.update(tid=NO_PID + 1, thread="slow", windows="slow\n")
                row["stack"] = stack_of(1 if line == 3 else 2)
    window = {"name": "slow", "start_ns": chunks[0]["start_ns"], "end_ns": chunks[-1]["end_ns"]}
    path = profiles.save(scratch / "a.profd", chunks, windows=[window])
    terminal.start("top", path, flag, "slow", "--sort", "live", width=120)
    screen = terminal.expect("LEAK", "(in f1)")
    rows = re.findall(r"app.py:(\d) .*?(LEAK)?$", screen, re.M)

    assert sorted(rows) == [("1", ""), ("2", "LEAK")]
