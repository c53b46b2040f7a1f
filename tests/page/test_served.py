"""The page of `profctl serve`: on a live program, and on a month of history."""

import re
import time

import pytest
from pytest import approx
from selenium.webdriver import Keys

from page.agreement import assert_figures_agree, assert_rows_agree
from support import history, wait_until
from support.browsers import in_both
from support.history import DAY, HOUR, MINUTE, SECOND


def flags_of(page):
    view = page.view()
    since, until = view["time"].split("..") if "time" in view else (view["from"], view["until"])
    return "--since", since, "--until", until


@in_both
def test_a_live_recording_is_picked_followed_and_left(profd, page, spawn, serve, scratch):
    profd.env["XDG_CACHE_HOME"] = str(scratch)
    target = spawn("busy")
    profd.profd("attach", target.pid, "--name", "<i>web", "--heap")
    server = serve(env={"TZ": "UTC", "PROFD_SERVE_TOKEN": "s3cret"})
    assert [server.get(path).status for path in ("/", "/data.json", "/recordings.json")] == [
        401
    ] * 3
    page.open(server.url.replace("//", "//any:s3cret@") + "/")
    assert page.violations() == []
    page.click("#recordings a", "follow")
    wait_until(lambda: page.figures(), "the first chunk")
    first = page.figures()["recorded"]
    wait_until(lambda: page.figures()["recorded"] > first + 1, "the page to follow")
    assert page.text("h1") == "<i>web" and page.violations() == []

    profd.profctl("mark", "deploy")
    profd.profctl("holders", target.pid)
    profd.profctl("memory", target.pid)
    target.burn(0.3)
    wait_until(lambda: page.each(".mark button") == ["deploy"], "the mark")
    page.type("#shown-from", "deploy" + Keys.ENTER)
    assert "follow" not in page.view()
    since_mark = page.view()["from"]
    page.type("#shown-from", "last minute" + Keys.ENTER)
    first = page.figures()["recorded"]
    wait_until(lambda: page.figures()["recorded"] > first, "the page to follow again")
    page.open(page.driver.current_url.partition("#")[0] + "&since=deploy")
    wait_until(lambda: page.view() == {"from": since_mark} and page.figures(), "the mark's time")
    page.go(**page.view(), tab="memory")
    assert "sys" in page.text(f"#holders-{target.pid}") and "Live objects" in page.text("#parts")

    target.finish()
    wait_until(lambda: profd.recordings()[0]["state"] == "ended", "the recording to end")
    page.open(page.driver.current_url.partition("#")[0], tab="table", by="line")
    assert_rows_agree(page, profd.report("--mode", "wall"))
    page.click("#to-list")
    assert page.table("recordings")[0]["State"] == "ended"


def month(end_ns):
    """Hours, and in the last two minutes seconds, as the store would have them by now."""
    hours = [(start, start + HOUR) for start in range(end_ns - 30 * DAY, end_ns - HOUR, HOUR)]
    minutes = [(at, at + MINUTE) for at in range(end_ns - HOUR, end_ns - 2 * MINUTE, MINUTE)]
    seconds = [(at, at + SECOND) for at in range(end_ns - 2 * MINUTE, end_ns, SECOND)]
    draws = [
        (90 + turn, spans[turn::7]) for spans in (hours, minutes, seconds) for turn in range(7)
    ]
    return history.make_chunks(draws, stacks=12)


@pytest.mark.long
def test_a_month_zooms_to_a_second_and_errors_are_in_the_pages_words(profd, page, serve):
    profd.config.write_text("keep-seconds = 1d\n")
    history.install(profd, month((time.time_ns() // HOUR - 1) * HOUR))
    history.roll_up(profd)
    server = serve(env={"TZ": "UTC"})
    page.open(server.url + "/")
    page.click("#recordings a", "web")
    assert_figures_agree(page, profd.report())
    assert "steps of 2 hours" in page.text("#coarse") and page.violations() == []
    page.drag(0.3, 0.6)
    assert_figures_agree(page, profd.report(*flags_of(page)))
    for start in (0.99, 0.9, 0.97):
        page.drag(start, 1.005)
        page.click("#zoom-in")
        assert_figures_agree(page, profd.report(*flags_of(page)))
    page.drag(0.95, 0.956)
    assert page.figures()["recorded"] == 1 and page.text("#coarse") == ""
    assert_figures_agree(page, profd.report(*flags_of(page)))

    # The server is in UTC, and the browser is not.
    page.click("#all-time")
    page.click("#last-1m")
    start, end = page.each("#axis span")[1:3]
    page.type("#shown-until", end)
    page.type("#shown-from", start + Keys.ENTER)
    assert re.match(rf"\S+ {start} to {end} ", page.text("#slice"))
    downloaded = server.get(page.each("#download", "e.pathname + e.search")[0])
    seconds = page.figures()["recorded"]
    (profd.cwd / "kept.html").write_bytes(downloaded.body)
    page.open(profd.cwd / "kept.html")
    assert page.figures()["recorded"] == seconds

    page.open(server.url + "/?recording=web&last=30s")
    wait_until(page.figures, "the page that the address leads to")
    assert page.figures()["recorded"] == approx(30) and page.view() == {"last": "30s"}
    page.open(server.url + "/?recording=nope")
    assert page.text("#problem p").startswith("The server has nothing by that name")
    assert page.each("#to-list") and page.violations() == []
    page.open(server.url + "/?recording=web&bogus=1")
    assert 'no parameter "bogus"' in page.text("#problem p") and page.each("#to-list")
    assert server.get("/?recording=web&bogus=1").status == 400
    page.open(server.url + "/?fleet=x")
    assert page.text("#problem p").endswith("name. This server was started without a fleet.")
    page.open(server.url + "/?recording=web&thread=zz", last="1m")
    assert page.text("#slice").endswith("only thread zz")
    history.stop(profd)
    page.open(server.url + "/?recording=web")
    assert "cannot get at" in page.text("#problem p")
    assert not re.search(r"--|sudo", page.text("#problem"))
    profd.serve()
    page.click("#problem button", "Try again")
    assert page.text("#problem") == "" and page.figures()["recorded"] == 30 * 86400


def test_a_busy_day_is_coarsened_until_it_can_be_mailed(profd, page):
    end_ns = (time.time_ns() // HOUR - 1) * HOUR
    spans = [(at, at + 10 * MINUTE) for at in range(end_ns - DAY, end_ns, 10 * MINUTE)]
    history.install(profd, history.make_chunks([(59400, spans)], stacks=1500))
    profd.serve()
    profd.profctl("export", "-o", "day.html")
    assert (profd.cwd / "day.html").stat().st_size < 6 << 20
    page.open(profd.cwd / "day.html")
    assert re.match(r"To stay small, .* steps of (30 minutes|\d hours?)", page.text("#coarse"))
    page.drag(0.2, 0.4)
    assert_figures_agree(page, profd.report(*flags_of(page)))
