#!/usr/bin/python3
"""What 100 and 1,000 hosts cost ClickHouse and profctl. README.md has the method."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fleet.helpers import Fleet, Relay  # noqa: E402
from support import history, paths, process  # noqa: E402
from support.clickhouse import Cluster  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.history import HOUR, MINUTE, SECOND  # noqa: E402

SAMPLES_PER_MINUTE = 99 * 60
DISTINCT_DRAWS = 100
QUERIES = {"report": (), "report --by host": ("--by", "host")}


def make_hosts(profd, count, stacks):
    """One recording for each host, of one busy core's minute. Returns their chunks."""
    start = time.time_ns() // HOUR * HOUR - HOUR
    draws = [(SAMPLES_PER_MINUTE, [(start, start + MINUTE)])] * DISTINCT_DRAWS
    drawn = history.make_chunks(draws, stacks)
    chunks = [drawn[number % DISTINCT_DRAWS] for number in range(count)]
    for number, chunk in enumerate(chunks):
        history.install(profd, [chunk], f"web{number}")
    history.sql(profd, "UPDATE chunks SET reach = 100")  # there is nothing to roll up
    profd.serve()
    return chunks


def servers_cpu_s(cluster):
    return sum(process.cpu_seconds(node.server.pid) for node in cluster.nodes)


def collect_uploads(fleet, relay, count):
    """Runs the real pusher for each host, and keeps its inserts from the server."""
    inserts = []

    def keep(request):
        if not request.table:
            return request.send()
        inserts.append(request)
        return 200, b""

    def push(number):
        fleet.push(f"web{number}", "--host", f"host{number}", to=relay.url)

    relay.meddle = keep
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(push, range(count)))
    return inserts


def ingest(fleet, inserts):
    """The servers' CPU seconds for these, with the merges that follow; and the bytes sent."""
    before = servers_cpu_s(fleet.cluster)
    with ThreadPoolExecutor(2) as pool:
        assert {status for status, _ in pool.map(lambda each: each.send(), inserts)} == {200}
    process.wait_until(
        lambda: not any(fleet.sql("SELECT table FROM system.merges", node) for node in range(2)),
        "the merges",
        interval=0.5,
    )
    return servers_cpu_s(fleet.cluster) - before, sum(len(each.body) for each in inserts)


def stored_bytes(fleet, table):
    query = "SELECT bytes_on_disk FROM system.parts WHERE active AND database = 'DB' AND table = "
    return sum(size for node in range(2) for (size,) in fleet.sql(f"{query}'{table}_local'", node))


def ask(fleet, flags, wanted_cpu_s):
    """The servers' CPU seconds and profctl's peak in MB. The total must be the generator's."""
    before = servers_cpu_s(fleet.cluster)
    command = [
        "/usr/bin/time",
        "-f",
        "%M",
        fleet.profd.profctl_path,
        "report",
        "--fleet",
        fleet.url,
    ]
    done = fleet.profd.run([*command, "--json", "--limit", "25", *flags])
    assert abs(json.loads(done.stdout)["totals"]["cpu_s"] - wanted_cpu_s) < 1e-6
    return servers_cpu_s(fleet.cluster) - before, int(done.stderr.split()[-1]) * 1024 / 1e6


def measure(fleet, chunks):
    fleet.profd.profctl("push", "--init", "--cluster", "fleet", *fleet.cluster.each(fleet.database))
    with Relay(fleet) as relay:
        inserts = collect_uploads(fleet, relay, len(chunks))
    figures = {}
    for title, slices in (("a first push's stacks", False), ("a minute's slices", True)):
        cpu_s, sent = ingest(
            fleet, [each for each in inserts if (each.table == "slices") == slices]
        )
        figures[f"Ingest of {title}, server CPU (s)"] = cpu_s
        figures[f"Sent for {title} (MB)"] = sent / 1e6
    figures["A minute's slices on disk (MB)"] = stored_bytes(fleet, "slices") / 1e6
    for title, flags in QUERIES.items():
        runs = [ask(fleet, flags, sum(c.cpu_ns for c in chunks) / SECOND) for _ in range(3)]
        figures[f"`{title}`, server CPU (s)"] = sorted(runs)[1][0]
        figures[f"`{title}`, profctl's peak (MB)"] = max(peak for _, peak in runs)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs=2, default=(100, 1000), metavar="N")
    parser.add_argument("--stacks", type=int, default=5000, help="distinct stacks of the service")
    parser.add_argument("--folder", default="/dev/shm", help="where the servers keep their data")
    args = parser.parse_args()
    columns = []
    with tempfile.TemporaryDirectory(dir="/tmp") as binaries:
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        profd = Profd(binaries)
        try:
            chunks = make_hosts(profd, max(args.hosts), args.stacks)
            for count in args.hosts:
                folder = tempfile.TemporaryDirectory(dir=args.folder)
                with folder, Cluster(Path(folder.name)) as cluster:
                    columns.append(measure(Fleet(cluster, profd, "profd"), chunks[:count]))
        finally:
            profd.close()
    print("| | {:,} hosts | {:,} hosts | Ratio |\n|---|---|---|---|".format(*args.hosts))
    for title, few in columns[0].items():
        many = columns[1][title]
        print(f"| {title} | {few:.2f} | {many:.2f} | {many / few:.1f} |")


if __name__ == "__main__":
    main()
