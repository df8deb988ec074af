"""Opens our pages in the Chromium found on PATH. No browser is ever downloaded."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}

_COMMANDS = ("chromium", "chromium-browser", "google-chrome")
# Playwright itself turns off Chromium's background networking, updates and sync.
_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextlib.contextmanager
def chromium():
    """Yield a browser, or skip the test. Playwright holds the thread's event loop meanwhile."""
    path = next(filter(None, map(shutil.which, _COMMANDS)), None)
    if not path:
        pytest.skip("there is no chromium on PATH")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser,
    ):
        yield browser


@contextlib.contextmanager
def opened(browser, path, viewport=DESKTOP, *, scripts=True):
    """Yield the page in the file `path`.

    On leaving, check that it asked for no other file, logged no error or warning, and does not
    scroll sideways.
    """
    requests, problems = [], []
    with browser.new_context(viewport=viewport, java_script_enabled=scripts, offline=True) as tabs:
        page = tabs.new_page()
        page.set_default_timeout(30_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert problems == []
