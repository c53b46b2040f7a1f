"""Every sample arrives, and none counts twice. Each made-up sample has a line of its own."""

import itertools
import queue
import re

import pytest

from fleet.helpers import extend, hours_ago, install, lines, nanoseconds, numbered
from support import history, wait_until
from support.daemon import Profd

COMPARED = (
    "samples cpu_s native_s cpu_total_s wait_s touched_bytes alloc_bytes live_bytes at_peak_bytes"
).split()


def once_each(seconds):
    return dict.fromkeys(seconds, 1)


def exact(report):
    """Every number of every line, with times as whole nanoseconds."""
    return {
        (row["file"], row["line"], row["function"], key): round(
            value * (1e9 if key[-2:] == "_s" else 1)
        )
        for row in report["rows"]
        for key, value in row.items()
        if key in COMPARED and value
    }


def added(reports):
    sums = {}
    for key, value in itertools.chain.from_iterable(exact(each).items() for each in reports):
        sums[key] = sums.get(key, 0) + value
    return sums


def record(daemon, target, name, *flags):
    daemon.profd("attach", target.pid, "--name", name, "--max-overhead", "0", *flags)
    wait_until(lambda: daemon.report(name)["samples"]["taken"] >= 5, "samples", interval=0.1)


@pytest.mark.whole_server
@pytest.mark.long
def test_two_daemons_on_two_shards_add_up_exactly(fleet, profd, public, spawn):
    other = Profd(public / "bin", parent=public)
    hosts = {"one": (profd, spawn("leak_vs_churn")), "two": (other, spawn("leak_vs_churn"))}
    local = {host: [] for host in hosts}
    try:
        # Recordings fall on either shard by chance.
        for turn in range(30):
            for host, (daemon, target) in hosts.items():
                heap = ["--heap"] * (daemon is other)
                record(daemon, target, f"web{turn}", "--label", f"zone={host}-zone", *heap)
                fleet.push("--host", host, daemon=daemon)
                daemon.profd("detach", f"web{turn}")
                fleet.push("--host", host, daemon=daemon)
                local[host].append(daemon.report(f"web{turn}"))
            if all(fleet.on_each_shard()):
                break
        assert "up to date" in fleet.push("--host", "renamed", daemon=other).stderr
    finally:
        other.close()
    everything = [*local["one"], *local["two"]]
    whole = fleet.report()
    assert all(fleet.on_each_shard()) and whole["recording"]["fleet"]["hosts"] == 2
    assert exact(whole) == added(everything) != {}
    assert whole["samples"]["taken"] == sum(each["samples"]["taken"] for each in everything)
    assert exact(fleet.report("--label", "zone=two-zone")) == added(local["two"])
    assert exact(fleet.report("web0,host=one")) == added(local["one"][:1])
    assert {row["host"]: row["samples"] for row in fleet.report("--by", "host")["rows"]} == {
        host: sum(each["totals"]["samples"] for each in local[host]) for host in hosts
    }


def test_a_reset_keeps_what_was_sent_and_sends_what_follows(fleet, profd, spawn):
    target = spawn("leak_vs_churn")
    record(profd, target, "web")
    profd.profd("pause", "web")
    before = profd.report()
    fleet.push()
    profd.profctl("reset", "web")
    profd.profd("resume", "web")
    record(profd, target, "web")
    profd.profd("detach", "web")
    fleet.push()
    assert exact(fleet.report()) == added([before, profd.report()])


def test_a_power_cut_that_takes_what_was_sent_costs_nothing_that_follows(fleet, profd, spawn):
    target = spawn("leak_vs_churn")
    record(profd, target, "web")
    profd.profd("pause", "web")
    before = profd.report()
    fleet.push()
    history.stop(profd)
    history.sql(profd, "DELETE FROM chunks")
    history.sql(profd, "DELETE FROM sqlite_sequence WHERE name = 'chunks'")
    profd.serve()
    profd.profd("resume", "web")
    record(profd, target, "web")
    profd.profd("detach", "web")
    fleet.push()
    assert len(profd.recordings()) == 1
    assert exact(fleet.report()) == added([before, profd.report()])


def test_only_what_is_new_is_sent_of_each_user(fleet, profd):
    start = hours_ago(1)
    first, second = range(start, start + 150, 10), range(start + 150, start + 250, 10)
    install(profd, numbered(first), uids=(0, 1000))
    history.roll_up(profd)
    assert "sent 6 slices with 15 samples" in fleet.push().stderr
    assert "up to date" in fleet.push().stderr
    history.stop(profd)
    extend(profd, numbered(second))
    history.roll_up(profd)
    # The minute that was unfinished is sent again, whole.
    assert "sent 3 slices with 12 samples" in fleet.push().stderr
    assert lines(fleet.report()) == once_each([*first, *second])


@pytest.mark.parametrize("marks", [(), (1230,), (630, 1290)])
@pytest.mark.parametrize("coarsest", ["keep-minutes", "keep-ten-minutes"])
@pytest.mark.long
def test_an_outage_may_outlast_the_detail_in_the_store(fleet, profd, coarsest, marks):
    start = hours_ago(5)
    sent, late = range(start + 5, start + 1260, 20), range(start + 1265, start + 4000, 120)
    install(profd, numbered(sent), marks=[("deploy", nanoseconds(start + s)) for s in marks])
    history.sql(profd, "UPDATE chunks SET reach = 100")  # not to be summed yet
    profd.serve()
    fleet.push()
    history.stop(profd)
    history.sql(profd, "UPDATE chunks SET reach = 0")
    extend(profd, numbered(late))
    profd.config.write_text("".join(f"{key} = 1h\n" for key in {"keep-minutes", coarsest}))
    history.roll_up(profd)
    straddling = "SELECT count(*) FROM chunks WHERE finest AND first_id <= ?1 AND last_id > ?1"
    assert history.sql(profd, straddling, len(sent)) == [(1,)]

    fleet.push()
    assert lines(fleet.report()) == once_each([*sent, *late])
    assert fleet.taken() == len(sent) + len(late)
    assert "up to date" in fleet.push().stderr
    for node in fleet.cluster.nodes:
        node.run(f"OPTIMIZE TABLE {fleet.database}.slices_local")
    assert lines(fleet.report()) == once_each([*sent, *late])


@pytest.fixture
def three_days(profd):
    """They are three batches. Returns the seconds."""
    seconds = [hours_ago(hours) + s for hours in (50, 26, 2) for s in (10, 20, 70)]
    install(profd, numbered(seconds))
    history.roll_up(profd)
    return seconds


def test_lost_replies_and_lost_requests_are_made_up_for(fleet, relay, three_days):
    faults = [
        ("stacks", lambda request: None),
        ("slices", lambda request: request.send() and None),
        ("slices", lambda request: (503, b"busy")),
    ]

    def meddle(request):
        if faults and request.table == faults[0][0]:
            return faults.pop(0)[1](request)
        request.send()  # as a proxy that tries again
        return request.send()

    relay.meddle = meddle
    assert fleet.push(to=relay.url).stderr.count("trying again") == 3
    assert not faults and lines(fleet.report()) == once_each(three_days)


def test_kill_9_at_each_insert_and_inserts_that_land_late(fleet, profd, relay, three_days):
    arrivals, held = queue.Queue(), []
    for turn in range(6):
        inserts = itertools.count()
        doomed = queue.Queue()

        def meddle(request, turn=turn, inserts=inserts, doomed=doomed):
            if not request.table or next(inserts) < turn % 3:
                return request.send()
            held.append(request)
            doomed.get().kill()
            arrivals.put(turn < 3 or request.send())

        relay.meddle = meddle
        doomed.put(pusher := fleet.start_pusher("--once", to=relay.url))
        arrivals.get(timeout=60)
        assert pusher.wait() == -9
    history.stop(profd)
    more = [three_days[-1] + 5, three_days[-1] + 65]
    extend(profd, numbered(more))
    profd.serve()
    fleet.push()
    assert [request.send()[0] for request in held] == [200] * 6
    assert lines(fleet.report()) == once_each([*three_days, *more])


def test_a_running_pusher_waits_for_its_daemon_and_for_the_minute_to_end(fleet, profd, spawn):
    old = range(hours_ago(1), hours_ago(1) + 100, 20)
    install(profd, numbered(old), name="old")
    pusher = fleet.start_pusher("--every", "1s")
    wait_until(lambda: "trying again" in pusher.log(), "a complaint")
    profd.serve()
    record(profd, spawn("leak_vs_churn"), "live")
    wait_until(lambda: "caught up" in pusher.log(), "the pusher")
    assert lines(fleet.report("old")) == once_each(old)
    assert fleet.sql("SELECT time FROM DB.slices WHERE time + 60 > now()") == []
    # Another pusher sends the minute so far, behind the back of the first.
    fleet.push()
    taken = profd.report("live")["samples"]["taken"]
    wait_until(lambda: profd.report("live")["samples"]["taken"] > taken, "samples", interval=0.1)
    profd.profd("detach", "live")
    local = profd.report("live")
    wait_until(
        lambda: fleet.taken() >= local["samples"]["taken"] + len(old), "the rest", interval=0.2
    )
    assert exact(fleet.report("live")) == exact(local)


@pytest.mark.whole_server
def test_a_lost_shard_stops_answers_unless_partial_ones_will_do(fleet, profd):
    start = hours_ago(1)
    for number in range(32):
        install(profd, numbered([start + number]), name=f"web{number}")
    profd.serve()
    fleet.push()
    history.stop(profd)
    extend(profd, numbered([start + 100]))
    profd.serve()
    reachable, lost = fleet.on_each_shard()
    assert reachable and lost
    fleet.cluster.nodes[1].kill()
    try:
        refused = fleet.run("report", check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert "1 of 2 shards did not answer" in refused.stderr and "--partial" in refused.stderr
        partial = fleet.report("--partial")
        assert partial["samples"]["taken"] == len(partial["rows"]) == reachable
        assert partial["recording"]["fleet"]["partial"] and "PARTIAL" in partial["notes"][-1]
        shown = fleet.run("report", "--partial")
        assert "partial" in shown.stdout.split("\n")[0] and "PARTIAL ANSWER" in shown.stderr
        pusher = fleet.start_pusher()
        wait_until(lambda: "trying again" in pusher.log(), "a complaint")
    finally:
        fleet.cluster.nodes[1].start()
    wait_until(lambda: "sent 1 slice" in pusher.log(), "the pusher")
    whole = fleet.report("--partial")
    assert lines(whole) == once_each([*range(start, start + 32), start + 100])
    assert not whole["recording"]["fleet"]["partial"]


@pytest.mark.whole_server
def test_dropped_days_are_gone_and_are_not_sent_again(fleet, profd):
    old, recent = [hours_ago(24 * 9), hours_ago(24 * 8)], [hours_ago(24 * 2)]
    install(profd, numbered(old), name="old")
    install(profd, numbered([old[0] + 1, *recent]))
    history.roll_up(profd)
    fleet.push()
    assert fleet.taken() == 4
    said = profd.profctl("push", "--drop-before", "5d", *fleet.cluster.each(fleet.database)).stderr
    assert len(re.findall(r"dropped \d days?", said)) == 2
    assert "up to date" in fleet.push().stderr
    assert lines(fleet.report()) == once_each(recent)
    assert fleet.sql("SELECT line FROM DB.frames") == [recent]
