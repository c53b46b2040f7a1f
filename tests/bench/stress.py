#!/usr/bin/python3
"""Measures profd on the programs that are hardest to sample. README.md has the method."""

import argparse
import http.client
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean, mean

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import samplers, slowdown  # noqa: E402
from bench.run import spread  # noqa: E402
from support import process  # noqa: E402
from support.gunicorn import Gunicorn  # noqa: E402
from support.profiles import FULL_RATE, lost_share, stacks  # noqa: E402
from support.ways import WAYS  # noqa: E402

HERE = Path(__file__).parent
WORKERS, THREADS, CLIENTS = 2, 8, 16
DEFAULT_RATE_HZ = 99


def describe(recording):
    reason = recording.get("trigger_reason")
    return recording["trigger"] + (f" ({reason})" if reason else "")


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def churn_speed(kind, way, sample):
    """Speed over speed alone. Each of two processes has its turn inside `sample(pid)`."""
    command, ratios = [samplers.python(samplers.COMMON)], []
    options = {"script": HERE / "churn.py", "way": way}
    with slowdown.started(command, **options) as one, slowdown.started(command, **options) as other:
        for plain, profiled in ((one, other), (other, one)):
            with sample(profiled.pid):
                ratios.append(1 / slowdown.slowdown(plain, profiled, kind, 12, warm_up_s=1.5))
    return geometric_mean(ratios)


def churn(args, folder):
    way, recordings = WAYS[args.way], []

    @contextmanager
    def profd(pid):
        with samplers.installation(folder, way) as daemon:
            daemon.profd("attach", pid)
            yield
            recordings.extend(daemon.recordings())

    def tick(pid):
        return samplers.tick(pid, DEFAULT_RATE_HZ, folder)

    print_heading("Kind", "Speed over its speed alone", "The same under tick", "Trigger at the end")
    for kind in ("signals", "threads", "forks"):
        rounds = [[churn_speed(kind, way, by) for by in (profd, tick)] for _ in range(args.rounds)]
        cells = [spread(speeds, ".2f") for speeds in zip(*rounds)]
        print_row(kind, *cells, describe(recordings[-1]))


def impossible_share(weights, workload, truth):
    """The part of the workload's time whose stack has a call that the program never makes."""
    made = set(map(tuple, truth["calls"]))
    inside = impossible = 0
    for stack, weight in weights.items():
        names = [frame.function for frame in stack]
        if f"with_{workload}" not in names:
            continue
        names = names[names.index(f"with_{workload}") :]
        inside += weight
        strange = [call for call in zip(names, names[1:]) if call not in made]
        if any(callee not in truth["finalizers"] for _, callee in strange):
            impossible += weight
    assert inside, f"no stack has with_{workload} in it"
    return impossible / inside


def nonblocking(args, folder):
    python = slowdown.python_with(*slowdown.USUAL)
    rows = {"--nonblocking": ["--nonblocking"], "held stops, as a control": []}
    print_heading("Workload", "Flags", "Trigger", "Samples", "Lost", "Impossible")
    for workload in ("flask", "templates"):
        with slowdown.started([python]) as target:
            target.ask(f"{workload} 0.5")
            truth = target.ask(f"{workload} 3 calls")
            for name, flags in rows.items():
                with samplers.installation(folder, WAYS[args.way]) as daemon:
                    daemon.profd("attach", target.pid, *FULL_RATE, *flags)
                    target.ask(f"{workload} {2 * args.rounds}")
                    report, [recording] = daemon.report(), daemon.recordings()
                    impossible = impossible_share(stacks(daemon), workload, truth)
                taken, lost = report["samples"]["taken"], lost_share(report)
                cells = recording["trigger"], str(taken), f"{lost:.2%}", f"{impossible:.2%}"
                print_row(workload, name, *cells)


@contextmanager
def threaded_gunicorn():
    server = Gunicorn(HERE, f"--workers={WORKERS}", f"--threads={THREADS}", app="orders_app")
    try:
        process.wait_until(lambda: len(process.children(server.pid)) == WORKERS, "the workers")
        load(server, 1)
        yield server
    finally:
        server.kill()


def load(server, seconds):
    """Requests a second, from clients that each ask again as soon as they have an answer."""

    def client(_):
        link, served = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30), 0
        while time.monotonic() < end:
            link.request("GET", "/")
            served += len(link.getresponse().read()) > 0
        link.close()
        return served

    end = time.monotonic() + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS))) / seconds


def gunicorn(args, folder):
    rates, costs, speeds = [], [], []
    with threaded_gunicorn() as server:
        for _ in range(args.rounds):
            before = load(server, 3)
            with samplers.installation(folder, WAYS[args.way]) as daemon:
                daemon.profd("attach", server.pid)
                # The cap lets a short burst pass, so the rate takes a while to settle.
                load(server, 6)
                profiled = load(server, 6)
                [recording] = daemon.recordings()
            speeds.append(2 * profiled / (before + load(server, 3)))
            rates.append(recording["current_rate_hz"])
            costs.append(recording["cost"])
    print_heading("Trigger", "Rate in Hz, of 99", "Cost", "Requests over those alone")
    print_row(describe(recording), spread(rates, ".0f"), spread(costs), spread(speeds, ".2f"))


def cost_on_flask(target, folder, *flags):
    """What profd says it costs, read every half second while the workload runs."""
    with samplers.installation(folder, WAYS["kernel"]) as daemon:
        daemon.profd("attach", target.pid, "--max-overhead", "0", *flags)
        target.ask("flask 3")
        costs = [target.ask("flask 0.5") and daemon.recordings()[0]["cost"] for _ in range(12)]
        report = daemon.report("--by", "endpoint")
    assert any(row["endpoint"] for row in report["rows"]) == (not flags)
    return mean(costs)


def endpoints(args, folder):
    with slowdown.started([slowdown.python_with(*slowdown.USUAL)]) as target:
        pairs = [
            (cost_on_flask(target, folder), cost_on_flask(target, folder, "--no-endpoints"))
            for _ in range(args.rounds)
        ]
    print_heading("Cost", "With --no-endpoints", "Ratio")
    costs = [spread(side, ".4f") for side in zip(*pairs)]
    print_row(*costs, spread([on / off for on, off in pairs], ".2f"))


PARTS = {"churn": churn, "nonblocking": nonblocking, "gunicorn": gunicorn, "endpoints": endpoints}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--way", choices=("held", "held-no-bpf"), default="held", help="held: default settings"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as folder:
        for part in args.parts:
            print(f"\n### {part}\n", flush=True)
            PARTS[part](args, Path(folder))


if __name__ == "__main__":
    main()
