#!/usr/bin/python3
"""What a month of history costs in bytes, time and memory. README.md has the method."""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import history, paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.history import DAY, HOUR, MINUTE, SECOND  # noqa: E402

RATE_HZ = 99
PATIENCE_S = 1800


def make_past(end_ns, days, stacks):
    """Chunks as long as the default limits would leave them: from hours down to seconds."""
    start = end_ns - days * DAY
    tens, minutes, seconds = max(end_ns - 7 * DAY, start), end_ns - 2 * DAY, end_ns - 2 * HOUR
    draws = []
    for since, until, step in [
        (start, tens, HOUR),
        (tens, minutes, 10 * MINUTE),
        (minutes, seconds, MINUTE),
        (seconds, end_ns, SECOND),
    ]:
        spans = [(at, at + step) for at in range(since, until, step)]
        kinds = min(len(spans), DAY // step)
        draws += [(RATE_HZ * step // SECOND, spans[kind::kinds]) for kind in range(kinds)]
    return history.make_chunks(draws, stacks)


def report(profd, chunks, since, until):
    """The seconds that a report takes, whose total is checked against the generator's."""
    bounds = ["--since", f"@{since // SECOND}", "--until", f"@{until // SECOND}"]
    wanted = sum(c.cpu_ns for c in chunks if since <= c.start_ns < until) / SECOND
    assert abs(profd.report(*bounds, "--limit", "1")["totals"]["cpu_s"] - wanted) < 1e-3
    times = []
    for _ in range(7):
        began = time.perf_counter()
        profd.profctl("report", *bounds)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def peak_mb(profd, *args):
    """GNU time stands between, as a child of this large process would inherit its peak."""
    done = profd.run(["/usr/bin/time", "-f", "%M", profd.profctl_path, *args])
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def daemon_peak_mb(daemon):
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def compare_ranges(profd, chunks, end_ns):
    old = (end_ns - 10 * DAY) // DAY * DAY
    print("| Range ends | 1 hour | 24 hours | Ratio |\n|---|---|---|---|")
    for label, until in [
        ("at the latest second", end_ns),
        ("4 min 25 s before that", end_ns - 4 * MINUTE - 25 * SECOND),
        ("4 days ago, at 03:10 UTC", old + 6 * DAY + 3 * HOUR + 10 * MINUTE),
        ("10 days ago, at midnight UTC", old),
        ("10 days ago, at 07:00 UTC", old + 7 * HOUR),
    ]:
        # The far end falls where only minutes are kept, so it is put on one.
        hour = report(profd, chunks, until - HOUR, until)
        day = report(profd, chunks, (until - DAY) // MINUTE * MINUTE, until)
        print(f"| {label} | {hour * 1e3:.0f} ms | {day * 1e3:.0f} ms | {day / hour:.1f} |")
    ((stored,),) = history.sql(
        profd,
        "SELECT sum(length(data)) FROM chunks WHERE start_ns >= ? AND end_ns <= ?",
        old - DAY,
        old,
    )
    print(f"\nAn old day, all levels: {stored / 1e6:.1f} MB")


def measure(binaries, days, stacks):
    end_ns = time.time_ns() // HOUR * HOUR
    profd = Profd(binaries)
    try:
        chunks = make_past(end_ns, days, stacks)
        history.install(profd, chunks)
        # The past ends on the hour; the seconds of its last two must outlast the run.
        profd.config.write_text("keep-seconds = 4h\n")
        history.roll_up(profd, PATIENCE_S)
        history.stop(profd)
        size = (profd.state / "profd.db").stat().st_size
        daemon = history.roll_up(profd, PATIENCE_S)
        if days > 11:
            compare_ranges(profd, chunks, end_ns)
        client = peak_mb(profd, "report")
        print(
            f"{days} days: store {size / 1e6:.0f} MB; a report over all of it peaks at "
            f"{client:.1f} MB in profctl and {daemon_peak_mb(daemon):.1f} MB in the daemon",
            flush=True,
        )
    finally:
        profd.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=5000, help="distinct stacks of the service")
    stacks = parser.parse_args().stacks
    with tempfile.TemporaryDirectory(dir="/tmp") as binaries:
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        for days in (30, 3):
            measure(binaries, days, stacks)


if __name__ == "__main__":
    main()
