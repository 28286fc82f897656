import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from support.projects import summary


@pytest.fixture
def page(project):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs a browser: apt install chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page, faults = (
            playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(offline=True),
            [],
        )
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        page.goto((project.folder / "results/report.html").as_uri())
        page.wait_for_selector(".winner:not(:empty)")
        yield page
        assert not faults


def test_moving_the_weights_changes_the_winner_to_the_one_in_the_summary(project, page):
    # A plan that was measured twice is on the page once: as the recommendation, or else as its first row.
    ordered = sorted(summary(project.folder), key=lambda row: row["recommended"], reverse=True)[::-1]
    distinct = {(r["runtime"], r["precision"], r["levels"], r["thresholds"]): r for r in ordered}
    rows, winners = list(distinct.values()), set()
    for a, t, p in [(1, 0, 0), (0, 1, 0), (0.9, 0.05, 0.05), (0.35, 0.05, 0.6)]:
        for slider, weight in zip(page.locator(".weight").all(), (a, t, p), strict=True):
            slider.fill(str(weight))
        merits = np.array(
            [float(r["top1"]) ** a / float(r["latency_ms"]) ** t / float(r["power_w"]) ** p for r in rows]
        )
        best = rows[merits.argmax()]
        expect(page.locator(".winner")).to_contain_text(f"{best['runtime']} {best['precision']}")
        expect(page.locator(".winner")).to_contain_text(
            (best["levels"] if best["kind"] == "static" else best["model"]).lstrip("'")
        )
        winners.add(page.inner_text(".winner"))
    assert len(winners) > 1


def test_the_pareto_chart_filters_and_tables_sort(project, page):
    marks = page.locator("[data-figure=pareto] .mark-symbol.role-mark").first.locator("path")
    everything = marks.count()
    page.select_option("[data-signal=precision]", "fp32")
    expect(marks).not_to_have_count(everything)
    page.select_option("[data-signal=cost]", "latency_ms")
    expect(page.locator("[data-figure=pareto]")).to_contain_text("latency, ms")
    table = page.locator("table").first
    table.get_by_role("button", name="top-1 %").click()
    accuracies = [float(text) for text in table.locator("td:nth-child(3)").all_inner_texts()]
    assert accuracies == sorted(accuracies)
    assert len(accuracies) == everything


def test_names_stay_text_and_the_page_fits_a_phone(project, page):
    for name in ("</script><img src=x onerror=alert(1)>", "=rival&amp;", "<i>careful"):
        assert name in page.inner_text("main")
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    page.wait_for_selector(".winner:not(:empty)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
