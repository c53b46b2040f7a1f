import os

import pytest

from cli import profiles
from support import tool

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"
)


@pytest.fixture
def shop(scratch):
    """Ten seconds of profiles.shop_rows, beside its source shop.py."""
    return profiles.save_shop(scratch)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    browser, driver_path = tool("chromium"), tool("chromedriver")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in [*CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('browser')}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    driver = webdriver.Chrome(service=Service(driver_path), options=options)
    yield driver
    driver.quit()


class Page:
    """A file in headless Chromium."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + fragment)

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})"
        return self.driver.execute_script(script, selector)

    def rows(self, selector):
        return self.each(selector, "[...e.cells].map((cell) => cell.textContent.trim())")

    def find(self, selector, text=""):
        index = next(i for i, found in enumerate(self.each(selector)) if found.startswith(text))
        return self.driver.find_elements("css selector", selector)[index]


@pytest.fixture
def page(chromium):
    """Fails the test if a script raised, or the page tried to load what its policy forbids."""
    chromium.get_log("browser")
    yield Page(chromium)
    assert chromium.get_log("browser") == []
