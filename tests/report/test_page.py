"""The report of a real run, in a real browser."""

import math
import re
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import binomtest

from offramp.stored import read_json
from support.browser import PHONE, drawn, opened
from support.projects import summary

MARKS = "[data-figure=pareto] .plans_marks path"
COLOURS = """marks => marks.map((mark) => [mark.__data__.datum.pair, mark.getAttribute("fill")])"""


@pytest.fixture
def page(browser, project):
    with opened(browser, project.folder / "results/report.html") as page:
        yield drawn(page)


@pytest.fixture
def phone(browser, project):
    with opened(browser, project.folder / "results/report.html", **PHONE) as page:
        yield drawn(page)


@pytest.fixture
def rows(project):
    """A plan that was measured twice is on the page once: as the recommendation, or else as its first row."""
    ordered = sorted(summary(project.folder), key=lambda row: row["recommended"], reverse=True)[::-1]
    return list({(r["runtime"], r["precision"], r["levels"], r["thresholds"]): r for r in ordered}.values())


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def names_the_mark_at(page, x, y):
    """Timings place the marks, so two may lie on one pixel. Either is then right."""
    places = "marks => marks.map((m) => [m.__data__.datum.label, m.getBoundingClientRect().toJSON()])"
    there = [
        label
        for label, box in page.eval_on_selector_all(MARKS, places)
        if math.dist((x, y), (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)) < 2
    ]
    return page.locator("#tooltip dd").first.inner_text() in there


def column(page, heading):
    """Return the texts of the plans that are shown."""
    place = page.locator(".plans thead th").all_inner_texts().index(heading)
    return page.locator(f".plans tbody tr:visible > :nth-child({place + 1})").all_inner_texts()


def test_moving_the_weights_changes_the_winner_to_the_one_in_the_summary(page, rows):
    winners = set()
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


def test_the_ringed_point_has_its_tooltip(page):
    page.mouse.move(*(ring := centre(page.locator(f"{MARKS}[aria-label*='★']"))))
    expect(page.locator("#tooltip")).to_be_visible()
    assert names_the_mark_at(page, *ring)
    page.mouse.move(0, 0)
    expect(page.locator("#tooltip")).to_be_hidden()


def test_the_keyboard_reaches_every_mark(page):
    page.locator("[data-signal=kind]").focus()
    reached = []
    for key in ["Tab", *["ArrowRight"] * (page.locator(MARKS).count() - 1)]:
        page.keyboard.press(key)
        reached.append(page.evaluate("document.activeElement.__data__.datum.label"))
        expect(page.locator("#tooltip dd").first).to_have_text(reached[-1])
        expect(page.locator("#tooltip")).to_be_in_viewport(ratio=1)
    assert sorted(reached) == sorted(column(page, "plan"))
    page.keyboard.press("Tab")
    expect(page.locator(".plans .scroll")).to_be_focused()
    expect(page.locator("#tooltip")).to_be_hidden()


def test_on_a_phone_a_tap_opens_a_tooltip_on_the_screen(phone):
    tooltip = phone.locator("#tooltip")
    for mark in phone.locator(MARKS).all():
        phone.touchscreen.tap(*(place := centre(mark)))
        expect(tooltip).to_be_in_viewport(ratio=1)
        assert names_the_mark_at(phone, *place)
    phone.locator("[data-figure=merit] .role-mark path").first.tap()
    expect(tooltip).to_contain_text("merit")
    expect(tooltip).to_be_in_viewport(ratio=1)
    phone.tap("h1")
    expect(tooltip).to_be_hidden()


def test_on_a_phone_nothing_is_cut_and_rows_keep_their_names(phone):
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    assert phone.locator("pre").evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    edges = "labels => labels.map((text) => [text.getBoundingClientRect().right, text.textContent])"
    legends = phone.eval_on_selector_all(".role-legend-label text", edges)
    legends += phone.eval_on_selector_all("[data-figure=merit] .role-axis-label text", edges)
    assert len(legends) > 20
    assert [text for right, text in legends if right > 390 - 16 or "…" in text] == []
    name = phone.locator(".plans tbody th").first
    name.scroll_into_view_if_needed()
    assert phone.locator(".plans .scroll").evaluate("box => (box.scrollLeft = 400, box.scrollLeft)") == 400
    expect(name).to_be_in_viewport(ratio=0.99)
    assert name.bounding_box()["width"] < 390 / 2


def test_each_row_shows_the_command_that_builds_its_bundle(page, rows):
    for name in page.locator(".plans summary").all():
        name.click()
    commands = [shlex.split(text) for text in page.locator(".plans code:visible").all_inner_texts()]
    times = [float(text) for text in column(page, "ms")]
    shown = {
        target: ms
        for (*program, target), ms in zip(commands, times, strict=True)
        if program == ["offramp", "run"]
    }
    assert shown == pytest.approx({row["bundle"]: float(row["latency_ms"]) for row in rows}, rel=0.05)


def test_a_filter_keeps_the_colours_and_the_table_follows(page, rows):
    colours = dict(page.eval_on_selector_all(MARKS, COLOURS))
    assert len(set(colours.values())) == len(colours) > 1
    for runtime, cost in [("opencv", "energy_mj"), ("onnxruntime", "latency_ms")]:
        page.select_option("[data-signal=runtime]", runtime)
        page.select_option("[data-signal=cost]", cost)
        own = sorted((float(row[cost]), -float(row["top1"])) for row in rows if row["runtime"] == runtime)
        expect(page.locator(MARKS)).to_have_count(len(own))
        assert dict(page.eval_on_selector_all(MARKS, COLOURS)).items() < colours.items()
        assert all(runtime in plan for plan in column(page, "plan"))
        is_best_yet = [all(point[1] < cheaper[1] for cheaper in own[:at]) for at, point in enumerate(own)]
        assert [text == "yes" for text in column(page, "Pareto")] == is_best_yet
    expect(page.locator("[data-figure=pareto]")).to_contain_text("latency, ms")


def test_a_column_sorts_by_its_figures(page):
    page.locator(".plans").get_by_role("button", name="top-1 %").click()
    accuracies = [float(text.split()[0]) for text in column(page, "top-1 %")]
    assert accuracies == sorted(accuracies)


def test_after_going_back_the_charts_match_the_controls(page, rows, tmp_path):
    page.select_option("[data-signal=runtime]", "opencv")
    page.select_option("[data-signal=cost]", "latency_ms")
    page.get_by_role("button", name="<i>careful").click()
    weights, winner = page.locator("output").all_inner_texts(), page.inner_text(".winner")
    (tmp_path / "elsewhere.html").write_text("<link rel=icon href=data:,>")
    page.goto((tmp_path / "elsewhere.html").as_uri())
    page.go_back()
    expect(drawn(page).locator("[data-signal=runtime]")).to_have_value("opencv")
    count = sum(row["runtime"] == "opencv" for row in rows)
    expect(page.locator(MARKS)).to_have_count(count)
    expect(page.locator(".plans tbody tr:visible")).to_have_count(count)
    expect(page.locator("[data-figure=pareto]")).to_contain_text("latency, ms")
    expect(page.locator("output")).to_have_text(weights)
    expect(page.locator(".winner")).to_have_text(winner)


def test_the_slowest_path_is_a_worst_case(page, project):
    record = read_json(project.bundle / "measurement.json")
    (figures,) = [e["figures"] for e in record["timed"] if e["choice"] == record["chosen"]["choice"]]
    said_ms = float(re.search(r"slowest path takes up to \D*([\d.]+) ms", page.inner_text(".verdict"))[1])
    assert 1.01 * said_ms >= 1e3 * figures["worst_s"] > 1e3 * max(filter(None, figures["exit_latency_s"]))


def test_terms_are_explained_where_they_are_met(page):
    assert {"★:", "λ:", "EDP:", "FoM:"} <= set(
        page.locator(".plans ~ .terms").first.locator("dt").all_inner_texts()
    )
    assert {"scout:", "exit:"} <= set(page.locator("h2:text-is('Levels') + .terms dt").all_inner_texts())
    assert "λ:" in page.locator("h2:text-is('The search') + .terms dt").all_inner_texts()


def test_every_share_of_test_images_has_its_interval(page, rows, project):
    headings = page.eval_on_selector_all(
        "tbody td.number:not(:has(small))",
        "cells => cells.map((cell) => cell.closest('table').rows[0].cells[cell.cellIndex].textContent)",
    )
    assert {text for text in headings if "%" in text or "points" in text} <= {"published %", "cost saved %"}
    images = len(np.load(next(project.folder.glob("results/datasets/*/*/test.labels.npy"))))
    for row in rows:
        low, high = binomtest(round(images * float(row["top1"])), images).proportion_ci()
        assert [float(row["top1_low"]), float(row["top1_high"])] == pytest.approx([low, high], abs=1e-5)
        assert f"{100 * float(row['top1']):.2f} ({100 * low:.1f} to {100 * high:.1f})" in column(
            page, "top-1 %"
        )


def test_names_stay_text(page):
    for name in ("</script><img src=x onerror=alert(1)>", "=rival&amp;", "<i>careful"):
        assert name in page.inner_text("main")
