import numpy as np
import pytest

from offramp.agent.run import Answer, Audit
from offramp.cascade.routing import Outcome
from offramp.cascade.usual import unknown_below, usual_signals


def outcome_of(confidences, classes=10):
    others = np.outer(1 - confidences, np.ones(classes - 1) / (classes - 1))
    return Outcome(
        1 * (confidences < 0.6), np.column_stack([confidences, others]), np.zeros(len(others), int)
    )


@pytest.mark.parametrize("images", [10, 99, 400])
def test_new_images_are_unknown_no_more_often_than_the_stated_share(images):
    """Confidences are uniform from 0.5 to 1, so a threshold's true share is known."""
    rng = np.random.default_rng(0)
    bars = [unknown_below(outcome_of(rng.uniform(0.5, 1, images)), 0.05) for _ in range(500)]
    share = np.mean(np.maximum(2 * np.array(bars) - 1, 0))
    assert share == pytest.approx(0.05 if images > 20 else 0, abs=0.003)
    assert min(bars) > 0.1, "an answer that favours no class is unknown"


def test_a_share_of_zero_calls_nothing_unknown():
    assert unknown_below(outcome_of(np.linspace(0.2, 1, 100)), 0) == 0


class Brightness:
    """A cascade that is as sure of an image as its green is bright."""

    def __init__(self, usual_images):
        outcome = outcome_of(usual_images[:, 0, 0, 1] / 255)
        signals = usual_signals(usual_images, outcome, 2)
        self.manifest = {"usual": {"images": len(usual_images), "signals": signals}}

    def fit(self, frame, bgr):
        return frame[..., ::-1] if bgr else frame

    def __call__(self, image):
        outcome = outcome_of(image[:1, 0, 1] / 255)
        return Answer(outcome.probabilities[0], outcome.exits[0])


def reddish(rng, count, green=(100, 256)):
    return rng.integers((80, green[0], 0), (256, green[1], 200), (count, 1, 1, 3)).astype(np.uint8)


def audited(cascade, frames, bgr=False):
    audit = Audit(cascade)
    for frame in frames:
        audit(frame, bgr)
    return audit.unusual()


def test_the_audit_flags_other_images_and_seldom_the_usual_ones():
    rng = np.random.default_rng(0)
    flags = [bool(audited(Brightness(reddish(rng, 500)), reddish(rng, 200))) for _ in range(60)]
    assert sum(flags) <= 3
    cascade = Brightness(reddish(rng, 500))
    assert audited(cascade, reddish(rng, 200, green=(100, 200))) == ["level", "confidence"]
    swapped = reddish(rng, 200)[..., ::-1]
    assert audited(cascade, swapped) == ["red less blue"]
    assert audited(cascade, swapped, bgr=True) == []
