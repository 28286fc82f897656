"""The figures in the manual's account of the proof."""

import re

from offramp.home import HOME
from offramp.proof.paired_bound import images_to_prove, loss_bound

MANUAL = (HOME / "docs/report.md").read_text("utf-8")


def test_the_example_has_the_bounds_that_the_proof_would_give():
    rows = re.findall(r"\| (\d+) \| (\d+) \| (\d\.\d+) \| (\d\.\d+) \|", MANUAL)
    assert len(rows) == 3
    for lost, gained, loss, bound in rows:
        assert loss == f"{(int(lost) - int(gained)) / 20:.2f}"
        assert bound == f"{100 * loss_bound(int(lost), int(gained), 2000, 0.9):.2f}"


def test_the_numbers_of_images_are_those_that_the_proof_would_ask_for():
    for percent in (1, 5, 15):
        needed = (images_to_prove(percent / 200, percent / 200, budget, 0.9) for budget in (0.01, 0.02, 0.03))
        assert f"| {percent}% | {' | '.join(f'{images:,}' for images in needed)} |" in MANUAL
