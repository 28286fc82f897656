from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offramp.cascade.plan import Plan
from offramp.cascade.routing import route
from offramp.cascade.scores import UNLABELLED, Scores
from offramp.proof.evidence import Evidence, Validation
from support.generated import recommendation, scores_of, separate_models

TABLE = separate_models({"scout": 0.001, "net": 0.01})
POOL = scores_of({"scout": 3.3, "net": 4}, 50_000, seed=0, classes=4)
DESIGN = 400


def recommended(scores, labelled=DESIGN, answered=(), **promise):
    """Only the first images come with labels."""
    known = replace(scores, labels=np.where(np.arange(len(scores)) < labelled, scores.labels, UNLABELLED))
    validation = Validation(
        known, DESIGN, answers={DESIGN + row: scores.labels[DESIGN + row] for row in answered}
    )
    tables = {("onnxruntime", "fp32"): (TABLE, known)}
    return recommendation(tables, validation, **promise)


def draw(seed, images=3000):
    return POOL.take(np.random.default_rng(seed).integers(len(POOL), size=images))


@given(st.integers(0, 2**32), st.integers(2, 400), st.floats(0, 1), st.floats(0, 1), st.sampled_from([1, 7]))
def test_fewer_answers_never_lower_the_bound_and_all_give_the_labelled_one(
    seed, images, change, share, longest
):
    rng = np.random.default_rng(seed)
    labels, reference, other = rng.integers(3, size=(3, images))
    plan = np.where(rng.random(images) < change, other, reference)
    groups = np.repeat(np.arange(images), rng.integers(1, longest + 1, images))[:images]

    def bound(given_labels, answered=()):
        scores, answers = (
            Scores(given_labels, {"net": np.eye(3)[reference]}),
            {i: labels[i] for i in answered},
        )
        return Evidence(Validation(scores, 0, groups, answers=answers), "net", 0.9).finding(plan).bound

    none, differing = np.full(images, UNLABELLED), rng.permutation(np.flatnonzero(plan != reference))
    assert bound(none, differing) == bound(labels)
    bounds = [bound(none, differing[: int(part * len(differing))]) for part in (0, share / 2, share, 1)]
    assert (np.diff(bounds) <= 1e-8).all()


def test_answers_do_not_change_the_order_of_plans():
    before, after = (recommended(draw(0), answered=rows).sequence for rows in ((), range(2600)))
    assert len(before) < len(after)
    assert [entry.choice for entry in before] == [entry.choice for entry in after[: len(before)]]


@pytest.mark.parametrize("seed", range(3))
def test_the_listed_images_buy_nearly_all_that_every_label_would(seed):
    scores, answered = draw(seed), []
    first = result = recommended(scores)
    while result.to_label.rows:
        answered += result.to_label.rows[: result.to_label.labels]
        result = recommended(scores, answered=answered)
    best = recommended(scores, answered=range(2600))
    assert first.chosen.cost > 1.3 * best.chosen.cost, "labels should matter here"
    assert result.chosen.cost <= 1.1 * best.chosen.cost
    assert len(set(answered)) == len(answered) < 400
    assert first.to_label.speed_then == pytest.approx(0.01 / best.chosen.cost, rel=0.35)


def test_with_no_labels_the_share_of_changed_answers_is_promised():
    shares = []
    for seed in range(30):
        result = recommended(draw(seed, 1500), 0, max_changed_answers=0.05, max_accuracy_drop=0.05)
        assert not result.to_label.rows
        shares.append(np.mean(route(result.chosen.choice.plan, POOL).answers != POOL.logits["net"].argmax(1)))
    assert np.sum(np.greater(shares, 0.05)) <= 6
    assert np.median(shares) > 0.03, "the budget should be used, or the bound has not been tried"


def test_both_promises_hold_together():
    loose, tight = (recommended(draw(0), 3000, **more).chosen for more in ({}, {"max_changed_answers": 0.02}))
    assert tight.changed_bound <= 0.02 < loose.changed
    assert tight.bound <= 0.01
    assert tight.choice.plan != Plan.alone("net")


def test_unanswered_images_do_not_spoil_what_the_labelled_ones_prove():
    scores = draw(0, 8000)
    alone, with_more = recommended(scores.take(np.arange(3000)), 3000), recommended(scores, 3000)
    assert with_more.labelled_only
    assert with_more.chosen.cost <= 1.1 * alone.chosen.cost
    assert not recommended(scores, 3000, answered=range(2600, 7600)).labelled_only
