#!/usr/bin/python3
"""Measures what one window costs a program and the daemon, at several rates. See README.md."""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.run import cpu_seconds  # noqa: E402
from support import paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402

SECONDS = 3
RATES = (100, 1000, 10000)
SERVER = """
import contextlib, json, os, sys, time
sys.path.insert(0, sys.argv[1])
os.environ["PROFD_SOCKET"] = sys.argv[2]
import profd

print("ready", flush=True)
for line in sys.stdin:
    count, work_s, windowed = json.loads(line)
    scope = profd.window if windowed else contextlib.nullcontext
    cpu, wall = time.thread_time(), time.monotonic()
    for _ in range(count):
        with scope("request"):
            began = time.thread_time()
            while (worked := time.thread_time() - began) < work_s:
                pass
            cpu += worked
    print(json.dumps([time.thread_time() - cpu, time.monotonic() - wall]), flush=True)
"""


def measure(rate: int, folder: Path) -> str:
    count, costs = rate * SECONDS, []
    with closing(Profd(folder / "bin", parent=folder)) as daemon:
        target = Target([sys.executable, "-c", SERVER, paths.ROOT / "packaging", daemon.socket])
        try:
            target.expect("ready")
            daemon.profd("attach", target.pid, "--trigger", "kernel")
            pids = list(daemon.processes())
            for windowed in (False, True):
                before = cpu_seconds(pids)
                own_s, wall_s = target.ask(json.dumps([count, 1 / rate, windowed]))
                costs.append((own_s, cpu_seconds(pids) - before))
            [recording] = daemon.recordings()
            rows = daemon.report("--window", "request", "--by", "window")["rows"]
        finally:
            target.kill()
    own_us, daemon_us = ((on - off) / count * 1e6 for off, on in zip(*costs))
    return (
        f"| {count / wall_s:,.0f} | {own_us:.0f} µs | {daemon_us:.0f} µs "
        f"| {rows[0]['count'] / count:.1%} | {recording['current_rate_hz']} Hz |"
    )


def main() -> None:
    print("| Windows a second | The program's CPU for each | The daemon's | Counted | Rate |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as name:
        folder = Path(name)
        (folder / "bin").mkdir()
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, folder / "bin")
        for rate in RATES:
            print(measure(rate, folder), flush=True)


if __name__ == "__main__":
    main()
