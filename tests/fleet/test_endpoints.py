"""Endpoints and single slow requests, from several made-up hosts."""

import json

from cli import web
from cli.profiles import MB, frame, process, row
from cli.service import HEAP
from cli.web import LIST, ORDER, PATTERN, library, request, serving
from fleet.helpers import at, hours_ago, install
from fleet.test_queries import heap, minute

VIEW, GENERIC = frame("order", "/srv/site.py", 7, 8), library("django/views/list.py", "get")
# No row has this stack, so only its request makes the fleet know it.
RARE = [VIEW, *library("db/cursor.py", "receive")]


def life_of(first, index):
    owner = process(pid=100 + index)
    for number in range(3):
        kept = {"alloc_bytes": MB, "live_bytes": (number + 1) * MB}
        rows = [
            serving(ORDER, row(VIEW, owner=owner, python=6, wait=2) | kept),
            serving(PATTERN, row(VIEW, owner=owner, python=1)),
            serving(LIST, row(*web.SERVER, *GENERIC, owner=owner, python=3)),
        ]
        made = minute(first, number, rows, measured=HEAP)
        heap(made, owner, first, kept["live_bytes"], kept["live_bytes"])
        end_s, took = first + 60 * number + 30, 1 + number + index / 2
        made["requests"] = [
            request(ORDER, end_s, (RARE, "wait", took), ([VIEW], "cpu", 0.25)) | {"process": owner},
            request(PATTERN, end_s + 10, ([VIEW], "await", took / 8)) | {"process": owner},
        ]
        yield made


def test_endpoints_and_slow_requests_come_from_every_host(fleet, profd):
    first = hours_ago(2)
    for index, host in enumerate("ab"):
        install(profd, list(life_of(first, index)), host)
    profd.serve()
    for host in "ab":
        fleet.push(host, "--host", host)

    rows = {each["endpoint"]: each for each in fleet.report("--by", "endpoint")["rows"]}
    assert {name: each["cpu_s"] for name, each in rows.items()} == {ORDER: 36, PATTERN: 6, LIST: 18}
    assert (rows[ORDER]["wait_s"], rows[ORDER]["live_bytes"]) == (12, 6 * MB)
    hosts = fleet.report("--by", "host", "--endpoint", PATTERN)["rows"]
    assert [each["cpu_s"] for each in hosts] == [3, 3]
    assert fleet.report("--mine")["rows"][1]["function"] == f"[{LIST}]"
    slots = fleet.json("timeline", "--endpoint", "/orders/*")["rows"]
    assert [each["cpu_s"] for each in slots] == [18, 18, 18]
    fleet.run("export", "-o", "all.profd")
    assert profd.report("all.profd", "--endpoint", ORDER)["totals"]["cpu_s"] == 36

    def slow(*flags):
        return [(each["host"], each["duration_s"]) for each in fleet.json("slow", *flags)["rows"]]

    assert slow("--limit", 3) == [("b", 3.75), ("a", 3.25), ("b", 2.75)]
    assert slow("--limit", 1, "--endpoint", PATTERN) == [("b", 3.5 / 8)]
    assert slow("--since", at(first + 85), "--until", at(first + 95)) == [("b", 2.75), ("a", 2.25)]
    assert "on b" in fleet.run("slow").stdout
    assert LIST in fleet.run("slow", "--endpoint", "/nothing").stderr
    [local] = json.loads(profd.profctl("slow", "a", "--open", 2, "--json").stdout)["rows"]
    [found] = fleet.json("slow", "--open", local["id"])["rows"]
    assert found == local | {"host": "a"}

    # These are the tables of an older profctl, with its slices in them.
    for node in fleet.cluster.nodes:
        for table in ("slices", "slices_local"):
            query = f"SELECT name FROM system.columns WHERE database = 'DB' AND table = '{table}'"
            for [name] in node.rows(query.replace("DB", fleet.database)):
                if name.startswith("request_") or name.endswith("_endpoint"):
                    node.run(f"ALTER TABLE {fleet.database}.{table} DROP COLUMN {name}")
    assert_knows_no_endpoint(fleet)
    profd.profctl("push", "--init", "--cluster", "fleet", *fleet.cluster.each(fleet.database))
    assert_knows_no_endpoint(fleet)
    fleet.push("a", "--host", "a")


def assert_knows_no_endpoint(fleet):
    [only] = fleet.report("--by", "endpoint")["rows"]
    assert (only["endpoint"], only["cpu_s"]) == ("", 60)
    assert not fleet.json("slow")["rows"]
