"""The flame graph and the report, used in a browser."""

import pytest
from pytest import approx

from cli import profiles, service
from cli.heaps import FOREVER, simulate, small
from cli.profiles import PROCESS, chunk, frame, row, save
from cli.test_pss import unsharing
from formats.readers import export


def widths(page):
    """Of the frames that can be seen, in percent, by name."""
    shown = page.each(
        ".frames > svg",
        "getComputedStyle(e).display !== 'none' && !e.closest('[hidden]') && "
        "[e.lastChild.textContent.split(' ')[0], parseFloat(e.getAttribute('width'))]",
    )
    return dict(filter(None, shown))


@pytest.mark.parametrize("name", ["a.svg -F", "a.html"])
@pytest.mark.long
def test_the_flame_graph_zooms_and_searches(profd, page, shop, name):
    page.open(export(profd, shop, *name.split()))
    whole = widths(page)
    assert (whole["Cart.total"], whole["JSONEncoder.encode"], whole["grow"]) == (87.5, 25, 12.5)
    page.find(".frames > svg", "Cart.total").find_element("css selector", "rect").click()
    zoomed = widths(page)
    assert "grow" not in zoomed and zoomed["JSONEncoder.encode"] == approx(100 * 2 / 7)
    page.find(".frames rect").click()
    assert widths(page) == whole
    page.find("input").click()
    page.find("input").send_keys("T.TOTAL")
    assert page.each(".match text") == ["Cart.total (shop.py:4)"]
    # Matches under a match count once.
    page.find("input").send_keys("\b" * 7, "shop.py")
    assert page.each(".status, #flames p")[0] == "Matches 100.0% of all."


def test_the_differential_graph_is_per_second_across_releases(profd, page, scratch):
    def release(number, seconds, **cpu):
        file = f"/srv/v{number}/app.py"
        rows = [row(frame(name, file, number, number + 1), python=cpu[name]) for name in cpu]
        return save(scratch / f"{number}.profd", [chunk(second, rows) for second in range(seconds)])

    before, after = release(1, 2, same=0.2, up=0.1, gone=0.2), release(2, 5, same=0.2, up=0.3)
    profd.profctl("diff", before, after, "-o", scratch / "diff.svg")
    page.open(scratch / "diff.svg")
    assert widths(page) == {"all": 100, "gone": 20, "same": 40, "up": 40}
    assert "up (app.py)\n100 ms → 300 ms per second, +200.0%" in page.each(".frames title")
    fills = page.each(".frames rect", "e.getAttribute('fill')")
    _, gone, same, up = (int(fill[1:3], 16) - int(fill[5:], 16) for fill in fills)
    assert gone < same == 0 < up


def test_a_huge_graph_loses_its_narrowest_frames_and_keeps_its_total(profd, page, scratch):
    main, rare = frame("main", "/a.py", 1, 2), frame("rare", "/a.py", 3, 4)
    rows = [row(main, frame(f"f{n}", "/a.py", 5, 6), *[rare] * 70, python=0.01) for n in range(99)]
    rows.append(row(main, frame("big", "/a.py", 7, 8), python=0.99))
    page.open(export(profd, save(scratch / "p.profd", [chunk(0, rows)]), "a.svg"))
    assert widths(page) == {"all": 100, "main": 100, "big": 50}
    page.find("input").click()
    page.find("input").send_keys("rare")
    assert page.find(".status").text == "Nothing matches. The narrowest frames are left out."


def test_findings_lead_to_the_source(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    findings = page.each("#findings li")
    assert findings[0].startswith("62.5% of CPU time, mostly in Python, is at shop.py:5 t = sum(")
    assert any(text.startswith("Memory grew by 2.0 MiB a second") for text in findings)
    page.find("#findings a", "shop.py:9").click()
    (cells,) = page.rows("#source .chosen")
    assert list(filter(None, cells)) == [
        *("12.5%", "12.5%", "3.00 s", "20.0 MiB", "9"),
        "CACHE.append(bytes(1 << 20))",
    ]
    bars = page.each("[data-line='5'] .stack i", "[e.className, e.style.width]")
    assert bars == [["python_s", "80%"], ["native_s", "20%"]]


def test_functions_sort_and_filter(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    first = "#functions td:first-child"
    assert page.each(first)[0] == "Cart.total"
    page.find("#functions th button", "Waiting").click()
    assert page.each(first)[:2] == ["serve", "grow"]
    page.find("#functions th button", "Waiting").click()
    assert page.each(first)[-2:] == ["grow", "serve"]
    page.find("#function-search").send_keys("encoder")
    assert page.each(first) == ["JSONEncoder.encode"]


def test_timelines_follow_the_seconds_the_filter_and_the_gaps(profd, page, scratch):
    mine, other = frame("f", "/a.py", 1, 2), frame("g", "/b.py", 1, 2)
    chunks = [
        chunk(second, [row(mine, python=cpu), row(other, python=0.1)], [(PROCESS, profiles.MB)])
        for second, cpu in {0: 0.2, 1: 0.8, 3: 0.4}.items()
    ]
    marks = [{"name": "<deploy>", "time_ns": chunks[0]["end_ns"]}]
    marks.append({"name": "crowded", "time_ns": chunks[0]["end_ns"] + 1000})
    source = save(scratch / "p.profd", chunks, marks=marks)
    page.open(export(profd, source, "a.html", "--exclude", "g"))
    assert page.each("#cpu-chart .mark + text") == ["<deploy>"]
    assert page.each("#cpu-chart .mark title") == ["<deploy>", "crowded"]
    assert "filtered" in page.find("#about").text
    for bars in ("#cpu-chart rect.python_s", ".spark.cpu_s rect"):
        heights = page.each(bars, "e.height.baseVal.value")
        assert [height / heights[1] for height in heights] == approx([0.25, 1, 0, 0.5])
    assert len(page.each("#cpu-chart .gap")) == len(page.each("#memory-chart polyline")) == 1


def test_a_fleets_page_counts_its_hosts_and_names_no_process(profd, page, scratch):
    fleet = {"hosts": 3, "shards": 2, "missing_shards": 1, "partial": True}
    chunks = list(simulate({1: lambda rng, age: small(rng, 1e7, FOREVER)}, 3, pid=0))
    chunks[-1]["heaps"][0].update(peak_bytes=1 << 30, peak_ns=chunks[-1]["end_ns"])
    page.open(export(profd, save(scratch / "p.profd", chunks, pid=0, fleet=fleet), "a.html"))
    assert "3 hosts, added up · partial: 1 of 2 shards" in page.find("#about").text
    findings = page.find("#findings").text
    assert "peaks add up to 1" in findings and "process 0" not in findings


def test_light_and_dark(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    before = page.each("body", "getComputedStyle(e).backgroundColor")
    page.find("#theme").click()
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
    assert " ".join(flags) in page.find("#about").text
    assert "2.0 MiB" in page.each("#heap-chart text") and "2.0 MiB" in page.find("#figures").text
    assert "102" not in page.find("main").text and "grew" not in page.find("#findings").text
    assert "unfiltered" in page.find("#memory-chart h2").text


def test_a_page_of_several_processes_leads_with_pss(profd, page, scratch):
    page.open(export(profd, save(scratch / "p.profd", unsharing()), "a.html"))
    assert "PSS" in page.find("#memory-chart h2").text and "390.0 MiB" in page.find("#figures").text
    assert "Memory grew by 10" in page.find("#findings").text
