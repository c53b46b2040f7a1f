#!/usr/bin/python3
"""How fast the page opens, filters and sorts, and how large it gets. README.md has the method."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path[0] = str(Path(__file__).resolve().parents[1])

from bench.history import PATIENCE_S, make_past  # noqa: E402
from cli.profiles import chunk, frame, row, save  # noqa: E402
from support import browsers, history, paths  # noqa: E402
from support.daemon import Profd  # noqa: E402

SECONDS, LINES_IN_A_FILE = 10, 250
# Each ends once the browser has painted the result, and gives milliseconds.
PAINTED = "requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)))"
UNTIL_DRAWN = f"""const [done, start] = [arguments[0], 0];
    const look = () => document.body.ariaBusy === "false" ? {PAINTED} : setTimeout(look);
    look();"""
ACTING = """const [done, start] = [arguments[0], performance.now()];
    const find = (id) => document.getElementById(id);
    const type = (id, text) => {{
        find(id).value = text;
        find(id).dispatchEvent(new Event("input"));
    }};
    {}; setTimeout(() => {});"""
ACTIONS = {
    "Search the graph": "type('flame-search', 'work1')",
    "Show the table": "find('tab-table').click()",
    "Filter": "type('filter', 'work1')",
    "Clear the filter": "type('filter', '')",
    "Sort by a number": "find('rows-by-wait_s').click()",
    "Sort by name": "find('rows-by-name').click()",
    "Own code only": "find('mine').click()",
}


def make_report(profd, lines):
    """Each line is a function of its own with source, and has samples in one of the seconds."""
    rng, folder = random.Random(1), profd.cwd / str(lines)
    folder.mkdir()
    rows = []
    for first in range(0, lines, LINES_IN_A_FILE):
        path, numbers = folder / f"part{first}.py", range(min(LINES_IN_A_FILE, lines - first))
        path.write_text("".join(f"def work{first + n}(): return {rng.random()}\n" for n in numbers))
        callers = frame("main", folder / "part0.py", 1, 1), frame(f"run{first}", path, 1, 1)
        for n in numbers:
            leaf = frame(f"work{first + n}", path, n + 1, n + 1)
            rows.append(row(*callers, leaf, python=rng.random() / 50, wait=rng.random() / 50))
    chunks = [chunk(second, rows[second::SECONDS]) for second in range(SECONDS)]
    profd.profctl("export", save(folder / "p.profd", chunks), "-o", folder / "p.html")
    return folder / "p.html"


def measure(driver, path, lines):
    first, times = driver.current_window_handle, {}
    driver.switch_to.new_window("tab")
    for name in ("Open", "Open again in that tab"):
        driver.get("about:blank")
        driver.get(path.as_uri())
        times[name] = driver.execute_async_script(UNTIL_DRAWN)
    for name, action in ACTIONS.items():
        times[name] = driver.execute_async_script(ACTING.format(action, PAINTED))
    listed = int(browsers.Page(driver).text("#row-count").split()[0].replace(",", ""))
    assert listed > lines, listed
    driver.close()
    driver.switch_to.window(first)
    return times


def time_pages(profd, args):
    reports = {lines: make_report(profd, lines) for lines in (10, args.lines)}
    print(f"| Browser | Step | 10 lines | {args.lines:,} lines | Ratio |\n|---|---|---|---|---|")
    for name in args.browsers:
        with tempfile.TemporaryDirectory() as home, browsers.running(name, Path(home)) as driver:
            rounds = [
                [measure(driver, path, lines) for lines, path in reports.items()]
                for _ in range(args.rounds + 1)
            ][1:]
        for step in rounds[0][0]:
            tiny, large = (median(pair[side][step] for pair in rounds) for side in (0, 1))
            ratio = median(pair[1][step] / pair[0][step] for pair in rounds)
            print(f"| {name} | {step} | {tiny:.0f} ms | {large:.0f} ms | {ratio:.2f} |")


def size_of_a_day(profd):
    end_ns = time.time_ns() // history.HOUR * history.HOUR
    history.install(profd, make_past(end_ns, 3, 5000))
    history.roll_up(profd, PATIENCE_S)
    print("\n| Time | Page | Export |\n|---|---|---|")
    for last in ("10m", "1h", "1d", "3d"):
        began = time.perf_counter()
        profd.profctl("export", "--last", last, "-o", "day.html")
        megabytes = (profd.cwd / "day.html").stat().st_size / 1e6
        print(f"| {last} | {megabytes:.1f} MB | {time.perf_counter() - began:.1f} s |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["speed", "size"], default=["speed", "size"])
    parser.add_argument("--browsers", nargs="+", default=["chromium", "firefox"])
    parser.add_argument("--lines", type=int, default=25_000)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as folder:
        binaries = Path(folder, "bin")
        binaries.mkdir()
        for program in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / program, binaries)
        profd = Profd(binaries, parent=folder)
        try:
            if "speed" in args.parts:
                time_pages(profd, args)
            if "size" in args.parts:
                size_of_a_day(profd)
        finally:
            profd.close()


if __name__ == "__main__":
    main()
