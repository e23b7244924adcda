"""Pages in real Chromium, on a laptop's screen."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("ERC_PIPELINE_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium; put it on PATH or in ERC_PIPELINE_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a file, or the page of a result."""
    page, problems = browser.new_context(viewport={"width": 1280, "height": 800}).new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("request", lambda request: request.url.startswith("http") and problems.append(request))

    def shown(result, **options):
        file = result if isinstance(result, Path) else tmp_path / "page.html"
        if file is not result:
            result.save(file, **options)
        page.goto(file.as_uri())
        return page

    yield shown
    page.context.close()
    assert not problems


def saved(page, file):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file)
    return file
