"""Single slow requests, against the times that the shop itself has logged."""

import json
import subprocess

import pytest

from support.paths import marked_line
from support.process import wait_until
from support.shop import release
from support.target import Target
from support.ways import only_by

# The handler's own clock leaves out the framework, which a loaded machine can hold up.
FRAMEWORK_S = 0.25


def slow_requests(profd):
    return json.loads(profd.profctl("slow", "--json").stdout)["rows"]


def check_slow(profd, log, endpoint, mark):
    """Each slow request is listed once, with its time and its line."""
    slow = sorted((entry for entry in log if "slow" in entry["key"]), key=lambda it: it["start"])
    rare = marked_line("shop/work.py", mark)

    def listed():
        return [row for row in slow_requests(profd) if row["lines"][0]["line"] == rare]

    wait_until(lambda: len(listed()) >= len(slow), "the slow requests")
    found = sorted(listed(), key=lambda row: row["start_ns"])
    assert [row["endpoint"] for row in found] == [endpoint] * len(slow)
    for row, entry in zip(found, slow):
        took_s = entry["end"] - entry["start"]
        assert row["duration_s"] <= took_s + FRAMEWORK_S
        assert row["duration_s"] + row["unseen_s"] >= took_s - 0.02, (row, entry)
        assert abs(row["start_ns"] / 1e9 - entry["start"]) < FRAMEWORK_S
    # Quick requests that follow each other at one address must not add up to a slow one.
    longest_quick_s = max(it["end"] - it["start"] for it in log if it not in slow)
    for row in slow_requests(profd):
        assert row in found or row["duration_s"] <= longest_quick_s + FRAMEWORK_S


def pay(shop, route, at_once):
    shop.visit([f"GET /{route}/1 -"] * 30, at_once)
    keys = ["slow" if turn % 50 == 25 else "1" for turn in range(150)]
    shop.visit([f"GET /{route}/{key} -" for key in keys], at_once)
    return shop.log()


@only_by("kernel")
@pytest.mark.parametrize(
    "framework, server, age, at_once",
    [
        ("flask", "sync", "3.14", 1),
        ("django", "threads", "old", 4),
        ("django", "uwsgi", "new", 1),
        ("flask", "uwsgi", "old", 1),
        ("django", "uvicorn", "new", 4),
        ("fastapi", "uvicorn", "new", 4),
    ],
)
def test_the_one_request_in_fifty_that_sleeps(profd, open_shop, framework, server, age, at_once):
    log = pay(open_shop(framework, server, age), "pay", at_once)

    key = "{key}" if framework == "fastapi" else "<key>"
    check_slow(profd, log, f"GET /pay/{key}", "RARE WAIT")


@only_by("kernel")
@pytest.mark.parametrize(
    "framework, server, age, endpoint",
    [
        ("django", "uvicorn", "3.14", "GET /await/<key>"),
        ("fastapi", "uvicorn", "old", "GET /await/{key}"),
        ("fastapi", "uvicorn", "new", "GET /stream/{key}"),
        ("aiohttp", "itself", "new", "GET /await/{key}"),
        ("flask", "gevent", "old", "GET /pay/<key>"),
    ],
)
def test_requests_that_interleave_on_one_loop(profd, open_shop, framework, server, age, endpoint):
    # Under the cap, a loaded machine makes looks at tasks rarer than these requests are long.
    shop = open_shop(framework, server, age, "--max-overhead", "0")
    log = pay(shop, endpoint.split("/")[1], at_once=4)

    check_slow(profd, log, endpoint, "RARE WAIT" if server == "gevent" else "RARE AWAIT")
    rows = profd.report("--by", "endpoint")["rows"]
    awaited_s = sum(row["await_s"] for row in rows if row["endpoint"] == endpoint)
    # It lies between what the handlers and the customers saw, however many tasks a request has.
    assert 0.6 * sum(it["end"] - it["start"] for it in log) < awaited_s < 1.2 * sum(shop.latencies)


@only_by("kernel")
def test_a_request_in_a_crowd_of_tasks_counts_once(profd, open_shop):
    shop = open_shop("fastapi", "uvicorn", "old", "--max-overhead", "0")
    shop.visit([*["GET /await/1 -"] * 30, "GET /crowd -"])
    shop.latencies.clear()
    shop.visit(["GET /linger -"] * 8, at_once=8)

    def listed():
        return [row for row in slow_requests(profd) if row["endpoint"] == "GET /linger"]

    wait_until(lambda: len(listed()) >= 8, "the slow requests")
    assert len(listed()) == 8
    for row in listed():
        assert 1 < row["duration_s"] <= max(shop.latencies) + FRAMEWORK_S
        assert row["duration_s"] + row["unseen_s"] >= 3
        assert row["lines"][0]["line"] == marked_line("shop/work.py", "LONG AWAIT")
    rows = profd.report("--by", "endpoint")["rows"]
    awaited_s = sum(row["await_s"] for row in rows if row["endpoint"] == "GET /linger")
    assert awaited_s == pytest.approx(sum(shop.latencies), rel=0.4)


@only_by("kernel")
def test_work_that_outlasts_its_request_does_not_make_that_slow(profd, open_shop):
    shop = open_shop("fastapi", "uvicorn", "old", "--max-overhead", "0")
    shop.visit(["GET /pay/1 -"] * 30)
    shop.latencies.clear()
    shop.visit(["GET /hand-over -"] * 5)
    longest_s = max(shop.latencies)
    wait_until(lambda: sum(it["key"] == "followed up" for it in shop.log()) == 5, "the work")
    shop.visit(["GET /pay/slow -"])

    wait_until(
        lambda: any(
            row["duration_s"] > 0.3 and row["endpoint"] == "GET /pay/{key}"
            for row in slow_requests(profd)
        ),
        "a later request",
    )
    for row in slow_requests(profd):
        assert row["endpoint"] != "GET /hand-over" or row["duration_s"] < longest_s + FRAMEWORK_S


@only_by("kernel")
@pytest.mark.parametrize("key", ["slow", "slow-async"])
def test_what_follows_the_answer_is_no_part_of_a_request(profd, open_shop, key):
    shop = open_shop("fastapi", "uvicorn", "new", "--max-overhead", "0")
    shop.visit([*["GET /pay/1 -"] * 30, f"GET /later/{key} -"])
    wait_until(lambda: sum(it["key"] == key for it in shop.log()) == 4, "the background tasks")
    shop.visit(["GET /pay/slow -"])
    wait_until(lambda: any(it["duration_s"] > 0.2 for it in slow_requests(profd)), "a later one")

    rows = profd.report("--by", "endpoint")["rows"]
    assert next(row for row in rows if row["endpoint"] == "GET /later/{key}")["await_s"] > 1
    for row in slow_requests(profd):
        assert row["duration_s"] < max(shop.latencies) + FRAMEWORK_S


@only_by("brief")
def test_slow_requests_need_no_bpf(profd, open_shop):
    log = pay(open_shop("flask", "sync", "old"), "pay", at_once=1)

    check_slow(profd, log, "GET /pay/<key>", "RARE WAIT")


@only_by("kernel")
@pytest.mark.parametrize("age, pool", [("old", "prefork"), ("new", "threads"), ("new", "gevent")])
def test_celery_tasks_are_endpoints(profd, public, scratch, age, pool):
    python, env = release(age)
    log_path = scratch / "shop.log"
    log_path.touch()
    options = {"cwd": public / "targets/shop", "env": {**env, "SHOP_LOG": str(log_path)}}

    def run(tasks):
        goal = len(log_path.read_text().splitlines()) + len(tasks)
        subprocess.run([python, "-B", "on_celery.py", *tasks], check=True, **options)
        wait_until(lambda: len(log_path.read_text().splitlines()) == goal, "the tasks")

    worker = Target([python, *f"-m celery -A on_celery worker -c 1 -P {pool}".split()], **options)
    try:
        run(["report/1"])
        profd.profd("attach", worker.pid)
        run([*["report/1", "audit/1"] * 15, *["pay/1"] * 20, "pay/slow", *["pay/1"] * 20])
        log = [json.loads(line) for line in log_path.read_text().splitlines()]
        check_slow(profd, [it for it in log if "end" in it], "shop.pay", "RARE WAIT")
    finally:
        worker.kill()
    for kind in ("report", "audit"):
        rows = profd.report("--by", "function", "--endpoint", f"shop.{kind}")["rows"]
        assert {row["function"] for row in rows if "view_" in row["function"]} == {f"view_{kind}"}
