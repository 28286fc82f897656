"""Remake the README's picture from a report of one data set and device. It needs Chromium.

    python docs/picture.py results/report.html

The picture ends below the Pareto chart, so it shows none of the data set's images.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH = 1200


def main(report: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, offline=True)
        page.goto(report.resolve().as_uri())
        page.wait_for_selector("[data-figure=pareto] [tabindex='0']")
        bottom = page.locator("[data-figure=pareto]").evaluate(
            "chart => chart.getBoundingClientRect().bottom"
        )
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom}
        page.screenshot(path=Path(__file__).with_name("report.png"), full_page=True, clip=clip)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
