"""Fixtures that open a saved report in an offline Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.viz.report_page import ReportPage

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    if (executable := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def open_report(browser, tmp_path):
    """Yield a function that saves a result and opens it. Errors and requests fail the test."""
    errors, contexts = [], []

    def record_message(message):
        if message.type in ("error", "warning"):
            errors.append(message.text)

    def record_request(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            errors.append(request.url)

    def open_result(result, *, is_phone=False, **options):
        path = tmp_path / f"report-{len(contexts)}.html"
        result.save(path, **options)
        viewport = {"width": 390, "height": 844} if is_phone else {"width": 1400, "height": 1100}
        contexts.append(browser.new_context(offline=True, viewport=viewport, has_touch=is_phone))
        page = contexts[-1].new_page()
        page.on("console", record_message)
        page.on("request", record_request)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.goto(path.as_uri())
        return ReportPage(page)

    yield open_result
    for context in contexts:
        context.close()
    assert errors == []
