"""The commands on a fleet of made-up hosts, in which every number is known."""

import json

import pytest

from cli.profiles import MB, NS, ODD_FILE, ODD_NAME, chunk, frame, process, row, steering_characters
from fleet.helpers import at, hours_ago, install, nanoseconds
from support import history

HEAP = (
    "alloc_bytes alloc_count python_alloc_bytes freed_bytes freed_count alloc_samples freed_samples"
    " copy_bytes live_bytes live_count max_live_bytes at_peak_bytes"
).split()
MAIN = frame("<module>", "/srv/shop.py", 1, 1)
SERVE, PARSE = frame("serve", "/srv/shop.py", 9, 10), frame("parse", "/srv/parse.py", 19, 20)
LEAK, SPIKE = frame("keep", "/srv/shop.py", 29, 30), frame("load", "/srv/shop.py", 39, 40)
CACHE = frame("warm", "/srv/shop.py", 49, 50)
MINUTES = 24
HOSTS = {"a": "stable", "b": "stable", "c": "stable", "d": "canary"}


def minute(start, number, *args, **options):
    made = chunk(start + 60 * number, *args, **options)
    made["end_ns"] = nanoseconds(start + 60 * number + 60)
    for point in made["memory"]:
        point["time_ns"] = made["end_ns"]
    return made


def heap(made, owner, since_s, live, peak):
    state = {"process": owner, "since_ns": nanoseconds(since_s), "live_bytes": live}
    times = {"time_ns": made["end_ns"], "peak_ns": made["end_ns"]}
    made.setdefault("heaps", []).append(
        {**state, **times, "peak_bytes": peak, "interval_bytes": MB}
    )


def life_of(start, index, track):
    """Each minute leaks 10 MB. One has a spike, and the first host stops half-way."""
    owner = process(pid=100)
    for number in range(MINUTES // (1 if index else 2)):
        live, spike = 10 * MB * (number + 1), 1000 * MB * (number == index + 2)
        rows = [
            row(MAIN, SERVE, owner=owner, python=6, thread="worker"),
            row(MAIN, SERVE, PARSE, owner=owner, native=24 if track == "canary" else 12),
            row(MAIN, LEAK, owner=owner)
            | {"alloc_bytes": 10 * MB, "alloc_samples": 10, "live_bytes": live}
            | {"max_live_bytes": live, "at_peak_bytes": live},
            row(MAIN, SPIKE, owner=owner)
            | dict.fromkeys(("alloc_bytes", "freed_bytes", "at_peak_bytes"), spike),
        ]
        made = minute(start, number, rows, [(owner, 100 * MB + live)], measured=HEAP)
        heap(made, owner, start, live, live + spike)
        yield made


@pytest.fixture
def start(fleet, profd):
    """Pushes HOSTS, and returns the second at which they begin."""
    first = hours_ago(2)
    for index, (host, track) in enumerate(HOSTS.items()):
        labels = {"service": "shop", "track": track}
        install(profd, list(life_of(first, index, track)), host, labels)
    profd.serve()
    for host in HOSTS:
        fleet.push(host, "--host", host)
    return first


def column(report, name, by="function"):
    return {each[by]: each[name] for each in report["rows"] if each.get(name)}


def test_pss_is_summed_where_every_host_has_it_and_older_tables_open(fleet, profd):
    first, owners = hours_ago(2), [process(pid=100), process(pid=101)]
    rss, rows = [(owner, 100 * MB) for owner in owners], [row(MAIN, owner=owners[0], python=1)]
    for host in ("a", "b", "old"):
        pss = [] if host == "old" else [(owner, 60 * MB) for owner in owners]
        install(profd, [minute(first, 0, rows, rss, pss=pss)], host)
    profd.serve()
    for host in "ab":
        fleet.push(host, "--host", host)
    assert fleet.report()["memory"]["pss_bytes"] == 240 * MB
    assert "PSS 240M" in fleet.run("report").stdout
    fleet.push("old", "--host", "old")
    assert "RSS 600M" in fleet.run("report").stdout

    for node in fleet.cluster.nodes:
        for table in ("slices", "slices_local"):
            for name in ("pss_bytes", "max_pss_bytes", "count_throttled_millicores"):
                node.run(f"ALTER TABLE {fleet.database}.{table} DROP COLUMN {name}")
    memory = fleet.report("a")["memory"]
    assert memory["rss_bytes"] == 200 * MB and "pss_bytes" not in memory


def test_throttling_and_waits_add_up_over_hosts(fleet, profd):
    first, waits = hours_ago(2), {"cpu_wait_s": 40 * NS, "gil_block_s": 3 * NS}
    for host, throttled, millicores in (("a", 100, 500), ("b", 300, 1500)):
        made = minute(first, 0, [row(MAIN, python=10) | waits], measured=list(waits))
        counts = {"quota_periods": 600, "throttled_periods": throttled, "throttled_ns": 9 * NS}
        install(profd, [made | counts | {"throttled_millicores": throttled * millicores}], host)
    profd.serve()
    for host in "ab":
        fleet.push(host, "--host", host)
    report = fleet.report()
    assert (report["totals"]["cpu_wait_s"], report["totals"]["gil_block_s"]) == (80, 6)
    wanted = {"periods": 1200, "throttled_periods": 400, "throttled_s": 18, "quota_cores": 1.25}
    assert report["throttling"] == wanted


def test_each_column_merges_by_its_rule(fleet, profd, start):
    whole = fleet.report("shop")
    assert column(whole, "cpu_s") == {"serve": 6 * 84, "parse": 12 * 60 + 24 * 24}
    assert column(whole, "live_bytes") == {"keep": (120 + 3 * 240) * MB}
    assert column(whole, "max_live_bytes") == {"keep": 240 * MB}
    assert column(whole, "at_peak_bytes") == {"keep": (30 + 40 + 50 + 60) * MB, "load": 4000 * MB}
    assert whole["duration_s"] == MINUTES * 60 and "gpu_s" not in whole["totals"]
    assert whole["memory"]["rss_bytes"] == whole["memory"]["max_rss_bytes"] == 3 * 340 * MB

    bounds = ("--since", at(start + 240), "--until", at(start + 600))
    part, local = fleet.report(*bounds), [profd.report(host, *bounds) for host in HOSTS]
    for name in ("cpu_s", "alloc_bytes", "live_bytes", "at_peak_bytes"):
        assert part["totals"][name] == sum(each["totals"][name] for each in local)
    assert fleet.report("--at", at(start + 61))["totals"]["cpu_s"] == 3 * 18 + 30
    missing = fleet.run("report", "--until", at(start - 60), check=False)
    assert missing.returncode == 1 and "no data before" in missing.stderr

    # A file is made minute by minute, and must add up to the same.
    fleet.run("export", "-o", "all.profd")
    saved = profd.report("all.profd")
    for name in ("cpu_s", "alloc_bytes", "live_bytes", "max_live_bytes", "at_peak_bytes"):
        assert column(saved, name) == column(whole, name)
    for by, key in [("host", "host"), ("label:track", "value")]:
        fleet.run("export", "--by", by, "-o", "apart.profd")
        saved, asked = profd.report("apart.profd", "--by", by), fleet.report("--by", by)
        for name in ("cpu_s", "live_bytes", "at_peak_bytes"):
            assert column(saved, name, key) == column(asked, name, key) != {}


@pytest.mark.long
def test_labels_select_and_group_and_filters_hold_in_each_group(fleet, start):
    def by_host(*flags, name="cpu_s"):
        return column(fleet.report("--by", "host", *flags), name, "host")

    assert by_host() == {"a": 216, "b": 432, "c": 432, "d": 720}
    assert by_host("--label", "track=stable", "--label", "host!=b") == {"a": 216, "c": 432}
    assert by_host("host=a", name="live_bytes") == {"a": 120 * MB}
    assert by_host("--include", "serve") == {"a": 72, "b": 144, "c": 144, "d": 144}
    assert by_host("track=canary", "--include", "serve", name="cpu_total_s") == {"d": 720}
    assert by_host("track=canary", "--include", "parse", name="cpu_total_s") == {"d": 576}
    assert by_host("host=b", "--thread", "work*") == {"b": 144}
    tracks = fleet.run("report", "--by", "label:track").stdout
    assert "shop" not in tracks and tracks.index("stable") < tracks.index("canary")
    assert [each["cpu_s"] for each in fleet.report("--by", "label:track")["rows"]] == [1080, 720]
    for flags, status, words in [
        (("--label", "track=none"), 1, "has nothing for track=none"),
        (("--label", "track"), 2, "not a label"),
        (("--by", "process"), 2, "--by host"),
        (("--pid", "1"), 2, "for one host"),
        (("--window", "w"), 1, 'no window "w"'),
    ]:
        refused = fleet.run("report", *flags, check=False)
        assert refused.returncode == status and words in refused.stderr


def test_the_replicas_of_a_container_are_one_service_and_each_minute_has_its_image(fleet, profd):
    first, rows = hours_ago(2), [row(MAIN, owner=process(pid=100), python=1)]
    deploy_ns = nanoseconds(first + 90)
    for pod in ("web-a", "web-b"):
        install(profd, [minute(first, number, rows, []) for number in range(5)], f"{pod}.app")
        names = {"container": "app", "pod": pod, "namespace": "shop"}
        runs = [
            {"start_ns": 1, "end_ns": deploy_ns, "labels": {**names, "image": "old"}},
            {"start_ns": deploy_ns, "labels": {**names, "image": "new"}},
        ]
        details = {"rule": "pods", "match": {"namespace": "shop"}, "containers": runs}
        patch = "UPDATE recordings SET details = json_patch(details, ?) WHERE name = ?"
        history.sql(profd, patch, json.dumps(details), f"{pod}.app")
    profd.serve()
    fleet.push()

    def by(label, *flags):
        return column(fleet.report("app", "--by", f"label:{label}", *flags), "cpu_s", "value")

    assert by("pod", "--label", "namespace=shop") == {"web-a": 5, "web-b": 5}
    assert fleet.report("--pod", "shop/web-a", "--container", "app")["totals"]["cpu_s"] == 5
    assert "has nothing" in fleet.run("report", "--pod", "bank/web-a", check=False).stderr
    # The minute of the deploy has samples of both.
    assert by("image") == {"old": 2, "": 2, "new": 6}


def test_timeline_leaks_tree_and_exports(fleet, start):
    slots = fleet.json("timeline")["rows"]
    assert [slot["cpu_s"] for slot in slots] == [84] * 12 + [66] * 12
    assert [slot["max_rss_bytes"] for slot in slots] == [
        (4 if number < 12 else 3) * (110 + 10 * number) * MB for number in range(MINUTES)
    ]
    hot = fleet.json("timeline", "--line", "parse.py:20", "--slot", "12m", "host=d")["rows"]
    assert sum(slot["cpu_s"] for slot in hot) == 576

    (leak,) = fleet.json("leaks", "host!=a")["rows"]
    assert leak["line"] == 30 and leak["leak_bytes_per_s"] == pytest.approx(30 * MB / 60, rel=0.01)
    tree = fleet.run("tree", "--by", "label:track").stdout
    assert tree.index("track=stable") < tree.index("parse") < tree.index("track=canary")

    folded = fleet.run("export", "-f", "collapsed", "-o", "-", "host=a").stdout
    assert {line.rsplit(";")[-1].split()[0]: line.split()[-1] for line in folded.splitlines()} == {
        "serve": str(72 * 99),
        "parse": str(144 * 99),
    }
    assert "parse.py" in fleet.run("export", "-f", "html", "-o", "-").stdout


def test_workers_that_fill_a_cache_as_they_start_do_not_leak(fleet, profd):
    first = hours_ago(2)
    chunks = []
    for number in range(48):
        born, owner = number // 4 * 4, process(pid=100 + number // 4)
        size = 50 if number == born else 1
        filled = row(MAIN, CACHE, owner=owner) | {"alloc_bytes": size * MB, "alloc_samples": size}
        filled |= {} if number == born else {"freed_bytes": MB, "freed_samples": 1}
        chunks.append(minute(first, number, [filled], measured=HEAP))
        heap(chunks[-1], owner, first + 60 * born, 50 * MB, 50 * MB)
    install(profd, chunks)
    profd.serve()
    fleet.push()
    answer = fleet.json("leaks")
    assert answer["rows"] == [] and "early in the life" in " ".join(answer["notes"])


@pytest.mark.long
def test_diff_compares_a_canary_with_the_rest_per_host(fleet, start):
    sides = ("shop,track!=canary", "shop,track=canary")
    rows = {each["function"]: each for each in fleet.json("diff", *sides)["rows"]}
    assert (rows["parse"]["before"], rows["parse"]["after"]) == pytest.approx((0.2, 0.4))
    assert rows["parse"]["significant"] and not rows["serve"]["significant"]
    assert rows["serve"]["change"] == pytest.approx(0)
    judged = fleet.run("diff", *sides, "--fail-above", "50%", check=False)
    assert judged.returncode == 3 and "3 hosts" in judged.stdout and "per host" in judged.stdout
    earlier, later = (f"shop@{at(start + s)}..{at(start + s + 600)}" for s in (0, 720))
    fleet.run("diff", earlier, later, "--fail-above", "50%")


def test_top_asks_again_for_what_a_key_needs(fleet, terminal, start):
    terminal.start("top", "--fleet", fleet.url, "--last", "4h", "--by", "label:track", width=110)
    terminal.expect("4 hosts", "track=stable", "track=canary")
    terminal.press("Down", "Enter")
    shown = terminal.expect("parse.py:20", "shop.py:10")
    (parse,) = (line for line in shown.split("\n") if "parse.py:20" in line)
    assert parse.split()[0] == "40.0"
    terminal.press("q")
    terminal.expect("exit 0")


def test_names_from_targets_stay_data(fleet, profd):
    sql = "x'); DROP TABLE slices; -- \\' \\ % `é"
    made = [chunk(hours_ago(1), [row(frame(ODD_NAME, ODD_FILE, 1, 2), thread=sql, python=1)])]
    install(profd, made, "odd" + sql, {"note": sql})
    install(profd, made, "plain")
    history.roll_up(profd)
    fleet.push("--host", sql + "\x1b[2J")
    local = profd.report("plain")["rows"]
    assert fleet.report("odd" + sql, "--label", f"note={sql}", "--thread", sql)["rows"] == local
    assert fleet.report("--label", f"{sql}!={sql}")["totals"]["cpu_s"] == 2
    assert column(fleet.report("--by", "label:note"), "cpu_s", "value") == {sql: 1, "": 1}
    for by in ("line", "host", f"label:{sql}"):
        assert not steering_characters(fleet.run("report", "--by", by).stdout)
