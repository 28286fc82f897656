"""Open an offline page in real Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    """Only one may be open at a time."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs a browser: apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def opened(browser, file, **options):
    """Yield the page in a fresh profile. It must log no fault, open no dialog and ask no server."""
    with browser.new_context(offline=True, **options) as context:
        page, faults = context.new_page(), []
        page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        page.goto(file.resolve().as_uri())
        yield page
        assert not faults


def drawn(page):
    """Wait until the report's charts are drawn."""
    page.wait_for_function("[...document.querySelectorAll('.winner')].every((winner) => winner.textContent)")
    page.wait_for_selector("[data-figure=pareto] [tabindex='0']")
    return page
