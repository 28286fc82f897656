"""Reports with several devices, a meter, an unproven plan or no labels."""

import csv
import re
import shutil
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
from playwright.sync_api import expect
from pydantic import ValidationError
from scipy.special import softmax
from scipy.stats import binomtest

from offramp.cascade.plan import Choice, Plan, Step
from offramp.cascade.scores import UNLABELLED, read_scores
from offramp.cascade.tables import float_folders
from offramp.report.records import Deployment, read_record
from offramp.stored import read_json
from support.browser import PHONE, drawn, opened
from support.reports import add_device, add_labelling_page, editing, report_of

REFERENCE, THRESHOLD = "=rival&amp;", 0.6
CASCADE = asdict(Choice("onnxruntime", "fp32", Plan((Step("net", THRESHOLD), Step(REFERENCE)))))
PLAIN = asdict(Choice("onnxruntime", "fp32", Plan.alone(REFERENCE)))


def copied(project, folder):
    """A real run's timings decide what it recommends, so the copy gets a plan that is known."""
    results = shutil.copytree(project.folder / "results", folder / "results")
    with editing(next(results.glob("deploy/*/local/measurement.json"))) as record:
        figures = record["timed"][0]["figures"]
        record["timed"] += [
            {"choice": choice, "figures": figures | {"exit_latency_s": [figures["latency_s"]] * steps}}
            for choice, steps in [(PLAIN, 1), (CASCADE, 2)]
        ]
        chosen = record["chosen"] | {"choice": CASCADE, "bound": 0.02}
        record |= {"status": "proven", "chosen": chosen, "reference": PLAIN, "unproven": None}
    return results


def answers(results):
    """Return the labels, the reference's answers and the cascade's, without offramp's routing."""
    scores = read_scores(float_folders(results.glob("models/*/scores/*")).values(), "test")
    first, last = scores.logits["net"], scores.logits[REFERENCE]
    ours = np.where(softmax(first, axis=1).max(axis=1) >= THRESHOLD, first.argmax(1), last.argmax(1))
    classes = np.array(read_json(next(results.glob("datasets/*/*/dataset.json")))["classes"])
    return classes[scores.labels], classes[last.argmax(1)], classes[ours]


def rows_of(summary):
    with summary.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def plain_net(summary):
    wanted = {"levels": "net", "runtime": "onnxruntime", "precision": "fp32"}
    return next(row for row in rows_of(summary) if wanted.items() < row.items())


def captions(study):
    for more in study.locator("[data-part=lost] details:not([open]) summary").all():
        more.click()
    return Counter(
        tuple(text.split("\n")) for text in study.locator("[data-part=lost] figcaption").all_inner_texts()
    )


@pytest.fixture(scope="module")
def boards(project, tmp_path_factory):
    """Return a page of `local`, `metered`, and the emulated `weak`, which lacks some INT8."""
    folder = tmp_path_factory.mktemp("boards")
    results = copied(project, folder)
    with editing(add_device(results, "metered") / "measurement.json") as record:
        record["about"] |= {"power_source": "measured", "power_covers": "the <b>whole</b> board"}
        record["promise"]["limits"]["memory_mb"] = 1
        record["to_label"] = {"rows": [4], "suggestions": [[0]], "labels": 1, "speed_now": 1, "speed_then": 2}
        window = {"subject": "the plan", "seconds": 3, "trim_s": 1, "samples": [[0, 2], [1, 4], [2, 5]]}
        record["promise"]["max_changed_answers"] = 0.1
        record["sequence"] = [record["chosen"] | {"changed_bound": bound} for bound in (0.09, 0.11)]
        record["traces"] = [window | {"repeat": repeat} for repeat in range(2)]
    with editing(add_device(results, "weak") / "measurement.json") as record:
        record["about"]["emulator"] = "qemu-arm"
        record["unproven"] = record["chosen"] | {"bound": 0.05}
        record["chosen"] |= {"choice": PLAIN, "loss": 0, "bound": 0}
        record["test"] |= {"unproven": record["test"]["chosen"], "chosen": record["test"]["reference"]}
        record["timed"] = record["timed"][-2:]
        record |= {
            "status": "reference",
            "sequence": [record["unproven"]],
            "images_needed": 9000,
            "peers": [],
        }
    for gone in [*results.glob("models/*/costs/weak/onnxruntime/int8"), *results.glob("*/*/measured/weak")]:
        shutil.rmtree(gone)
    add_labelling_page(results)
    return report_of(folder, folder / "out")


@pytest.fixture(scope="module")
def page(browser, boards):
    with opened(browser, boards, **PHONE) as page:
        yield drawn(page)


def test_the_lost_images_are_those_that_only_the_reference_gets_right(page, project):
    labels, theirs, ours = answers(project.folder / "results")
    lost = (theirs == labels) & (ours != labels)
    assert lost.sum() > 3
    expected = Counter(
        (f"reference: {a}", f"plan: {b}") for a, b in zip(theirs[lost], ours[lost], strict=True)
    )
    assert captions(page.locator("#study1")) == expected
    assert page.locator("#study1 [data-part=lost] img").evaluate_all(
        "all => all.every((i) => i.naturalWidth)"
    )


def test_classes_sort_by_their_loss(page, project):
    labels, theirs, ours = answers(project.folder / "results")
    expected = {
        c: 100 * ((theirs == c)[labels == c].mean() - (ours == c)[labels == c].mean()) for c in labels
    }
    table = page.locator("#study1 [data-part=classes]")

    def losses():
        names, cells = (table.locator(f"tbody tr > :nth-child({n})").all_inner_texts() for n in (1, 2))
        return {name: float(loss.split()[0]) for name, loss in zip(names, cells, strict=True)}

    assert losses() == pytest.approx(expected, abs=0.01)
    assert list(losses().values()) == sorted(losses().values(), reverse=True)
    table.get_by_role("button", name="points lost").click()
    assert list(losses().values()) == sorted(losses().values())


def test_measured_power_is_named_so_and_has_its_traces(page):
    verdict, study = page.locator(".verdict").nth(1), page.locator("#study2")
    expect(verdict.locator(".badge")).to_have_text("power measured")
    expect(verdict).to_contain_text("the <b>whole</b> board")
    assert "estimated" not in study.inner_text().lower()
    expect(study.locator("[data-figure=power] .mark-line path")).to_have_count(2)
    assert "measured power" not in page.inner_text("#study1")
    expect(page.locator("#study1 [data-figure=power]")).to_have_count(0)


def test_a_plan_passes_the_proof_only_within_both_budgets(page):
    expect(page.locator("#study2 [data-part=proof-plans] td:nth-child(2)")).to_have_text(["yes", "no"])
    expect(page.locator("#study2 [data-figure=proof-changes]")).to_contain_text("% of answers changed")
    expect(page.locator("#study1 [data-figure=proof-changes]")).to_have_count(0)


def test_a_warning_is_on_the_verdicts_that_it_concerns(page):
    def warned(text):
        return [card.locator(".warning", has_text=text).count() for card in page.locator(".verdict").all()]

    assert warned("repeated images") == [1, 1, 1]
    assert warned("over the limit of 1") == [0, 1, 0]


def test_an_unproven_plan_is_named_and_not_recommended(page):
    verdict = page.locator(".verdict").nth(2)
    expect(verdict.locator(".chain")).to_have_text(f"{REFERENCE}, on onnxruntime in FP32")
    expect(verdict.locator(".warning", has_text="9,000")).to_contain_text("weak/unproven")
    expect(page.locator("#study3 .plans summary", has_text="★")).to_have_text(
        f"★ {REFERENCE}, onnxruntime fp32"
    )
    expect(page.locator("#study3 [data-part=lost]")).to_have_count(0)


def test_an_emulated_device_is_marked_wherever_it_has_a_cost(page, boards):
    expect(page.locator(".verdict").nth(2).locator(".warning", has_text="qemu-arm")).to_be_visible()
    expect(page.locator(".verdict .tiles").nth(2)).to_contain_text("emulated speed")
    titles = page.locator("#study3 :is(thead th, .role-axis-title, [data-signal=cost] option)")
    costs = [text for text in titles.all_text_contents() if re.search("ms|mJ|^W|FoM|EDP", text)]
    assert len(costs) > 15
    assert [text for text in costs if "emulated" not in text] == []
    for name in ("pareto.svg", "merit.svg", "best.svg", "levels.csv"):
        assert "emulated" in next(boards.parent.glob(f"parts/*/weak/{name}")).read_text("utf-8")
    assert "emulated" not in page.inner_text("#study1")
    emulators = {row["device"]: row["emulator"] for row in rows_of(boards.parent / "summary.csv")}
    assert emulators == {"local": "", "metered": "", "weak": "qemu-arm"}


def test_the_share_of_answers_that_change_is_given_for_every_plan(page, project, boards):
    scores = read_scores(float_folders(project.folder.glob("results/models/*/scores/*")).values(), "test")
    differs = scores.logits["net"].argmax(axis=1) != scores.logits[REFERENCE].argmax(axis=1)
    low, high = binomtest(differs.sum(), len(differs)).proportion_ci()
    expect(
        page.locator("#study1 .plans tr", has_text=re.compile(r"^\s*net, onnxruntime fp32"))
    ).to_contain_text(f"{100 * differs.mean():.2f} ({100 * low:.1f} to {100 * high:.1f})")
    assert float(plain_net(boards.parent / "summary.csv")["changed"]) == pytest.approx(differs.mean())


def test_the_labelling_page_is_linked_where_labels_would_help(browser, boards):
    in_place = shutil.copy(boards, boards.parents[1] / "results/report.html")
    with opened(browser, in_place) as page:
        drawn(page).get_by_role("link", name="Label the images").click()
        expect(page.locator("main")).to_contain_text("No further label would help.")


def test_each_device_has_its_own_rows_and_controls_and_the_same_colours(page, boards):
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for number, device in enumerate(["local", "metered", "weak"], 1):
        commands = page.locator(f"#study{number} .plans code").all_text_contents()
        assert commands and all(f"/{device}/" in command for command in commands)
        assert (boards.parent / "parts/it's $HOME" / device / "pareto.svg").exists()
    pairs = "marks => marks.map((mark) => [mark.__data__.datum.pair, mark.getAttribute('fill')])"
    first, third = (dict(page.eval_on_selector_all(f"#study{n} .plans_marks path", pairs)) for n in (1, 3))
    assert third.items() < first.items()

    everything = page.inner_text("#study1 .shown")
    page.select_option("#study2 [data-signal=kind]", "cascade")
    expect(page.locator("#study2 .shown")).not_to_have_text(everything)
    expect(page.locator("#study1 .shown")).to_have_text(everything)


def test_with_no_labels_all_is_agreement_with_the_reference(browser, project, tmp_path):
    results = copied(project, tmp_path)
    _, theirs, ours = answers(results)
    for file in results.rglob("*.labels.npy"):
        np.save(file, np.full_like(np.load(file), UNLABELLED))
    for file in results.rglob("history.json"):
        with editing(file) as history:
            history["curves"] = {
                net: [{"loss": e["loss"]} for e in own] for net, own in history["curves"].items()
            }
    with opened(browser, report_of(tmp_path, tmp_path / "out")) as page:
        study = drawn(page).locator(".study")
        words = page.inner_text("main") + " ".join(study.locator("svg").all_text_contents())
        assert not re.findall(r"(?i)\baccura|top-?[15]", words)
        expect(page.locator(".tiles")).to_contain_text(f"agreement with {REFERENCE}")
        assert "Agreement against cost" in study.inner_text()
        assert captions(study).total() == (ours != theirs).sum()

    row = plain_net(tmp_path / "out/summary.csv")
    assert not [name for name in row if name.startswith("top")]
    scores = read_scores(float_folders(results.glob("models/*/scores/*")).values(), "test")
    same = scores.logits["net"].argmax(axis=1) == scores.logits[REFERENCE].argmax(axis=1)
    assert float(row["agreement_low"]) < float(row["agreement"]) == pytest.approx(same.mean())


def test_a_record_keeps_keys_that_are_new_and_must_have_those_that_are_read(project, tmp_path):
    file = shutil.copy(project.bundle / "measurement.json", tmp_path / "measurement.json")
    with editing(file) as record:
        record["chosen"]["new"] = record["new"] = 7
    assert read_record(file, Deployment) == record
    with editing(file) as record:
        del record["chosen"]["bound"]
    with pytest.raises(ValidationError, match=r"chosen\.bound"):
        read_record(file, Deployment)
