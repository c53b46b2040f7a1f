"""profctl holders against what gc and tracemalloc find once the holder has really let go."""

import json
import re

import pytest
from sampling.test_census import asleep

from daemon.helpers import Link
from support import process
from support.interpreters import only, with_musl

COUNT = 600
SECRET = "hunter2"


@pytest.fixture(autouse=True)
def own_cache(profd):
    profd.env["XDG_CACHE_HOME"] = str(profd.cwd)


def take(profd, *args, **options):
    return json.loads(profd.profctl("holders", "--json", *args, **options).stdout)


def column(answer, name):
    return {row["path"]: row[name] for row in answer["rows"]}


def check_against_dropping(profd, target, paths):
    answer = take(profd, target.pid)
    sizes = column(answer, "retained_bytes")
    counts = column(take(profd, target.pid, "--type", "Item"), "count")
    assert SECRET not in json.dumps(answer)
    assert not set(paths) - set(sizes), sizes
    assert list(sizes.values()) == sorted(sizes.values(), reverse=True)
    freed = {path: target.ask(f"drop {path}") for path in paths}
    freed_bytes = {path: pytest.approx(freed[path][0], rel=0.03) for path in paths}
    assert {path: sizes[path] for path in paths} == freed_bytes
    assert {path: counts.get(path, 0) for path in paths} == {p: freed[p][1] for p in paths}


@with_musl
def test_each_kind_of_holder_retains_what_dropping_it_frees(profd, spawn, python):
    target = spawn("holders", python=python)
    check_against_dropping(profd, target, target.ask("build"))
    target.finish()


def test_a_users_text_names_no_attribute_of_a_class_or_module(profd, spawn, python):
    target = spawn("holders", python=python)
    target.ask("name_after_data")
    answer = take(profd, asleep(target), "--type", "Item")
    assert SECRET not in json.dumps(answer)
    assert column(answer, "count") == {
        "__main__.Registry": COUNT,
        "__main__ (the rest)": COUNT,
        "imported.PRELOADED": COUNT,
    }


def test_a_parent_is_told_that_its_workers_are_left_out(profd, spawn):
    target = spawn("holders")
    child = target.ask("start_child")
    for args, told in [([target.pid], True), ([target.pid, "-s"], False), ([child], False)]:
        assert ("-s shows them" in profd.profctl("holders", *args).stderr) == told


def test_numpy_buffers_views_and_object_arrays(profd, spawn):
    target = spawn("holders", env={"OPENBLAS_NUM_THREADS": "1"})
    check_against_dropping(profd, target, target.ask("arrays"))


@only("3.8", "3.12", "3.14t")
def test_garbage_unseen_and_shared_objects_are_named_and_all_add_up(profd, spawn, python):
    target = spawn("holders", python=python)
    target.ask("obscure")
    items = take(profd, asleep(target), "--type", "__main__.Item")
    assert column(items, "count") == {
        "[garbage] __main__.Cycle": COUNT,
        "[unseen] list": 2 * COUNT,
        "[shared by __main__.LEFT and __main__.RIGHT]": 3 * COUNT,
        "__main__.ONE": 4 * COUNT,
    }
    assert column(items, "other_references")["__main__.ONE"] == 1

    everything = take(profd, target.pid)
    census = json.loads(profd.profctl("census", target.pid, "--json").stdout)
    assert everything["exact"] and everything["totals"]["count"] == census["totals"]["count"]
    assert sum(column(everything, "count").values()) == everything["totals"]["count"]
    # The rows of garbage hold these cycles, and the few that the imports left behind.
    cycles = column(everything, "retained_bytes")["[garbage] __main__.Cycle"]
    assert cycles <= everything["totals"]["garbage_bytes"] < 2 * cycles


@only("3.10", "3.15")
def test_in_random_graphs_paths_evaluate_and_rows_are_what_they_dominate(profd, spawn, python):
    target = spawn("holders", python=python)
    checked = 0
    for seed in range(8):
        target.ask(f"tangle {seed}")
        rows = take(profd, asleep(target), "--type", "Vertex")["rows"]
        counts = {it["path"]: it["count"] for it in rows if it["kind"] == "place" and it["count"]}
        assert counts == target.ask(f"dominated {' '.join(counts)}"), seed
        checked += len(counts)
    assert checked > 30


@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_other_allocators_give_the_same_holders(profd, spawn, allocator):
    target = spawn("holders", env={"PYTHONMALLOC": allocator})
    check_against_dropping(profd, target, target.ask("build"))


@only("3.9", "3.13", "3.14t")
def test_busy_process_gets_true_paths_and_is_never_stopped(profd, spawn, python):
    target = spawn("holders", python=python)
    target.ask("churn")
    wanted = {"__main__.LASTING": 20 * COUNT, "__main__.RAISED.__traceback__": 3 * COUNT}
    ran = False
    for _ in range(5):
        answer = take(profd, target.pid, "--type", "Item")
        counts = column(answer, "count")
        assert {path: counts.pop(path, 0) for path in wanted} == wanted, counts
        # The list that is replaced all the time may be gone before it is named.
        assert sum(counts.values()) == 2 * COUNT
        assert not any(word in path for path in counts for word in ("LASTING", "RAISED", "TABLE"))
        assert answer["processes"][0]["paused_s"] == 0
        ran = ran or any("changed meanwhile" in note for note in answer["notes"])
    assert ran
    target.finish()


@only("3.11", "3.14t")
def test_damaged_heap_spoils_only_its_own_part(profd, spawn, python):
    target = spawn("population", python=python)
    target.ask("plain 5000")
    target.ask("damage")
    answer = take(profd, asleep(target), "--type", "Plain")
    assert column(answer, "count") == {"__main__.KEPT": 5000}
    assert not answer["exact"] and "damaged" in answer["notes"][0]


@only("3.12", "3.14t")
def test_a_task_that_has_ended_is_not_named_after_a_later_coroutine(profd, spawn, python):
    target = spawn("holders", python=python)
    target.ask("churn_tasks")
    for _ in range(6):
        paths = " ".join(column(take(profd, target.pid, "--type", "coroutine"), "count"))
        assert set(re.findall(r"task \S*?(\w+)\(\)", paths)) <= {"outer", "spawner"}, paths


def test_change_since_last_time_and_the_screen(profd, spawn):
    target = spawn("holders")
    target.ask("grow 6000")
    first = take(profd, asleep(target))
    assert "count_change" not in first["totals"]
    assert take(profd, target.pid, "--type", "Item")["totals"]["count"] == 6000

    target.ask("grow 3000")
    (row, *_) = take(profd, asleep(target), "--sort", "change")["rows"]
    assert row["path"] == "__main__.GROWING"
    assert row["retained_bytes_change"] == pytest.approx(row["retained_bytes"] / 3, rel=0.02)
    assert take(profd, target.pid, "--type", "Item")["totals"]["count_change"] == 3000

    lines = profd.profctl("holders", target.pid, "--limit", "2").stdout.splitlines()
    assert "no pause" in lines[1] and "since the look" in lines[2]
    assert lines[5].split()[-2:] == ["__main__.GROWING", "list"] and "more rows]" in lines[7]
    assert "no object of the type Itme" in take(profd, target.pid, "--type", "Itme")["notes"][0]
    for wrong in (["--sort", "cpu"], ["--type", ""], ["--type", "x" * 3000]):
        assert profd.profctl("holders", target.pid, *wrong, check=False).returncode == 2


def test_only_who_may_attach_sees_paths(profd, spawn):
    target = spawn("holders", user=61001)
    target.ask("grow 1000")
    profd.serve()
    denied = profd.profctl("holders", target.pid, user=61002, check=False)
    assert denied.returncode == 1 and not denied.stdout and "GROWING" not in denied.stderr
    assert "__main__.GROWING" in profd.profctl("holders", target.pid).stdout


def snapshot(profd, pid, **settings):
    """The parts of the reply that tell of progress, and the answer."""
    with Link(profd) as link:
        link.send("Snapshot", target=str(pid), kind="holders", settings=settings)
        progress = []
        while "progress" in (part := link.frame()["parameters"]):
            progress.append(part["progress"])
        return progress, json.loads(link.file.read(part["bytes"]))


def test_socket_tells_of_progress_and_refuses_past_the_limit(profd, spawn):
    target = spawn("holders")
    target.ask("numerous 500000")
    profd.serve()
    progress, answer = snapshot(profd, asleep(target))
    assert progress and progress == sorted(progress)
    assert {row["path"]: row["count"] for row in answer["holders"]}["__main__.NUMEROUS"] == 500001

    assert (
        "the limit is 100000 objects" in snapshot(profd, target.pid, max_objects=100000)[1]["error"]
    )
    for wrong in ({"max_objects": 1 << 40}, {"max_objects": 0}, {"type": 5}):
        assert "must be" in snapshot(profd, target.pid, **wrong)[1]["error"]
    assert process.alive(target.pid)
