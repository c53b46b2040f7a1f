"""profctl census against what the target says of its own objects."""

import json
import os
import re
import signal
import subprocess

import pytest

from support import process
from support.interpreters import missing, only, with_musl

JEMALLOC = f"/usr/lib/{os.uname().machine}-linux-gnu/libjemalloc.so.2"
READ_CALL = {"x86_64": 0, "aarch64": 63}[os.uname().machine]


@pytest.fixture(autouse=True)
def own_cache(profd):
    profd.env["XDG_CACHE_HOME"] = str(profd.cwd)


def asleep(target):
    """Waits until the target is back in its read of standard input, with no other thread."""

    def waiting():
        with open(f"/proc/{target.pid}/syscall") as file:
            reading = file.read().startswith(f"{READ_CALL} 0x0 ")
        return reading and len(process.threads(target.pid)) == 1

    process.wait_until(waiting, "the target to sleep")
    return target.pid


def take(profd, *args, **options):
    return json.loads(profd.profctl("census", "--json", *args, **options).stdout)


def column(census, name):
    return {row["type"]: row[name] for row in census["rows"] if row[name]}


def changes(census):
    return {
        row["type"]: [row["count_change"], row["bytes_change"]]
        for row in census["rows"]
        if row["count_change"] or row["bytes_change"]
    }


def growth(profd, target, request):
    """What a request adds, by the census and by the target. The first turn warms it up."""
    target.ask(request)
    take(profd, asleep(target))
    wanted = target.ask(request)
    return take(profd, asleep(target)), wanted


@with_musl
def test_counts_and_sizes_are_those_of_gc_and_getsizeof(profd, spawn, python):
    target = spawn("population", python=python)
    census, wanted = growth(profd, target, "grow in-a-thread")
    assert census["exact"] and not census["notes"]
    assert changes(census) == wanted

    target.ask("plain 12345")
    target.ask("tracked")
    census = take(profd, asleep(target))
    found, wanted = column(census, "tracked_count"), target.ask("tracked")
    assert column(census, "count")["__main__.Plain"] == wanted["__main__.Plain"] == 12345
    # Asking makes a few objects, and waiting for the next request a few others.
    for name in {*found, *wanted}:
        slack = 3 if "." not in name or name == "collections.Counter" else 0
        assert abs(found.get(name, 0) - wanted.get(name, 0)) <= slack, name
    target.finish()


@pytest.mark.parametrize(
    ("python", "allocator"),
    [("3.8", "malloc"), ("3.12", "debug"), ("3.13", "mimalloc"), ("3.14", "malloc_debug")],
    indirect=["python"],
)
def test_other_allocators_of_cpython_are_as_exact(profd, spawn, python, allocator):
    target = spawn("population", python=python, env={"PYTHONMALLOC": allocator})
    census, wanted = growth(profd, target, "grow")
    assert census["exact"]
    assert changes(census) == wanted


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_stripped_program_at_a_low_address_and_numpy(profd, spawn, allocator):
    target = spawn("population", env={"PYTHONMALLOC": allocator, "OPENBLAS_NUM_THREADS": "1"})
    for request in ("grow", "arrays"):
        census, wanted = growth(profd, target, request)
        assert changes(census) == wanted


def test_unknown_malloc_gives_estimates_and_says_so(profd, spawn):
    if not os.path.exists(JEMALLOC):
        missing("jemalloc")
    target = spawn("population", env={"LD_PRELOAD": JEMALLOC})
    census, wanted = growth(profd, target, "grow")
    assert not census["exact"] and "estimates" in census["notes"][0]
    found = changes(census)
    assert found["__main__.Slotted"] == wanted["__main__.Slotted"]
    for name in ("__main__.Wide", "bytes", "str", "tuple"):
        assert found[name] == pytest.approx(wanted[name], rel=0.1), name


@only("3.9", "3.14t")
def test_busy_process_keeps_its_lasting_objects_and_is_never_stopped(profd, spawn, python):
    target = spawn("population", python=python)
    target.ask("plain 100000")
    target.ask("churn")
    for _ in range(4):
        census = take(profd, target.pid)
        assert column(census, "count")["__main__.Plain"] == 100000
        assert census["processes"][0]["paused_s"] == 0
    running = process.wait_until(lambda: take(profd, target.pid)["notes"], "a doubt")
    assert "ran during the census" in running[0]
    target.finish()


@only("3.11", "3.14t")
def test_damaged_heap_spoils_only_its_own_part(profd, spawn, python):
    target = spawn("population", python=python)
    target.ask("plain 5000")
    target.ask("damage")
    census = take(profd, asleep(target))
    counts = column(census, "count")
    assert counts["__main__.Plain"] == 5000
    assert counts["__main__.Slotted"] == 3999
    assert census["totals"]["bytes"] < census["processes"][0]["allocated_bytes"]
    assert not census["exact"] and "damaged" in census["notes"][0]


def test_the_empty_heap_of_a_thread_that_has_ended_is_not_damaged(profd, spawn):
    target = spawn("population")
    target.ask("brief_thread")
    census = take(profd, asleep(target))
    assert census["exact"] and not census["notes"], census["notes"]


def test_sleeper_is_not_woken_and_untouched_memory_stays_so(profd, spawn):
    target = spawn("population")
    target.ask("reserve")
    before = process.status(asleep(target))
    assert take(profd, target.pid)["processes"][0]["read_bytes"] < 100 << 20
    after = process.status(target.pid)
    for field in ("voluntary_ctxt_switches", "RssAnon"):
        assert after[field] == before[field], field
    # Page tables for the reserved 4 GiB would take 8 MiB; a stray pointer costs 4 or 8 KiB.
    assert int(after["VmPTE"].split()[0]) - int(before["VmPTE"].split()[0]) < 256


def test_change_is_between_commands_on_one_run_of_a_program(profd, spawn):
    target = spawn("population")
    target.ask("plain 30000")
    first = take(profd, asleep(target), "--sort", "count_change")
    assert "count_change" not in first["totals"] and "no earlier census" in first["notes"][0]
    assert first["totals"]["bytes"] == sum(column(first, "bytes").values())
    assert first["duration_s"] > 0

    target.ask("clear")
    second = take(profd, asleep(target), "--sort", "count_change")
    assert second["processes"][0]["previous_ns"] == first["processes"][0]["time_ns"]
    last = second["rows"][-1]
    assert (last["type"], last["count"], last["count_change"]) == ("__main__.Plain", 0, -30000)

    (profd.cwd / f"profd/census/{target.pid}.json").write_text('{"rows": [')
    assert "count_change" not in take(profd, target.pid)["totals"]
    assert take(profd, target.pid)["totals"]["count_change"] == 0
    target.send("exec")
    target.expect("ready")
    assert "count_change" not in take(profd, asleep(target))["totals"]


def test_text_is_sorted_limited_and_safe(profd, spawn):
    target = spawn("population")
    target.ask("grow")
    everything = profd.profctl("census", asleep(target), "--limit", "0").stdout
    assert "far.away." in everything and "\x1b" not in everything

    target.ask("plain 250")
    lines = profd.profctl("census", asleep(target), "--limit", "3").stdout.splitlines()
    assert re.search(r"objects take \d+M.*read in .*no pause", lines[1])
    assert "since the census" in lines[2]
    assert lines[5].endswith(" bytes") and "more types]" in lines[8] and len(lines) == 9
    for sort in ("bytes", "count", "type"):
        values = [row[sort] for row in take(profd, target.pid, "--sort", sort)["rows"]]
        assert values == sorted(values, reverse=sort != "type")
    assert len(take(profd, target.pid, "--limit", "2")["rows"]) == 2
    for wrong in (["--sort", "cpu"], ["--every", "0"], ["--every", "soon"]):
        assert profd.profctl("census", target.pid, *wrong, check=False).returncode == 2


def test_recording_gives_each_of_its_processes(profd, spawn):
    target = spawn("population")
    target.ask("plain 70")
    profd.profd("attach", target.pid, "--name", "web")
    child = target.ask("fork")
    target.ask("plain 7")
    process.wait_until(lambda: len(profd.recordings()[0]["processes"]) == 2, "the child")
    rows = take(profd, "web")["rows"]
    counts = {row["pid"]: row["count"] for row in rows if row["type"] == "__main__.Plain"}
    assert counts == {target.pid: 77, child: 70}


def test_owner_needs_no_root_and_another_user_sees_nothing(profd, spawn):
    target = spawn("population", user=61001)
    target.ask("plain 12")
    denied = profd.profctl("census", target.pid, user=61002, check=False)
    assert denied.returncode == 1 and not denied.stdout
    if process.yama_scope() == 0:
        done = profd.profctl("census", target.pid, "--json", user=61001)
        assert column(json.loads(done.stdout), "count")["__main__.Plain"] == 12
        assert "no home folder" in done.stderr


def test_every_repeats_until_the_process_ends(profd, spawn):
    target = spawn("population")
    command = [profd.profctl_path, "census", str(target.pid), "--every", "200ms", "--json"]
    with subprocess.Popen(command, env=profd.env, stdout=subprocess.PIPE, text=True) as series:
        try:
            series.stdout.readline()
            target.ask("plain 4321")
            added = 0
            while added < 4321:
                census = json.loads(series.stdout.readline())
                added += column(census, "count_change").get("__main__.Plain", 0)
            assert added == 4321
            target.finish()
            series.communicate(timeout=process.PATIENCE_S)
            assert series.returncode == 0
        finally:
            series.send_signal(signal.SIGKILL)
