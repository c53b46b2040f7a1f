"""The flame graph, in the page and as an SVG file."""

import re
from xml.etree import ElementTree

import pytest
from pytest import approx
from selenium.webdriver import Keys

from cli.profiles import chunk, frame, row, save
from formats.readers import SVG, export
from support.browsers import in_both

each_form = pytest.mark.parametrize("name", ["a.svg -F", "a.html"])
MAIN = frame("main", "/a.py", 1, 2)


@in_both
@each_form
@pytest.mark.long
def test_it_zooms_and_searches_and_the_address_remembers(profd, page, shop, name):
    page.open(export(profd, shop, *name.split()))
    whole = page.frames()
    assert (whole["Cart.total"], whole["JSONEncoder.encode"], whole["grow"]) == (87.5, 25, 12.5)
    page.click_frame("Cart.total")
    zoomed = page.frames()
    assert "grow" not in zoomed and zoomed["JSONEncoder.encode"] == approx(100 * 2 / 7, rel=1e-4)
    page.type("#flame-search", "T.TOTAL")
    page.driver.refresh()
    page.settle()
    assert page.frames() == zoomed and page.text(".match").startswith("Cart.total (shop.py:")
    page.driver.back()
    page.settle()
    assert page.frames() == whole
    # Matches under a match count once.
    page.type("#flame-search", "shop.py")
    assert page.text("#flame-found") == "Matches 100.0% of all, in 4 frames"


@in_both
@each_form
@pytest.mark.long
def test_the_keyboard_reads_and_zooms_frames(profd, page, shop, name):
    page.open(export(profd, shop, *name.split()))
    page.type("#flame-search", Keys.TAB)
    # Firefox stops at whatever can be scrolled, too.
    if not page.focused().startswith("all:"):
        page.press(Keys.TAB)
    assert page.focused() == "all: 8.00 s, 100.0%"
    for _ in range(3):
        page.press(Keys.DOWN)
    assert re.match(r"Cart.total \(shop.py:\d\) 7.00 s, 87.5%; 5.00 s", page.text("#flame-reading"))
    page.press(Keys.RIGHT)
    page.press(Keys.ENTER)
    assert page.focused().startswith("grow (") and page.frames()["grow"] == 100
    page.press(Keys.ESCAPE)
    assert page.focused().startswith("all:") and page.frames()["grow"] == 12.5
    page.press("/")
    assert page.focused() == "Search frames" and "q" not in page.view()


@each_form
def test_a_search_counts_the_frames_that_are_too_narrow_to_draw(profd, page, scratch, name):
    rows = [row(MAIN, frame(f"small{n}", "/s.py", n, n), python=0.0088) for n in range(5000)]
    callers = [frame(f"caller{n}", "/c.py", n, n) for n in range(100)]
    rows += [row(MAIN, each, frame("needle", "/n.py", 1, 2), python=0.004) for each in callers]
    rows += [row(MAIN, frame("big", "/a.py", 7, 8), python=45.6), row(MAIN, python=10)]
    path = export(profd, save(scratch / "p.profd", [chunk(0, rows)]), *name.split())
    page.open(path)
    # What is left of `main` is then its own time, and no more.
    assert page.frames() == approx(
        {"all": 100, "main": 100, "big": 45.6, "5,100 narrow frames": 44.4}
    )
    page.type("#flame-search", "small")
    assert page.text("#flame-found") == "Matches 44.0% of all, in 5,000 frames"
    assert page.text(".match") == "5,100 narrow frames"
    page.type("#flame-search", "needle")
    assert page.text("#flame-found") == "Matches 0.4% of all, in 100 frames"
    page.press(Keys.ENTER)
    assert page.frames()["needle"] == 100 and "1 of 100" in page.text("#flame-found")
    page.click_frame("all")
    page.click_frame("5,100 narrow")
    page.click(".crowd-list button", "small")
    assert len(page.frames()) == 3
    if path.suffix == ".svg":
        crowds = ElementTree.parse(path).findall(f".//{SVG}rect[@class='crowd']")
        assert [float(each.get("width")[:-1]) for each in crowds] == approx([44.4])


@in_both
@each_form
@pytest.mark.long
def test_a_deep_match_comes_into_sight_and_the_search_box_stays(profd, page, scratch, name):
    chain = [frame(f"step{n}", "/a.py", n, n) for n in range(300)]
    rows = [row(*chain, frame("needle", "/n.py", 1, 2), python=1), row(MAIN, python=1)]
    page.open(export(profd, save(scratch / "p.profd", [chunk(0, rows)]), *name.split()))
    page.type("#flame-search", "needle")
    assert page.is_in_sight(".match") and page.is_in_sight("#flame-search")


def test_frames_lead_to_their_heaviest_line_and_turn_over(profd, page, shop):
    page.open(export(profd, shop, "a.html"))
    assert page.each("#flame-tabs button") == ["CPU time", "Wall time", "Waiting", "Memory touched"]
    page.click("#flame-tabs button", "Waiting")
    assert page.frames() == approx({"all": 100, "<module>": 100, "serve": 100, "grow": 25})
    page.click("#flame-tabs button", "CPU time")
    page.click("#flame-inverted")
    top = page.each(".boxes > [aria-level='2']", "e.ariaLabel")
    assert top[0] == "Cart.total (shop.py:5): 5.00 s, 62.5%" and len(top) == 3
    page.click_frame("grow")
    page.click("#flame-reading a", "Source")
    assert page.rows("#source .chosen")[0][0] == "9"


def test_an_svg_names_its_time_and_filters(profd, page, shop):
    path, flags = shop.with_suffix(".svg"), ["--thread", "worker-1", "--mine"]
    profd.profctl("export", shop, "-o", path, "--last", "4s", *flags, env={"TZ": "UTC"})
    said = "2023-11-14 22:13:26 to 2023-11-14 22:13:30 UTC, " + " ".join(flags)
    assert ElementTree.parse(path).find(".//*[@class='slice']").text == said
    page.open(path)
    assert page.text("#slice") == said


def test_the_differential_graph_is_per_second_across_releases(profd, page, scratch):
    def release(number, seconds, **cpu):
        file = f"/srv/v{number}/app.py"
        rows = [row(frame(name, file, number, number + 1), python=cpu[name]) for name in cpu]
        return save(scratch / f"{number}.profd", [chunk(second, rows) for second in range(seconds)])

    before, after = release(1, 2, same=0.2, up=0.1, gone=0.2), release(2, 5, same=0.2, up=0.3)
    profd.profctl("diff", before, after, "-o", scratch / "diff.svg")
    fills = re.findall(r'fill="#(..)..(..)"', (scratch / "diff.svg").read_text())
    _, gone, same, up = (int(red, 16) - int(blue, 16) for red, blue in fills)
    assert gone < same == 0 < up
    page.open(scratch / "diff.svg")
    assert page.frames() == approx({"all": 100, "gone": 20, "same": 40, "up": 40})
    assert page.each(".grew", "e.ariaLabel") == ["up (app.py): 100 ms → 300 ms per second, +200.0%"]


def test_a_comparison_colours_frames_as_diffs_svg_does(profd, page, saved, report):
    def colours():
        strength = "parseFloat(e.style.getPropertyValue('--strength'))"
        frame = f"[e.ariaLabel.split(/ \\(|: /)[0], (e.matches('.grew') ? 1 : -1) * {strength}]"
        return sorted((name, round(red, 3)) for name, red in page.each(".boxes > div", frame))

    profd.profctl("diff", saved, "--mark", "deploy", "-o", saved.with_suffix(".svg"))
    page.open(saved.with_suffix(".svg"))
    wanted = colours()
    page.open(report)
    page.click(".mark button", "deploy")
    assert colours() == wanted and "Cart.total (store.py:3)" in page.each(".boxes .grew")
    assert not any("noise" in label for label in page.each(".boxes > div", "e.ariaLabel"))
