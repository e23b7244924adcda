"""Make docs/report.png from the sample. It needs Chromium on the path.

python recipes/report_picture.py
"""

import shutil

from corpora import ROOT, RUNS
from playwright.sync_api import sync_playwright

from erc_pipeline import Pipeline

Pipeline().label(ROOT / "sample_media/dialogue.mp4").save(RUNS / "report.html")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-component-update"])
    page = browser.new_page(viewport={"width": 1180, "height": 730})
    page.goto((RUNS / "report.html").as_uri())
    page.click("#row-2")
    page.evaluate("player.controls = false; player.currentTime += 1.2")
    page.wait_for_function("player.readyState >= 2 && !player.seeking")
    page.screenshot(path=ROOT / "docs/report.png")
