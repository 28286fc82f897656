import numpy as np
import pytest

from offramp.cascade.plan import Choice, Plan
from offramp.config.promise import Promise
from offramp.errors import Unsupported
from offramp.proof import recommend
from offramp.proof.paired_bound import loss_bound
from offramp.proof.shipping import by_own_answers
from support.generated import evidence_of

IMAGES, BUDGET = 2000, 0.01
RIGHT = np.zeros(IMAGES, int)
REFERENCE, *PLANS = (Choice("onnxruntime", "fp32", Plan.alone(f"level{index}")) for index in range(21))


def shipped(bundled):
    """Twenty plans passed, with scores that are always right. `bundled` gives each bundle's real answers."""
    sequence = [recommend.Tested(choice, 0.5, 0, 0.001) for choice in PLANS]
    planned = recommend.Recommendation("proven", sequence[-1], REFERENCE, 1, sequence, IMAGES)
    return by_own_answers(
        planned,
        Promise(max_accuracy_drop=BUDGET),
        evidence_of(RIGHT != 0),
        lambda _: RIGHT,
        lambda c: RIGHT if c == REFERENCE else bundled(c),
    )


def with_errors(count):
    return 1 * (np.arange(IMAGES) < count)


def test_a_bundle_that_repeats_its_scores_is_the_only_one_that_is_run():
    run = []
    assert shipped(lambda choice: run.append(choice) or RIGHT).fallback_reason is None
    assert run == [PLANS[-1]]


def test_the_bound_is_that_of_the_bundles_own_answers():
    result = shipped(lambda _: with_errors(6))
    assert (result.chosen.choice, result.fallback_reason) == (PLANS[-1], None)
    assert result.chosen.bound == pytest.approx(loss_bound(6, 0, IMAGES, 0.9))


def test_a_bundle_over_the_budget_gives_way_to_an_earlier_plan():
    result = shipped(lambda choice: with_errors(60 * (choice in PLANS[-2:])))
    assert (result.status, result.chosen.choice) == ("proven", PLANS[-3])
    assert "its own answers gave a bound of 3." in result.fallback_reason


def test_bundles_that_cannot_run_give_way_to_the_reference():
    def crash(_):
        raise Unsupported("it crashed")

    result = shipped(crash)
    assert (result.status, result.chosen.choice, result.chosen.bound) == ("reference", REFERENCE, 0)
    assert "it crashed" in result.fallback_reason


def test_falling_back_gives_bad_bundles_no_more_chances():
    rng = np.random.default_rng(0)
    results = [shipped(lambda _: 1 * (rng.random(IMAGES) < 1.01 * BUDGET)) for _ in range(1000)]
    assert 0.02 < np.mean([result.chosen.choice != REFERENCE for result in results]) <= 0.1
