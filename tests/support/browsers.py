"""Headless Chromium and Firefox, and a page in either."""

import os
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode

import pytest

from .interpreters import missing, tool
from .paths import AXE
from .process import PATIENCE_S, wait_until

# Far from UTC, and from most machines' own, so that a time in the wrong zone shows.
ZONE = "America/New_York"
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"
)
WIDTH = 1280
# Firefox would otherwise call its maker's services.
FIREFOX_SETTINGS = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.connectivity-service.enabled": False,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,",
    "fission.autostart": False,
}
WATCH_FOR_ERRORS = """
    if (!window.errors) {
        window.errors = [];
        for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
            addEventListener(kind, (e) => errors.push(`${e.message ?? e.reason ?? e.blockedURI}`));
    }
    return errors.splice(0);
"""


def in_both(test):
    """Under --fewer-variants, such tests take turns between the two."""
    both = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)
    return pytest.mark.variants(1)(both(test))


def start_chromium(folder):
    browser, driver = tool("chromium"), tool("chromedriver")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in [*CHROMIUM_FLAGS.split(), f"--user-data-dir={folder}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    service = Service(driver, env={**os.environ, "TZ": ZONE})
    return webdriver.Chrome(service=service, options=options)


def start_firefox(folder):
    browser, driver = tool("firefox-esr"), tool("geckodriver")
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service

    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    for flag in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(flag)
    for name, value in FIREFOX_SETTINGS.items():
        options.set_preference(name, value)
    env = {**os.environ, "TZ": ZONE, "HOME": str(folder)}
    service = Service(driver, log_path=str(folder / "driver.log"), env=env)
    return webdriver.Firefox(service=service, options=options)


@contextmanager
def running(name, folder):
    driver = {"chromium": start_chromium, "firefox": start_firefox}[name](folder)
    driver.set_script_timeout(PATIENCE_S)
    try:
        yield driver
    finally:
        driver.quit()


@contextmanager
def window(driver):
    """Fails if Chromium logged that a script raised, or tried what the page's policy forbids."""
    has_log = driver.name == "chrome"
    has_log and driver.get_log("browser")
    page = Page(driver)
    yield page
    page.resize(WIDTH)
    driver.get("about:blank")
    logged = driver.get_log("browser") if has_log else []
    assert [entry for entry in logged if entry["source"] != "network"] == []


class Page:
    """Whatever changes the view returns once it is drawn, and fails if a script raised."""

    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script
        self.width = WIDTH

    def resize(self, width):
        """Firefox makes no window narrower than 450 px."""
        if width != self.width and self.driver.name == "chrome":
            metrics = {"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        elif width != self.width:
            self.driver.set_window_size(width, 900)
        self.width = width

    def settle(self):
        busy = "return document.body?.getAttribute('aria-busy') === 'true'"
        wait_until(lambda: not self.run(busy), "the page to be drawn")
        assert self.run(WATCH_FOR_ERRORS) == []

    def open(self, address, **view):
        """`address` is a path or a URL."""
        self.driver.get("about:blank")
        base = address if isinstance(address, str) else address.as_uri()
        self.driver.get(f"{base}#{urlencode(view)}" if view else base)
        self.settle()

    def go(self, **view):
        """Replaces the view, as a pasted link does."""
        script = "history.pushState(null, '', arguments[0]); dispatchEvent(new Event('popstate'))"
        self.run(script, "#" + urlencode(view))
        self.settle()

    def view(self):
        return dict(parse_qsl(self.run("return location.hash")[1:], keep_blank_values=True))

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.run(script, selector)

    def text(self, selector):
        return " ".join("\n".join(self.each(selector)).split())

    def rows(self, selector):
        return self.each(selector, "[...e.cells].map((cell) => cell.textContent.trim())")

    def table(self, name):
        """The rows that are drawn, by the columns' names or headings. Numbers are exact."""
        names = self.each(f"#{name} th", "e.dataset.column ?? e.textContent")
        cell = "c.querySelector('data') ? +c.querySelector('data').value : c.textContent.trim()"
        rows = self.each(f"#{name} tbody tr:not(.gap)", f"[...e.cells].map((c) => {cell})")
        return [dict(zip(names, row)) for row in rows]

    def frames(self):
        """The frames of the flame graph that are drawn, by name, with their width in percent."""
        frame = "[e.ariaLabel.split(/ \\(|: /)[0], parseFloat(e.style.width)]"
        return dict(self.each(".boxes > div", frame))

    def click_frame(self, name):
        self.click(f".boxes > [aria-label^='{name}']")

    def figures(self):
        return dict(self.each("#figures > div", "[e.id.slice(7), +e.querySelector('data').value]"))

    def find(self, selector, text=""):
        texts = self.each(selector)
        found = [index for index, each in enumerate(texts) if each.startswith(text)]
        assert found, f"no {selector} begins with {text!r}: {texts}"
        return self.driver.find_elements("css selector", selector)[found[0]]

    def click(self, selector, text=""):
        self.find(selector, text).click()
        self.settle()

    def type(self, selector, keys):
        """Replaces what the box holds."""
        box = self.find(selector)
        self.run("arguments[0].focus(); arguments[0].select()", box)
        self.press(keys)

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)
        self.settle()

    def focused(self):
        return self.run("const e = document.activeElement; return e.ariaLabel ?? e.textContent")

    def drag(self, start, end):
        """Over the charts, between two shares of their width."""
        from selenium.webdriver import ActionChains

        surface = self.find("#select-time")
        self.run("scrollTo(0, 0)")
        offsets = [round((share - 0.5) * surface.size["width"]) for share in (start, end)]
        actions = ActionChains(self.driver, duration=0)
        actions.move_to_element_with_offset(surface, offsets[0], 0).click_and_hold()
        actions.move_to_element_with_offset(surface, offsets[1], 0).release().perform()
        self.settle()

    def is_in_sight(self, selector, text=""):
        """Whether the element's start is on the screen, with nothing over it."""
        script = """const {left, top, height} = arguments[0].getBoundingClientRect();
            return arguments[0].contains(document.elementFromPoint(left + 2, top + height / 2))"""
        return self.run(script, self.find(selector, text))

    def violations(self):
        """What axe-core has against the page, by WCAG 2.1 AA and its own best practice."""
        if self.run("return !window.axe"):
            self.run(
                (AXE if AXE.exists() else missing("axe-core")).read_text() + "; window.axe = axe"
            )
        script = """axe.run({resultTypes: ["violations"]}).then(({violations}) => arguments[0](
            violations.map(({id, nodes: [first]}) => [id, first.html, first.failureSummary])))"""
        return self.driver.execute_async_script(script)
