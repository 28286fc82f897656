import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from offramp.report.labelling.page import Question, write_labelling_page
from offramp.tabular import read_table, unguarded
from support.browser import PHONE, opened
from support.labeller import label_all, save

MARKUP = "</script><img src=x onerror=alert(1)>"
CLASSES = ["pear", "Apple", "Crème fraîche", "=1+1", MARKUP, 'milk, "oat"', "apple", "7"]
CLASSES += [f"part {number}" for number in range(3000)]
PATHS = ["frames/a.jpg", "-b, c.jpg", "__proto__", f"{MARKUP}.png", "clip.mp4#12", "10", "é.png"]


def picture(seed, channels=3):
    return np.random.default_rng(seed).integers(0, 256, (80, 100, channels), np.uint8)


def written(folder, paths=PATHS, earlier=(), suggestions=(0, 1, 2), classes=CLASSES, seed=0):
    questions = [Question(path, picture([seed, *path.encode()]), np.array(suggestions)) for path in paths]
    examples = {np.int64(0): picture(0), 2: picture(1, channels=1)}
    file = folder / "shop.html"
    write_labelling_page(file, MARKUP, classes, questions, dict(earlier), examples, "<b>9 labels</b> help.")
    return file


def saved(page, folder):
    """Read the file as the pipeline does."""
    table = read_table(save(page, folder / "answers.csv"), {"path": ["path"], "label": ["label"]}, [], 1)
    return dict(table.cells.map(unguarded).to_numpy().tolist())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_the_saved_file_has_the_earlier_answers_and_the_new_ones(browser, tmp_path):
    earlier = {"@old.jpg": "pear", "gone.jpg": "a class that was renamed"}
    truth = dict(zip(PATHS, ["pear", "=1+1", MARKUP, 'milk, "oat"', "(none)", "apple"], strict=False))
    with opened(browser, written(tmp_path, earlier=earlier)) as page:
        assert MARKUP in page.inner_text("h1")
        assert "<b>9 labels</b>" in page.inner_text("main")
        label_all(page, truth)
        expect(page.locator("#count")).to_have_text("6 labelled.")
        assert saved(page, tmp_path) == earlier | truth
    with (tmp_path / "answers.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:2] == [["path", "label"], ["'@old.jpg", "pear"]]
    assert ["'-b, c.jpg", "'=1+1"] in rows


def test_the_order_of_suggestions_leaves_no_trace(tmp_path):
    pages = {
        written(tmp_path, suggestions=order).read_bytes() for order in [(0, 1, 6), (6, 0, 1, 0), (1, 6, 0)]
    }
    assert len(pages) == 1


def test_typing_searches_every_class(browser, tmp_path):
    with opened(browser, written(tmp_path)) as page:
        page.keyboard.type("fraiche cre\n")
        page.keyboard.type("part 299")
        press(page, "ArrowDown", "ArrowDown", "ArrowUp", "Enter")
        page.keyboard.type("/7\nzebra\n")
        expect(page.locator("#listed")).to_have_text("No class matches.")
        press(page, "Escape", "1")
        labels = ["Crème fraîche", "part 2990", "7", "Apple"]
        assert saved(page, tmp_path) == dict(zip(PATHS, labels, strict=False))


def test_a_digit_means_itself_where_the_classes_are_digits(browser, tmp_path):
    with opened(browser, written(tmp_path, suggestions=(7, 1), classes=list("0123456789"))) as page:
        press(page, "7", "2")
        assert saved(page, tmp_path) == {PATHS[0]: "7", PATHS[1]: "2"}


def test_going_back_shows_the_answer_and_can_change_or_clear_it(browser, tmp_path):
    with opened(browser, written(tmp_path)) as page:
        page.keyboard.type("1part 12\n")
        press(page, "ArrowLeft")
        expect(page.locator("[aria-pressed=true]")).to_contain_text("part 12")
        press(page, "Delete", "ArrowLeft", "ArrowLeft", "3")
        assert saved(page, tmp_path) == {PATHS[0]: "pear"}


def test_a_key_that_is_held_down_labels_one_image(browser, tmp_path):
    with opened(browser, written(tmp_path)) as page:
        for _ in range(3):
            page.keyboard.down("1")
        expect(page.locator("#count")).to_have_text("Image 2 of 7. 1 labelled.")


def test_a_reload_or_another_tab_has_the_answers(browser, tmp_path):
    with opened(browser, written(tmp_path)) as page:
        press(page, "1", "ArrowRight", "3")
        page.reload()
        expect(page.locator("#count")).to_have_text("Image 4 of 7. 2 labelled.")
        other = page.context.new_page()
        other.goto(page.url)
        press(other, "-")
        expect(page.locator("#count")).to_have_text("Image 4 of 7. 3 labelled.")
        assert saved(page, tmp_path) == {PATHS[0]: "Apple", PATHS[1]: "(none)", PATHS[2]: "pear"}


def test_after_a_rerun_unsaved_answers_stay_and_the_users_file_wins(browser, tmp_path):
    with opened(browser, written(tmp_path)) as page:
        press(page, "1", "1", "1")
        written(tmp_path, PATHS[3:], earlier={PATHS[0]: "Apple", PATHS[1]: "pear"})
        page.reload()
        assert saved(page, tmp_path) == {PATHS[0]: "Apple", PATHS[1]: "pear", PATHS[2]: "Apple"}
        # The user deletes both rows, and takes new frames under the old names.
        written(tmp_path, seed=1)
        page.reload()
        assert saved(page, tmp_path) == {}


def test_another_projects_page_has_its_own_answers(browser, tmp_path):
    (tmp_path / "other").mkdir()
    with opened(browser, written(tmp_path)) as page:
        press(page, "1")
        page.goto(written(tmp_path / "other").as_uri())
        expect(page.locator("#count")).to_have_text("Image 1 of 7. 0 labelled.")


def test_with_no_questions_the_earlier_answers_are_still_saved(browser, tmp_path):
    with opened(browser, written(tmp_path, [], {"a.jpg": "pear"})) as page:
        expect(page.locator("#end")).to_have_text("No image needs a label.")
        press(page, "1", "-", "a", "ArrowLeft", "Delete")
        assert saved(page, tmp_path) == {"a.jpg": "pear"}


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop", "phone"])
def test_the_image_and_its_suggestions_are_on_one_screen(browser, tmp_path, options):
    with opened(browser, written(tmp_path), **options) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 100)
        expect(page.locator("#choices img")).to_have_count(2)
        for part in page.locator("#picture, #choices button").all():
            expect(part).to_be_in_viewport(ratio=0.99)
        page.get_by_role("button", name="pear").click()
        expect(page.locator("#count")).to_have_text("Image 2 of 7. 1 labelled.")
