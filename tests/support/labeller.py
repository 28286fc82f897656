"""Play the user on the labelling page, by keyboard."""

from offramp.report.labelling.page import NO_CLASS
from support.browser import chromium, opened


def label_in_browser(page_file, truth, saved):
    """Label each image whose path is in `truth`, skip the others, and return the file, saved as `saved`."""
    with chromium() as browser, opened(browser, page_file) as page:
        label_all(page, truth)
        return save(page, saved)


def label_all(page, truth):
    while page.is_visible("#question"):
        label = truth.get(page.text_content("#path"))
        keys = dict(page.eval_on_selector_all("#choices button", _LABELS_AND_KEYS))
        if key := (keys | {None: "ArrowRight", NO_CLASS: "-"}).get(label):
            page.keyboard.press(key)
        else:
            page.keyboard.type(f"/{label}\n")
            assert not page.input_value("#search"), f"the page has no class {label}"


def save(page, saved):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    assert download.value.suggested_filename == "answers.csv"
    download.value.save_as(saved)
    return saved


_LABELS_AND_KEYS = "buttons => buttons.map(({ dataset }) => [dataset.label, dataset.key])"
