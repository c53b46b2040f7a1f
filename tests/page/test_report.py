"""What the page says by itself: findings, charts, source and the views of memory and waits."""

import re

import pytest
from pytest import approx
from sampling.test_exits import await_sleepers, end_of

from cli import profiles, service
from cli.heaps import FOREVER, simulate, small
from cli.profiles import PROCESS, chunk, frame, row, save
from cli.test_pss import unsharing
from formats.readers import export


def bars(page, selector):
    """The heights of a sparkline's bars, by their place."""
    (path,) = page.each(f"{selector} path", "e.getAttribute('d')")
    return {int(x): 1 - float(y) for x, y in re.findall(r"M(\d+) 1V([\d.e-]+)", path)}


def test_findings_lead_to_the_source(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    findings = page.each("#findings li")
    assert findings[0].startswith("62.5% of CPU time, mostly in Python, is at shop.py:5 t = sum(")
    assert any(text.startswith("Memory grew by 2.0 MiB a second") for text in findings)
    page.click("#findings a", "shop.py:9")
    (line,) = [each for each in page.table("source") if each["Line"] == "9"]
    assert page.rows("#source .chosen")[0][0] == "9" and "CACHE.append(bytes(1" in line["Code"]
    assert (line["Share"], line["wait_s"], line["touched_bytes"]) == ("12.5%", approx(3), 20 << 20)
    parts = page.each("[data-line='5'] .stack i", "[e.className, parseFloat(e.style.width)]")
    assert parts == [["python_s", 80], ["native_s", 20]]


def test_charts_follow_the_seconds_the_filter_and_the_gaps(profd, page, scratch):
    mine, other = frame("f", "/a.py", 1, 2), frame("g", "/b.py", 1, 2)
    chunks = [
        chunk(second, [row(mine, python=cpu), row(other, python=0.1)], [(PROCESS, profiles.MB)])
        for second, cpu in {0: 0.2, 1: 0.8, 3: 0.4}.items()
    ]
    marks = [{"name": "<deploy>", "time_ns": chunks[0]["end_ns"]}]
    marks.append({"name": "crowded", "time_ns": chunks[0]["end_ns"] + 1000})
    source = save(scratch / "p.profd", chunks, marks=marks)
    page.open(export(profd, source, "a.html", "--exclude", "g"), tab="source")
    assert page.each(".mark", "[e.title, e.textContent]") == [["<deploy>"] * 2, ["crowded", ""]]
    assert "without g" in page.text("#slice") and "to 80%" in page.text("#cpu-chart")
    assert bars(page, ".spark") == approx({0: 0.25, 1: 1, 3: 0.5})
    covers = """const path = document.querySelector(arguments[0]);
        return path.isPointInFill(new DOMPoint(arguments[1] * 120 + 60, 1 - arguments[2]))"""
    for second, height in enumerate([0.25, 1, 0, 0.5]):
        assert not page.run(covers, "#cpu-chart .python_s", second, height + 0.01)
        assert page.run(covers, "#cpu-chart .python_s", second, height - 0.01) == bool(height)
        assert page.run(covers, "#cpu-chart .unrecorded", second, 0.5) == (not height)


def test_leaks_the_peak_waits_tasks_and_the_gpu(profd, page, scratch):
    page.open(export(profd, service.save_service(scratch), "a.html"))
    findings = page.text("#findings ul")
    assert re.match(r"About 2.0 MiB a second leaks \(probability 9\d%\) at app.py:6", findings)
    assert "blocked 20.0% of the time, up to 150 ms at once, by app.py:12" in findings
    assert re.search(r"peaked at 116.0 MiB .* 86.2% of it was held by app.py:9", findings)
    assert "100.0% of GPU time is at app.py:16" in findings
    assert "to 30%" in page.text("#gpu-chart") and "to 116.0 MiB" in page.text("#heap-chart")
    assert {"Live heap", "Heap at its peak", "Awaiting"} < set(page.each("#flame-tabs button"))
    page.click("#findings a", "Callers")
    assert page.rows("#heap tbody tr")[1][:5] == [
        "app.py:6",
        "40.0 MiB",
        "",
        "+2.0 MiB/s",
        "16.0 MiB",
    ]
    assert bars(page, "#heap .spark") == approx({second: (second + 1) / 20 for second in range(20)})
    assert page.each("#leaks [open] li") == [
        "leak app.py:6 CACHE.append(bytes(1 << 20))",
        "<module> app.py:21 main()",
    ]
    page.click("#leaks a", "app.py:21")
    assert page.rows("#source .chosen")[0][0] == "21" and page.each(".badge")[0] == "leak"
    page.click("#tab-waits")
    first = ["app.py:19", "20.00 s", "", "6.00 s", "", "QUEUE.get()", "14.00 s"]
    assert page.rows("#waits tbody tr")[1] == first
    assert ["handle", "", "33.3 min", "20.0%", "150 ms"] in page.rows("#tasks tbody tr")


def test_the_peak_of_a_steady_leak_is_laid_to_the_line_that_holds_it(profd, page, scratch):
    source = service.write_source(scratch)
    chunks = [service.second_of(source, second) for second in range(service.SPIKE)]
    page.open(export(profd, save(scratch / "p.profd", chunks), "a.html"))
    # The allocation that set each peak is on line 9.
    assert re.search(
        r"peaked at 15.0 MiB .* 93.3% of it was held by app.py:6", page.text("#findings")
    )


def test_nothing_is_shown_of_what_was_not_measured(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    assert not re.search("Heap|GPU|Tasks|Endpoints|Requests|GIL", page.find("body").text)


def test_a_fleets_page_counts_its_hosts_and_names_no_process(profd, page, scratch):
    fleet = {"hosts": 3, "shards": 2, "missing_shards": 1, "partial": True}
    chunks = list(simulate({1: lambda rng, age: small(rng, 1e7, FOREVER)}, 3, pid=0))
    chunks[-1]["heaps"][0].update(peak_bytes=1 << 30, peak_ns=chunks[-1]["end_ns"])
    page.open(export(profd, save(scratch / "p.profd", chunks, pid=0, fleet=fleet), "a.html"))
    assert "3 hosts, added up · partial: 1 of 2 shards" in page.text("#about")
    findings = page.text("#findings")
    assert "peaks add up to 1" in findings and "process 0" not in findings


def test_light_and_dark(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    before = page.each("body", "getComputedStyle(e).backgroundColor")
    page.click("#theme")
    assert page.each("body", "getComputedStyle(e).backgroundColor") != before


def test_only_source_near_samples_is_in_the_page(profd, scratch):
    source = scratch / "a.py"
    source.write_text("PASSWORD = 1\n" + "\n" * 20 + "def f():\n    work()\n")
    saved = save(scratch / "p.profd", [chunk(0, [row(frame("f", source, 22, 23), python=1)])])
    text = export(profd, saved, "a.html").read_text()
    assert "work()" in text and "PASSWORD" not in text


@pytest.mark.parametrize("flags", [("--thread", "small"), ("--window", "step")])
def test_a_filtered_page_has_only_the_heap_that_it_selects(profd, page, scratch, flags):
    mib, chunks = profiles.MB, []
    for second in range(4):
        small = {**row(frame("f", "/a.py", 1, 2), tid=7, thread="small"), "windows": "step\n"}
        rows = [{**small, "live_bytes": 2 * mib}]
        rows.append({**row(frame("g", "/a.py", 5, 6), python=1), "live_bytes": 100 * mib})
        each = chunk(second, rows, [(PROCESS, (200 + 50 * second) * mib)], measured=service.HEAP)
        each["memory"][0].update(heap_bytes=102 * mib, max_heap_bytes=102 * mib)
        state = {"process": PROCESS, "since_ns": service.START_NS, "time_ns": each["end_ns"]}
        each["heaps"] = [{**state, "live_bytes": 102 * mib, "peak_bytes": 102 * mib}]
        chunks.append(each)
    windows = [{"name": "step", "start_ns": service.START_NS, "end_ns": chunks[-1]["end_ns"]}]
    page.open(export(profd, save(scratch / "p.profd", chunks, windows=windows), "a.html", *flags))
    assert f"only {flags[0][2:]} {flags[1]}" in page.text("#slice")
    assert "2.0 MiB" in page.text("#heap-chart") and "2.0 MiB" in page.find("#figures").text
    assert "102" not in page.find("main").text and "grew" not in page.find("#findings").text
    assert "unfiltered" in page.text("#memory-chart")


def test_a_page_of_several_processes_leads_with_pss(profd, page, scratch):
    page.open(export(profd, save(scratch / "p.profd", unsharing()), "a.html"))
    assert "PSS" in page.text("#memory-chart") and "390.0 MiB" in page.find("#figures").text
    assert "Memory grew by 10" in page.find("#findings").text


def test_an_exit_has_its_cause_and_last_stack(profd, page, spawn):
    target = spawn("dying")
    profd.profd("attach", target.pid)
    await_sleepers(profd)
    target.send("fault")
    words = end_of(profd, target)["description"]
    profd.profctl("export", "-o", "a.html")
    page.open(profd.cwd / "a.html")
    assert page.text("#findings").startswith(f"FindingsProcess {target.pid} {words} at ")
    page.click("#findings a", "Last stacks")
    assert "SIGSEGV" in words and "dying.py:" in page.text("#exits [open] .traceback")
    assert page.violations() == []
