"""Each sample knows its endpoint. The shop names its functions after the request they serve."""

import random

import pytest

from support.shop import Shop
from support.ways import also_by, only_by

SECRET = "s3cret"


@pytest.fixture
def open_shop(public, scratch, profd):
    opened = []

    def start(framework, server, age, *flags):
        shop = Shop(public / "targets", scratch, framework, server, age, way=profd.way)
        opened.append(shop)
        shop.visit(["GET /report -"] * 4, at_once=4)
        profd.profd("attach", shop.pid, "--rate", "499", "--max-overhead", "0", *flags)
        return shop

    yield start
    for shop in opened:
        shop.kill()


def errands(rounds):
    order = random.Random(rounds)
    requests = []
    for _ in range(rounds):
        key = f"{SECRET}{order.randrange(10**9)}"
        requests += [f"GET /orders/{key}?token={SECRET} order", f"POST /orders/{key} amend"]
        requests += ["GET /report report", "GET /staff/audit audit", f"GET /{SECRET} lost"]
    order.shuffle(requests)
    return requests


def endpoints_of(framework):
    key = "<key>" if framework in ("django", "flask") else "{key}"
    return {
        "order": f"GET /orders/{key}",
        "amend": f"POST /orders/{key}",
        "report": "GET /report",
        "audit": "GET /staff/audit",
    }


def steps_in(profd, *flags):
    """The CPU time of each of the shop's steps."""
    rows = profd.report("--by", "function", "--include", "work.py", *flags)["rows"]
    return {
        row["function"]: row["cpu_total_s"]
        for row in rows
        if row["function"].startswith(("before_", "view_", "after_")) and row["cpu_total_s"]
    }


def endpoints_in(profd):
    return {row["endpoint"] for row in profd.report("--by", "endpoint")["rows"]} - {""}


def check_endpoints(profd, shop, framework):
    expected = endpoints_of(framework)
    shop.visit(errands(10), at_once=3)
    assert endpoints_in(profd) == set(expected.values())
    for kind, endpoint in expected.items():
        assert {step.split("_")[1] for step in steps_in(profd, "--endpoint", endpoint)} == {kind}
    # By now every route has been seen, so middleware has no excuse.
    profd.profctl("reset", profd.recordings()[0]["name"])
    shop.visit(errands(30), at_once=3)

    assert endpoints_in(profd) == set(expected.values())
    whole = steps_in(profd)
    for kind, endpoint in expected.items():
        own = steps_in(profd, "--endpoint", endpoint)
        assert {step.split("_")[1] for step in own} == {kind}
        for step in (f"before_{kind}", f"view_{kind}", f"after_{kind}"):
            assert own[step] >= 0.85 * whole[step], step


@only_by("kernel")
@pytest.mark.parametrize(
    "framework, server, age",
    [
        ("django", "sync", "old"),
        ("django", "threads", "new"),
        ("django", "uwsgi", "new"),
        ("django", "uvicorn", "old"),
        ("django", "uvicorn", "new"),
        ("django", "sync", "3.9"),
        ("django", "uvicorn", "3.14"),
        ("flask", "uwsgi", "old"),
        ("flask", "gevent", "new"),
        ("flask", "threads", "3.8"),
        ("flask", "sync", "3.12"),
        ("flask", "threads", "3.14t"),
        ("flask", "sync", "3.15"),
        ("django", "uvicorn", "3.10"),
        ("fastapi", "uvicorn", "old"),
        ("fastapi", "uvicorn", "new"),
        ("aiohttp", "itself", "old"),
        ("aiohttp", "itself", "new"),
    ],
)
def test_views_and_middleware_belong_to_their_endpoint(profd, open_shop, framework, server, age):
    check_endpoints(profd, open_shop(framework, server, age), framework)


@only_by("brief", "unstopped")
def test_endpoints_need_no_bpf(profd, open_shop):
    check_endpoints(profd, open_shop("flask", "sync", "old"), "flask")
