"""The fleet in the page of `profctl serve`."""

from serve.conftest import serve  # noqa: F401

from fleet.helpers import at
from fleet.test_queries import start  # noqa: F401
from page.agreement import assert_changes_agree, assert_figures_agree, assert_rows_agree
from page.store import iso
from support import wait_until


def test_the_fleet_is_listed_explored_and_compared(fleet, start, serve, page):  # noqa: F811
    page.open(serve("--fleet", fleet.url).url + "/")
    assert sorted(each["Name"] for each in page.table("hosts")) == list("abcd")
    page.click("#services a", "shop")
    assert "4 hosts, added up" in page.text("#about") and page.violations() == []
    assert_figures_agree(page, fleet.report("shop"))
    page.click("#picker-thread button", "worker")
    page.go(**page.view(), tab="table", by="line")
    assert_rows_agree(page, fleet.report("shop", "--mode", "wall", "--thread", "worker"))
    # One of the hosts stops half-way, so the sides differ unless they are taken per host.
    sides = [(start, start + 240), (start + 420, start + 600)]
    before, after = (f"{iso(first)}..{iso(last)}" for first, last in sides)
    page.go(tab="compare", before=before, after=after)
    wanted = fleet.json("diff", *(f"shop@{at(first)}..{at(last)}" for first, last in sides))
    assert_changes_agree(page, wanted)
    page.click("#to-list")
    page.type("[name=fleet]", "track=canary")
    page.click("form button")
    wait_until(page.figures, "the form to lead to its page")
    assert_figures_agree(page, fleet.report("track=canary"))
