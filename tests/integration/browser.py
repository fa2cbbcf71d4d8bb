"""Opens HTML reports in the system's Chromium, with no network."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextlib.contextmanager
def opened(browser, file, **options):
    """Yields the page. Afterwards, checks that it logged nothing and asked for nothing but itself."""
    messages, requests = [], []
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 900}, **options) as context:
        page = context.new_page()
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(error.stack))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert not messages, messages
        yield page
    assert not messages, messages
    assert requests == [file.as_uri()], requests
