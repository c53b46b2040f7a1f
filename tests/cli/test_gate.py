"""diff as a gate: whole runs, too little data, and where a total moved."""

import json
import random
import sys

import pytest
from pytest import approx

from cli.profiles import NO_PID, NS, chunk, frame, process, row, save

ORIGIN = 1_700_000_000
JOB = process(start=ORIGIN)
MAIN = frame("<module>", "/job.py", 1, 20)
PARSE, FETCH = frame("parse", "/job.py", 3, 4), frame("fetch", "/job.py", 7, 8)
EXIT, KILL = 2, 3
REASONS = [f"{name}_wait_s" for name in ("gil", "sleep", "lock", "socket", "disk", "child")]


def job(path, busy, asleep=0, end=(EXIT, 0), owner=JOB, **facts):
    """It parses for some seconds, and then sleeps for some."""
    rows = [row(MAIN, PARSE, owner=owner, python=1)] * busy
    rows += [row(MAIN, FETCH, owner=owner, wait=1)] * asleep
    chunks = [chunk(second, [each]) for second, each in enumerate(rows)]
    if end:
        event = {"time_ns": chunks[-1]["end_ns"], "kind": end[0], "pid": NO_PID, "value": end[1]}
        chunks[-1]["events"] = [event]
    return save(path, chunks, **{"gaps": [], **facts})


def gate(profd, *args):
    done = profd.profctl("diff", *args, "--fail-above", "10%", "--json", check=False)
    assert done.returncode in (0, 3, 4), done.stderr
    return done.returncode, json.loads(done.stdout), done.stderr


def test_a_job_that_takes_twice_as_long_fails(profd, scratch):
    once, twice = job(scratch / "a.profd", 20), job(scratch / "b.profd", 40)
    status, answer, _ = gate(profd, once, twice)
    assert (status, answer["per"], answer["gate"]) == (3, "run", {"outcome": "failed"})
    for part in answer["elapsed"], answer["totals"], answer["rows"][0]:
        assert (part["before"], part["after"], part["change"]) == approx((20, 40, 1))
    assert gate(profd, twice, once)[0] == gate(profd, once, once)[0] == 0
    status, answer, _ = gate(profd, once, twice, "--per", "second")
    assert (status, answer["totals"]["change"], "elapsed" in answer) == (0, 0, False)


def test_a_job_that_a_sleep_slows_fails_and_the_sleep_is_named(profd, scratch):
    sides = job(scratch / "a.profd", 3), job(scratch / "b.profd", 3, asleep=9)
    status, answer, said = gate(profd, *sides)
    assert (status, answer["totals"]["change"], answer["elapsed"]["change"]) == (3, 0, 3)
    assert answer["causes"]["column"] == "wall_s"
    assert "the elapsed time is above the limit of 10%: +300%, under fetch" in said
    assert gate(profd, *sides, "--include", "parse")[0] != 3


@pytest.mark.parametrize(("asleep_s", "status"), [(0, 4), (0.5, 3)])
def test_a_busy_machine_fails_no_job_and_hides_no_sleep(profd, scratch, asleep_s, status):
    each = row(MAIN, PARSE, owner=JOB, python=0.25, wait=0.75)
    each["sleep_wait_s"] = round(asleep_s * NS)
    chunks = [chunk(second, [each], measured=REASONS) for second in range(20)]
    chunks[-1]["events"] = [{"time_ns": chunks[-1]["end_ns"], "kind": EXIT, "pid": NO_PID}]
    sides = job(scratch / "a.profd", 5), save(scratch / "b.profd", chunks, gaps=[])
    found, answer, said = gate(profd, *sides)

    assert (found, answer["elapsed"]["change"]) == (status, 3)
    assert ("quieter machine" in said) == (status == 4)


def test_a_starved_process_is_not_called_idle(profd, scratch):
    starved = chunk(0, [row(MAIN, PARSE, python=0.03, wait=0.97)], measured=REASONS)
    said = profd.profctl("report", save(scratch / "a.profd", [starved])).stderr
    assert "got 3% of a CPU" in said and "idle" not in said


def test_a_job_that_mostly_waits_can_pass(profd, scratch):
    path = job(scratch / "a.profd", 0, asleep=5)
    assert gate(profd, path, path)[0] == 0


@pytest.mark.parametrize(
    "how",
    [
        {"end": None},
        {"end": (KILL, 15)},
        {"owner": process(start=ORIGIN - 60)},
        {"gaps": [{"start_ns": ORIGIN * NS, "reason": "paused"}]},
        {"generation": 1},
    ],
)
def test_a_part_of_a_run_does_not_pass_for_a_whole_one(profd, scratch, how):
    whole, part = job(scratch / "a.profd", 20), job(scratch / "b.profd", 40, **how)
    status, answer, said = gate(profd, whole, part)
    assert (status, answer["per"]) == (4, "second") and "is a whole run and" in said
    assert gate(profd, part, part)[0] == gate(profd, whole, part, "--per", "second")[0] == 0
    assert gate(profd, whole, part, "--per", "run")[0] == 3


def test_a_launched_job_is_whole_however_long_it_was_held_but_its_end_alone_is_not(profd, scratch):
    path = job(scratch / "a.profd", 20, owner=process(start=ORIGIN - 5), launched=True)
    assert gate(profd, path, path)[1]["per"] == "run"
    profd.profctl("export", path, "--last", "5s", "-o", "end.profd")
    assert gate(profd, "end.profd", "end.profd")[1]["per"] == "second"


def test_a_job_that_fails_early_is_no_improvement(profd, scratch):
    sides = job(scratch / "a.profd", 20), job(scratch / "b.profd", 2, end=(EXIT, 1))
    status, _, said = gate(profd, *sides)
    assert status == 4 and "exited with 1" in said


def service(path, seconds, cpu):
    return save(path, [chunk(i, [row(MAIN, PARSE, python=cpu)]) for i in range(seconds)])


def test_too_little_data_is_undecided_and_the_advised_length_decides(profd, scratch):
    short = service(scratch / "a.profd", 2, 0.3)
    status, answer, said = gate(profd, short, short)
    assert (status, answer["gate"]["outcome"]) == (4, "undecided")
    # 4 standard errors of a difference of two counts are 10% at 3,200 samples on each side.
    assert answer["gate"]["needed_s"] == approx(3200 / 30) and "about 107 s on each side" in said
    enough = service(scratch / "b.profd", 107, 0.3)
    assert gate(profd, enough, enough)[0] == 0
    assert gate(profd, enough, service(scratch / "c.profd", 107, 0.34))[0] == 3


def test_no_samples_at_all_are_undecided_for_a_while(profd, scratch):
    for seconds, status in (2, 4), (30, 0):
        idle = save(scratch / "a.profd", [chunk(i, [row(FETCH, wait=1)]) for i in range(seconds)])
        assert gate(profd, idle, idle)[0] == status


def test_two_samples_raise_no_alarm(profd, scratch):
    blink = chunk(0, [row(MAIN, PARSE, python=0.02)])
    blink["start_ns"] = blink["end_ns"] - NS // 20
    sides = service(scratch / "a.profd", 60, 0.01), save(scratch / "b.profd", [blink])
    assert gate(profd, *sides)[0] == 4


def test_a_rise_that_is_spread_over_a_library_is_named_by_the_function_above(profd, scratch):
    orm = "/venv/lib/python3.11/site-packages/orm/query.py"
    chain = [frame(f"step{n}", orm, 10 * n, 10 * n + 1) for n in range(8)]
    leaves = [frame(f"leaf{n}", orm, 1000 + n, 1000 + n) for n in range(200)]
    serve, cart = frame("serve", "/app.py", 1, 2), frame("cart", "/app.py", 5, 6)
    draw = random.Random(1)

    def side(name, samples):
        def second():
            picked = draw.sample(leaves, samples)
            rows = [row(MAIN, serve, cart, *chain, leaf, python=0.01) for leaf in picked]
            return [*rows, row(MAIN, serve, PARSE, python=0.1)]

        return save(scratch / name, [chunk(i, second()) for i in range(10)])

    sides = side("a.profd", 5), side("b.profd", 40)
    status, answer, _ = gate(profd, *sides)
    assert status == 3 and not any(each["significant"] for each in answer["rows"])
    causes = {each["function"]: each for each in answer["causes"]["rows"]}
    assert (causes["cart"]["before"], causes["cart"]["after"]) == approx((0.05, 0.4))
    assert "parse" not in causes
    assert "cart" in profd.profctl("diff", *sides).stdout.split("where the total moved")[1]


def test_real_runs_are_compared_by_their_totals(profd):
    program = "import sys, time\nwhile time.process_time() < float(sys.argv[1]): pass"
    for name, seconds in ("short", 0.3), ("long", 0.9):
        profd.profd("run", "--name", name, "--", sys.executable, "-c", program, seconds)
    status, answer, _ = gate(profd, "short", "long")
    assert (status, answer["per"]) == (3, "run")
    assert answer["totals"]["after"] - answer["totals"]["before"] == approx(0.6, abs=0.1)


def test_a_wrong_unit_is_refused(profd, shop):
    done = profd.profctl("diff", shop, shop, "--per", "runs", check=False)
    assert done.returncode == 2 and "run" in done.stderr
