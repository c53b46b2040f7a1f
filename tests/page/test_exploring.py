"""Narrowing the page by hand, and coming back to the same view."""

import pytest
from pytest import approx
from selenium.webdriver import Keys

from cli.profiles import chunk, frame, row, save
from formats.readers import export
from page import store
from page.store import FIRST, flag, iso
from support.browsers import in_both

pytestmark = pytest.mark.long

TABS = ["overview", "table", "source", "requests", "waits", "memory", "exits", "compare"]
# The recording begins at 22:13:20 UTC, which is 17:13:20 in the browsers' zone.
DAY = "2023-11-14"


@in_both
def test_dragging_and_picking_narrow_everything_and_back_undoes_them(profd, page, saved, report):
    page.open(report)
    page.drag(0.25, 0.5)
    assert page.view() == {"time": f"{iso(10)}..{iso(20)}"}
    page.click("#picker-endpoint button", "POST")
    page.click("#picker-thread button", str(FIRST + 1))
    page.click("#mine")
    page.click("#tab-table")
    page.type("#filter", "cart")
    heading = f"{DAY} 17:13:30 to 17:13:40 (10.00 s)× endpoint POST /checkout×"
    heading += f" thread {FIRST + 1} pool-1× own code×"
    flags = ["--since", flag(10), "--until", flag(20), "--thread", FIRST + 1, "--mine", "-F"]
    wanted = [each["cpu_s"] for each in profd.report(saved, *flags)["rows"] if "Cart" in str(each)]
    for again in (lambda: None, page.driver.refresh, lambda: page.open(page.driver.current_url)):
        again()
        page.settle()
        assert page.text("#slice") == heading
        assert [each["cpu_s"] for each in page.table("rows")] == approx(wanted)
    page.open(report)
    page.drag(0.25, 0.5)
    page.click("#zoom-in")
    assert page.each("#axis span")[0] == "17:13:32" and "time" not in page.view()
    page.click("#zoom-out")
    assert page.figures()["recorded"] == approx(38)
    for seconds in (10, 10, 38):
        page.driver.back()
        page.settle()
        assert page.figures()["recorded"] == approx(seconds)


@in_both
def test_typed_times_are_in_the_zone_that_the_page_shows(profd, page, saved):
    path = saved.with_suffix(".html")
    profd.profctl("export", saved, "-o", path, env={"TZ": "Asia/Tokyo"})
    page.open(path)
    assert "17:13:30" in page.each("#axis span")
    assert f"allocated since {DAY} 17:13:20" in page.text("main")
    for start, end, shown in [
        ("17:13:30", "17:13:35", "17:13:30 to 17:13:35"),
        ("deploy", f"{DAY} 22:13:45 UTC", "17:13:40 to 17:13:45"),
        ("last 3 seconds", "", "17:13:57 to 17:14:00"),
        ("", "deploy", "17:13:20 to 17:13:40"),
    ]:
        page.type("#shown-until", end or Keys.DELETE)
        page.type("#shown-from", (start or Keys.DELETE) + Keys.ENTER)
        assert page.text("#slice").startswith(f"{DAY} {shown} (")
    for typed, why in [
        ("teatime", "“teatime” is not a time"),
        ("22:13:30", "Nothing was recorded"),
    ]:
        page.type("#shown-from", typed + Keys.ENTER)
        assert page.text("#shown-problem").startswith(why)
    page.find("#zone").send_keys("U")
    page.settle()
    assert "22:13:20 to 22:13:40" in page.text("#slice") and "17:13" not in page.text("main")


@in_both
def test_the_keyboard_keeps_its_place(page, report):
    page.open(report, tab="table")
    page.type("#filter", Keys.DELETE)
    page.find("#rows-by-wait_s").send_keys(Keys.ENTER)
    assert page.table("rows")[0]["name"] == "select" and page.focused() == "Waiting"
    page.press(Keys.ENTER)
    assert page.table("rows")[-1]["name"] == "select" and page.focused() == "Waiting"
    page.find("#rows a", "store.py:2").send_keys(Keys.ENTER)
    page.settle()
    page.press(Keys.TAB)
    assert page.focused() == "File" and page.rows("#source .chosen")[0][0] == "2"
    page.find("#picker-task button", "order").send_keys(Keys.ENTER)
    page.settle()
    assert page.focused().startswith("order")
    page.find("#select-time").send_keys(Keys.RIGHT)
    page.settle()
    page.press(Keys.RIGHT)
    page.press(Keys.SHIFT + Keys.RIGHT)
    assert page.view()["time"] == f"{iso(1)}..{iso(3)}"


def test_two_drags_choose_the_sides_of_a_comparison(page, report):
    page.open(report, tab="compare")
    page.drag(0.005, 0.25)
    page.drag(0.85, 0.995)
    sides = f"{DAY} 17:13:20 to 17:13:30 (10.00 s) against {DAY} 17:13:54 to 17:14:00 (6.00 s)"
    assert page.text("#slice") == sides and page.table("changes")[0]["name"] == "Cart.total"


@pytest.mark.parametrize("width", [400, 700])
def test_a_narrow_window_shows_code_and_line_numbers(page, report, width):
    page.resize(width)
    page.open(report)
    page.click("#findings a", "store.py:3")
    assert page.is_in_sight("#source .chosen td", "3") and page.is_in_sight(
        "#source .chosen .keyword"
    )
    for tab in TABS:
        page.go(tab=tab)
        assert page.run("return document.documentElement.scrollWidth") <= width, tab
    for tab, name in [("waits", "waits"), ("waits", "awaits"), ("memory", "heap")]:
        page.go(tab=tab)
        page.run(f"document.getElementById('{name}').scrollIntoView()")
        assert page.is_in_sight(f"#{name} a"), name
        assert max(page.each(f"#{name} code", "e.getBoundingClientRect().left")) < width - 150
    page.run("document.getElementById('heap-scroll').scrollTo(999, 0)")
    page.run("document.getElementById('heap').scrollIntoView()")
    assert page.is_in_sight("#heap a", "store.py:6")


@in_both
def test_every_view_passes_the_accessibility_check(page, report):
    page.open(report)
    assert page.each("#tabs a", "e.id.slice(4)") == TABS
    for turn, tab in enumerate(TABS):
        # The two browsers take turns at the colours.
        theme = ("light", "dark")[(turn + (page.driver.name == "chrome")) % 2]
        page.go(tab=tab, theme=theme, q="cart", time=f"{iso(2)}..{iso(28)}", process=FIRST)
        assert page.violations() == [], tab
    page.run("document.querySelector('#theme').textContent = ''")
    assert "button-name" in str(page.violations())


def test_a_long_table_draws_the_rows_in_sight(profd, page, scratch):
    rows = [row(frame(f"f{n}", "/a.py", n, n), python=n / 1000) for n in range(1, 3001)]
    page.open(export(profd, save(scratch / "p.profd", [chunk(0, rows)]), "a.html"), tab="table")
    assert page.table("rows")[0]["name"] == "f3000" and len(page.table("rows")) < 60
    script = "const e = document.getElementById('rows-scroll'); e.scrollTop = e.scrollHeight / 2;"
    page.run(script + "e.dispatchEvent(new Event('scroll'))")
    assert "f1495" in [each["name"] for each in page.table("rows")]
    page.type("#filter", "A.PY:3000")
    assert [each["name"] for each in page.table("rows")] == ["f3000"]
    page.type("#filter", "f(")
    assert page.text("#row-count") == "0 of 3,000"
    page.type("#filter", "f299")
    assert page.text("#row-count") == "11 of 3,000" and page.table("rows")[-1]["name"] == "f299"


def test_a_damaged_address_still_gives_a_page(page, report):
    odd = "<img src=x>..\uffff"
    names = (
        "from until last time before after column zoom by sort file line leak request side theme"
    )
    for tab in TABS:
        page.open(report, tab=tab, **dict.fromkeys(names.split(), odd))
        assert page.text("#problem") == "" and "(38.00 s)" in page.text("#slice")
    page.go(thread=odd, endpoint=store.ORDER)
    assert odd in page.text("#slice") and page.figures()["cpu_s"] == 0
    page.go(time="2001-01-01..2001-01-02")
    assert page.text("#tab") == "Nothing was recorded in this slice."
