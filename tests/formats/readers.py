"""What other programs make of each export, in one shape. Amounts are seconds or bytes."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from support import tool, wait_until
from support.interpreters import missing
from support.paths import SPEEDSCOPE

SVG = "{http://www.w3.org/2000/svg}"
UNITS = {"ns": 1e-9, "ms": 1e-3, "s": 1, "B": 1, "KiB": 2**10, "KB": 2**10}
UNITS.update({"MiB": 2**20, "MB": 2**20, "µs": 1e-6, "": 1})


@dataclass
class Reading:
    total: float = 0
    own: Counter = field(default_factory=Counter)  # by (function, line)
    with_callees: Counter = field(default_factory=Counter)  # by function


def export(profd, source, name, *flags):
    path = source.parent / name
    profd.profctl("export", source, "-o", path, *flags)
    return path


def amount(text):
    number, unit = re.fullmatch(r"([\d.e+-]+) ?(\w*)", text).groups()
    return float(number) * UNITS[unit]


def quietly(profd, *command):
    """Some readers only warn about what they cannot parse."""
    done = profd.run(command)
    assert done.stderr == ""
    return done.stdout


def run_pprof(profd, *args):
    programs = sorted(Path("/usr/lib").glob("go-*/pkg/tool/*/pprof")) or missing("Go's pprof")
    return profd.run([programs[-1], "-symbolize=none", *args]).stdout


def pprof(profd, page, source, *flags):
    path = export(profd, source, "a.pb.gz", *flags)
    top = ["-top", "-nodefraction=0", "-unit=B" if "touched" in flags else "-unit=ns", path]
    row = r"^ *(\S+) +\S+% +\S+% +(\S+) +\S+% +"
    by_line = run_pprof(profd, "-lines", *top)
    reading = Reading(amount(re.search(r"of (\S+) total", by_line)[1]))
    for own, _, name, line in re.findall(row + r"(\S+) .*:(\d+)$", by_line, re.M):
        reading.own[name, int(line)] += amount(own)
    for _, total, name in re.findall(row + "(.*)$", run_pprof(profd, *top), re.M):
        reading.with_callees[name] = amount(total) if total != "cum" else 0
    return reading


def callgrind(profd, page, source, *flags):
    path = export(profd, source, "a.callgrind", *flags)
    annotate = [tool("callgrind_annotate"), "--auto=no", "--threshold=100", "--show-percs=no"]
    scale = 1 if "touched" in flags else 1e-9

    def costs(*more):
        text = quietly(profd, *annotate, *more)
        found = re.findall(r"^ *([\d,]+) +(.*)$", text, re.M)
        return [(name, int(cost.replace(",", "")) * scale) for cost, name in found]

    (_, total), *functions = costs("--inclusive=yes", path)
    reading = Reading(total)
    reading.with_callees.update({name.rsplit(":", 1)[1]: cost for name, cost in functions})
    # It annotates only files that exist, so each is renamed to one whose lines are their numbers.
    numbers = source.parent / "numbers"
    numbers.write_text("".join(f"line {number}\n" for number in range(1, 300)))
    text = path.read_text()
    path.write_text(re.sub(r"^(c?fl=\(\d+\)) .*", rf"\1 {numbers}", text, flags=re.M))
    for name, cost in costs(path, numbers):
        if name.startswith("line "):
            reading.own[None, int(name[5:])] = cost
    return reading


def graphviz(profd, page, source, *flags):
    """Lines are those at which functions begin."""
    drawing = ElementTree.parse(export(profd, source, "calls.svg", "-f", "dot", *flags))
    title = drawing.find(f"{SVG}g/{SVG}text").text
    reading = Reading(amount(title.split(", ")[-2]))
    for node in drawing.iterfind(f".//{SVG}g[@class='node']"):
        name, *place, total, own, _ = (text.text for text in node.iter(f"{SVG}text"))
        line = int(place[0].rsplit(":", 1)[1]) if place and ":" in place[0] else 0
        reading.own[name, line] = amount(own.split("(")[1][:-1])
        reading.with_callees[name] = amount(total.split("(")[1][:-1])
    return reading


def flamegraph(profd, page, source, *flags):
    """From the still picture, whose frames the file's script must draw too."""
    path = export(profd, source, "a.svg", *flags)
    root, *frames = [
        (frame[0].text, int(frame.get("y")), float(frame.get("width")[:-1]))
        for frame in ElementTree.parse(path).findall(f".//*[@class='frames']/{SVG}svg")
    ]
    page.open(path)
    drawn = page.each(".boxes > div", "e.ariaLabel")
    names = {re.match(r"\w*", title)[0] for title, _, width in frames if width > 2}
    assert all(any(label.startswith(name) for label in drawn) for name in names)
    reading, callers = Reading(amount(root[0].split("\n")[1].split(",")[0])), []
    for title, y, width in frames:
        name, line = re.match(r"(.*?)(?: \(.*:(\d+)\))?\n", title).groups("0")
        size = reading.total * width / root[2]
        while callers and callers[-1][0] >= y:
            callers.pop()
        if callers:
            reading.own[callers[-1][1:]] -= size
        if all(caller[1] != name for caller in callers):
            reading.with_callees[name] += size
        reading.own[name, int(line)] += size
        callers.append((y, name, int(line)))
    return reading


def speedscope(profd, page, source, *flags):
    """Its table shows no line numbers, so those come from the file, by function."""
    path = export(profd, source, "a.speedscope.json", "-F", *flags)
    document = json.loads(path.read_text())
    lines = {frame["name"]: frame.get("line", 0) for frame in document["shared"]["frames"]}
    page.open(SPEEDSCOPE if SPEEDSCOPE.exists() else missing("speedscope"))
    wait_until(lambda: page.each("input[type=file]"), "speedscope to start")
    page.find("input[type=file]").send_keys(str(path))
    wait_until(lambda: " - speedscope" in page.driver.title, "speedscope to read the file")

    def table():
        page.find("body").send_keys("3")
        return [row for row in page.rows("tr") if "%" in row[0]]

    wait_until(table, "speedscope's table")
    reading = Reading()
    for total, own, name in table():
        reading.own[name, lines[name]] = amount(own.split(" (")[0])
        reading.with_callees[name] = amount(total.split(" (")[0])
    reading.total = sum(reading.own.values())
    return reading


def html(profd, page, source, *flags):
    """From the table of functions, so lines are those at which functions begin."""
    page.open(export(profd, source, "a.html", *flags), tab="table")
    column = "touched_bytes" if "touched" in flags else "wall_s" if "wall" in flags else "cpu_s"
    reading = Reading()
    for row in page.table("rows"):
        line = int(row["place"].rpartition(":")[2] or 0)
        reading.own[row["name"], line] = row[column] or 0
        reading.with_callees[row["name"]] = row["total"] or 0
    reading.total = sum(reading.own.values())
    return reading


BY_LINE = (pprof, callgrind, flamegraph)
ALL = (*BY_LINE, graphviz, speedscope, html)
