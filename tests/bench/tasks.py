#!/usr/bin/python3
"""Measures what watching 10,000 tasks costs, and how far await_s is off. See README.md."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.run import cpu_seconds  # noqa: E402
from bench.samplers import python  # noqa: E402
from support import paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.profiles import on_line  # noqa: E402
from support.target import Target  # noqa: E402

SCRIPT = Path(__file__).with_name("crowd.py")
GEVENT = paths.FRAMEWORKS_PYTHON, SCRIPT.with_name("crowd_gevent.py")
FEW, MANY = 8, 10000
SHARES = {"LISTENS": 0.75, "SLEEPS": 0.25}
WARM_UP_S = 2


def measure(version, load, count, seconds, folder):
    interpreter, script = GEVENT if version == "gevent" else (python(version), SCRIPT)
    target = Target([interpreter, script, count, load], script=script)
    try:
        target.expect("ready")
        with closing(Profd(folder / "bin", parent=folder)) as daemon:
            daemon.profd("attach", target.pid)
            time.sleep(WARM_UP_S)
            daemon.profctl("reset", target.pid)
            pids = list(daemon.processes())
            start, cpu = time.monotonic(), cpu_seconds(pids)
            time.sleep(seconds)
            cpu = (cpu_seconds(pids) - cpu) / (time.monotonic() - start)
            [recording] = daemon.recordings()
            report = daemon.report("--sort", "await_s")
            start = time.monotonic()
            answer = daemon.profctl("tasks", target.pid, "--json", "--watch", "0").stdout
            listing_s = time.monotonic() - start
    finally:
        target.kill()
    assert len(json.loads(answer)["processes"][0]["tasks"]) == count + 1
    awaiting = {m: on_line(report, target, m, "await_s") / report["duration_s"] for m in SHARES}
    error = max(abs(awaiting[mark] / (count * share) - 1) for mark, share in SHARES.items())
    return cpu, recording, error, listing_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pythons", nargs="+", default=["3.11", "3.14", "gevent"])
    parser.add_argument("--seconds", type=float, default=15, help="measured in each run (15)")
    args = parser.parse_args()

    print("| CPython | Loop | Tasks | profd's CPU | Over that with 8 tasks | Cost | Rate ", end="")
    print("| Error of await_s | profctl tasks |\n" + "|---" * 9 + "|")
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, folder / "bin")
        for version in args.pythons:
            for load in ("busy", "idle"):
                runs = {n: measure(version, load, n, args.seconds, folder) for n in (FEW, MANY)}
                for count, (cpu, recording, error, listing_s) in runs.items():
                    print(
                        f"| {version} | {load} | {count:,} | {cpu:.2%} | {cpu / runs[FEW][0]:.2f} "
                        f"| {recording['cost']:.2%} | {recording['current_rate_hz']} Hz "
                        f"| {error:.1%} | {listing_s * 1000:.0f} ms |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
