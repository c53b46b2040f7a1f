"""Each format, read by the tools that it is for."""

import json
import os
import re
import stat
import threading
from pathlib import Path

import pytest
from pytest import approx

from cli import profiles
from cli.profiles import NO_PID, chunk, frame, row, save

READ_PSTATS = """
import io, json, pstats, sys
stats = pstats.Stats(sys.argv[1], stream=io.StringIO())
stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
print(json.dumps({"total": stats.total_tt, "functions": {
    key[2]: [key[1], *value[:4], {caller[2]: edge for caller, edge in value[4].items()}]
    for key, value in stats.stats.items()}}))
"""

READ_SNAKEVIZ = """
import json, pstats, sys
from snakeviz.stats import json_stats, table_rows
stats = pstats.Stats(sys.argv[1])
print(json.dumps([len(table_rows(stats)), [each["stats"] for each in json_stats(stats).values()]]))
"""


def export(profd, source, name, *flags):
    path = source.parent / name
    profd.profctl("export", source, "-o", path, *flags)
    return path


def read_pstats(profd, path, python="/usr/bin/python3"):
    return json.loads(profd.run([python, "-c", READ_PSTATS, path]).stdout)


def collapsed(profd, source, *flags):
    text = profd.profctl("export", source, "-f", "collapsed", "-o", "-", *flags).stdout
    pairs = [line.rsplit(" ", 1) for line in text.split("\n")[:-1]]
    assert len(dict(pairs)) == len(pairs)
    return {stack: int(count) for stack, count in pairs}


def test_pstats_loads_in_every_python(profd, shop, python):
    stats = read_pstats(profd, export(profd, shop, "a.pstats"), python)
    assert stats["total"] == approx(8)
    assert stats["functions"]["Cart.total"] == [4, 700, 700, 5, 7, {"serve": [700, 700, 5, 7]}]


def test_pstats_counts_recursion_once(profd, scratch):
    path = export(profd, profiles.save_recursion(scratch), "a.prof")
    *_, own, total, callers = read_pstats(profd, path)["functions"]["ping"]
    assert (own, total) == (0.5, 2)
    assert {name: edge[3] for name, edge in callers.items()} == {"<module>": 2, "pong": 2}


def test_pstats_takes_mode_and_filters(profd, shop):
    stats = read_pstats(profd, export(profd, shop, "a.pstats", "--mode", "wall", "--mine"))
    assert stats["total"] == approx(20)
    assert "JSONEncoder.encode" not in stats["functions"]


def test_an_empty_pstats_file_loads(profd, scratch):
    path = export(profd, save(scratch / "p.profd", []), "a.pstats")
    assert read_pstats(profd, path)["total"] == 0


@pytest.mark.parametrize(
    ("make", "functions", "seconds", "label"),
    [
        (profiles.save_shop, 6, 8, r"shop:4:Cart.total\\n87.50%\\n\(62.50%\)"),
        (profiles.save_odd, 3, 1, r"𠮷_計算.*\\n100.00%\\n\(100.00%\)"),
        (profiles.save_recursion, 4, 2, r"r:1:ping\\n100.00%\\n\(25.00%\)"),
    ],
)
def test_gprof2dot_and_snakeviz_read_pstats(profd, scratch, tool, make, functions, seconds, label):
    path = export(profd, make(scratch), "a.pstats")
    assert re.search(label, profd.run([tool("gprof2dot"), "-f", "pstats", path]).stdout)
    launcher = Path(tool("snakeviz")).resolve()
    interpreter = launcher.read_text().split("\n")[0].removeprefix("#!").split()
    rows, nodes = json.loads(profd.run([*interpreter, "-c", READ_SNAKEVIZ, path]).stdout)
    assert rows == len(nodes) == functions
    assert max(node[3] for node in nodes) == approx(seconds)


def test_collapsed_is_root_first_with_counts_from_time(profd, shop):
    source = shop.with_suffix(".py")
    serve = f"<module> ({source}:16);serve ({source}"
    assert collapsed(profd, shop) == {
        f"{serve}:12);Cart.total ({source}:5)": 500,
        f"{serve}:12);Cart.total ({source}:6);JSONEncoder.encode ({profiles.ENCODER}:200)": 200,
        f"{serve}:13);grow ({source}:9)": 100,
    }
    assert collapsed(profd, shop, "--mode", "wall")[f"{serve}:14)"] == 900
    roots = {stack.split(";")[0] for stack in collapsed(profd, shop, "-t")}
    assert roots == {f"thread ({NO_PID}): MainThread", f"thread ({NO_PID + 1}): worker-1"}


def test_collapsed_keeps_the_total_of_many_short_stacks(profd, scratch):
    rows = [row(frame("f", "/a.py", 1, line), python=0.004) for line in range(1, 251)]
    assert sum(collapsed(profd, save(scratch / "p.profd", [chunk(0, rows)])).values()) == 100


def test_collapsed_names_hold_no_separator(profd, scratch):
    ((stack, count),) = collapsed(profd, profiles.save_odd(scratch)).items()
    assert (len(stack.split(";")), count) == (2, 100)
    assert profiles.steering_characters(stack) == set()


def test_json_is_what_report_prints(profd, shop):
    path = export(profd, shop, "a.JSON", "-F", "--limit", "2")
    assert json.loads(path.read_text()) == profd.report(shop, "-F", "--limit", "2")


def test_a_saved_file_keeps_its_seconds(profd, shop):
    part = export(profd, shop, "part.profd", "--last", "4s")
    assert profd.report(part)["totals"]["cpu_s"] == approx(3.2)
    assert profd.report(part, "--last", "1s")["totals"]["cpu_s"] == approx(0.8)
    (recording,) = json.loads(profd.profctl("status", part, "-j").stdout)["recordings"]
    assert (recording["state"], recording["samples"]["taken"]) == ("saved", 320)


def test_the_default_is_pstats_under_a_new_safe_name(profd, scratch):
    runs = [profd.profctl("export", profiles.save_odd(scratch)) for _ in range(3)]
    names = {done.stdout.strip() for done in runs}
    assert names == set(os.listdir(profd.cwd)) and len(names) == 3
    assert all(re.fullmatch(r"\w[\w.-]+\.pstats", name) for name in names)
    assert "call counts are sample counts" in runs[0].stderr


def test_a_failed_export_leaves_the_old_file(profd, shop):
    data = bytearray(shop.read_bytes())
    kept = profd.cwd / "kept.profd"
    kept.write_text("old")
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh", profd.profctl_path]
    done = profd.run([*limited, "export", shop, "-o", kept], check=False)
    assert done.returncode == 1 and "File too large" in done.stderr
    assert os.listdir(profd.cwd) == ["kept.profd"] and kept.read_text() == "old"
    assert profd.profctl("export", shop, "-f", "json", "-o", shop, check=False).returncode == 2
    assert shop.read_bytes() == data


def test_devices_pipes_and_links_are_not_replaced(profd, shop, scratch):
    fifo, link, real = scratch / "fifo", scratch / "link", scratch / "real"
    os.mkfifo(fifo)
    real.touch(0o600)
    link.symlink_to(real)
    received = []
    reader = threading.Thread(target=lambda: received.append(fifo.read_bytes()), daemon=True)
    reader.start()
    for path in (fifo, link):
        profd.profctl("export", shop, "-f", "collapsed", "-o", path)
    reader.join()
    assert received == [real.read_bytes()] and b"Cart.total" in received[0]
    assert fifo.is_fifo() and link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    # A user who could not replace the devices, should that ever be tried.
    profd.profctl("export", shop, "-f", "pstats", "-o", "/dev/null", user="nobody")
    full = profd.profctl(
        "export", shop, "-f", "json", "-o", "/dev/full", user="nobody", check=False
    )
    assert full.returncode == 1 and "No space left" in full.stderr
