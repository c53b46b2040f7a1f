"""Each sample knows its endpoint. The shop names its functions after the request they serve."""

import random
import subprocess

import pytest

from support.paths import marked_line
from support.process import wait_until
from support.ways import only_by

SECRET = "s3cret"
ZSTD_MAGIC = bytes.fromhex("28b52ffd")
OFTEN = ("--rate", "499", "--max-overhead", "0")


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
@pytest.mark.variants(9)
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
    check_endpoints(profd, open_shop(framework, server, age, *OFTEN), framework)


@only_by("brief", "unstopped")
def test_endpoints_need_no_bpf(profd, open_shop):
    check_endpoints(profd, open_shop("flask", "sync", "old", *OFTEN), "flask")


@only_by("kernel")
def test_no_real_path_is_stored(profd, open_shop):
    shop = open_shop("flask", "sync", "old", *OFTEN)
    shop.visit([*errands(20), *[f"{SECRET.upper()} /report lost"] * 20])
    profd.profctl("export", "-o", "shop.profd")

    saved = (profd.cwd / "shop.profd").read_bytes()
    stored = b"".join(map(unpack, saved.split(ZSTD_MAGIC)[1:]))
    assert b"GET /orders/<key>" in stored
    assert SECRET.encode() not in (saved + stored).lower()


def unpack(frame):
    """What follows the frame makes zstd fail, but only after it has written the frame."""
    return subprocess.run(["zstd", "-d"], input=ZSTD_MAGIC + frame, capture_output=True).stdout


@only_by("kernel")
def test_a_route_that_cannot_be_read_is_named_after_its_view(profd, open_shop):
    shop = open_shop("flask", "sync", "old")
    shop.visit(["GET /caf%C3%A9 -"] * 12)

    assert endpoints_in(profd) == {"cafe"}


@only_by("kernel")
def test_an_unknown_framework_has_no_endpoints(profd, open_shop):
    shop = open_shop("nothing", "sync", "old", *OFTEN)
    shop.visit(["GET /orders/1 order"] * 100)

    assert "view_order" in steps_in(profd)
    assert [row["endpoint"] for row in profd.report("--by", "endpoint")["rows"]] == [""]


@only_by("kernel")
def test_endpoints_can_be_switched_off(profd, open_shop):
    open_shop("flask", "sync", "old", "--no-endpoints", *OFTEN).visit(errands(10))

    assert "view_order" in steps_in(profd)
    assert endpoints_in(profd) == set()


@only_by("kernel")
def test_endpoints_are_bounded(profd, open_shop):
    shop = open_shop("many_routes", "itself", "new", "--rate", "1999", "--max-overhead", "0")
    shop.visit([f"GET /{number} -" for number in range(2600)], at_once=2)

    found = endpoints_in(profd)
    assert "[other endpoints]" in found
    assert len(found) == 2048 + 1


@only_by("kernel")
@pytest.mark.parametrize(
    "framework, server, age",
    [
        ("django", "uvicorn", "3.14"),
        ("flask", "threads", "old"),
        ("flask", "sync", "3.9"),
        ("fastapi", "uvicorn", "new"),
    ],
)
def test_memory_belongs_to_the_endpoint_that_took_it(profd, open_shop, framework, server, age):
    shop = open_shop(framework, server, age, "--heap", *OFTEN)
    wait_until(lambda: shop.visit(["GET /keep -"] * 5) or live_bytes(profd, "GET /keep"), "a block")
    before = live_bytes(profd, "GET /keep")
    shop.visit([*errands(4), *["GET /keep -"] * 40], at_once=3)

    assert live_bytes(profd, "GET /keep") - before == pytest.approx(40 << 20, rel=0.1)


def live_bytes(profd, endpoint):
    rows = profd.report("--by", "endpoint")["rows"]
    return sum(row.get("live_bytes", 0) for row in rows if row["endpoint"] == endpoint)


@only_by("kernel")
@pytest.mark.parametrize("age", ["old", "new"])
def test_time_in_a_django_template_shows_its_line(profd, open_shop, age):
    shop = open_shop("django", "sync", age)
    shop.visit(["GET /list -"] * 20)

    rows = profd.report()["rows"]
    lines = {row["line"]: row["cpu_total_s"] for row in rows if row["file"].endswith("list.html")}
    hot = marked_line("shop/templates/list.html", "HOT")
    work = next(row for row in rows if row["function"] == "Row.costly")
    assert lines[hot] >= 0.7 * work["cpu_total_s"]
    assert lines.get(hot - 1, 0) < 0.1 * lines[hot]
    assert "{{ row.costly }}" in profd.profctl("annotate", "list.html").stdout
