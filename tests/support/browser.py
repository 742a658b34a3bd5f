"""Headless Chromium. A test module imports both fixtures and asks for `page`:

from tests.support.browser import browser, page  # noqa: F401
"""

import shutil
from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="module")
def browser():
    # Not for the session: Playwright keeps an event loop running, which breaks `asyncio.run`.
    sync_api = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A fresh page. The test fails if a script throws, opens a dialog or asks another machine."""
    faults = []

    def keep_local(route):
        if urlsplit(route.request.url).hostname in (None, "127.0.0.1", "localhost"):
            route.continue_()
        else:
            faults.append(f"asked for {route.request.url}")
            route.abort()

    def dismiss(dialog):
        faults.append(f"opened a dialog: {dialog.message}")
        dialog.dismiss()

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.route("**/*", keep_local)
        context.set_default_timeout(60_000)
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(f"threw {error}"))
        opened.on("dialog", dismiss)
        yield opened
    assert faults == []
