import numpy as np
import pytest
from scipy.stats import multinomial

from offramp.cascade.plan import Plan
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.proof.design import design_proof, most_accurate
from offramp.proof.evidence import Validation
from offramp.proof.paired_bound import images_to_prove, loss_bound
from offramp.proof.recommend import recommend
from support.generated import recommendation, scores_of, separate_models

TABLE = separate_models({"scout": 0.001, "net": 0.01})
POOL = scores_of({"scout": 4.5, "net": 6.5}, 100_000, seed=0, classes=4)


def recommended(scores, frame_rate=None, tables=None, groups=None, **promise):
    tables = tables or {("onnxruntime", "fp32"): (TABLE, scores)}
    validation = Validation(scores, max(len(scores) // 5, 1), groups)
    return recommendation(tables, validation, frame_rate=frame_rate, **promise)


def draws(pool, images):
    """Each draw of design images serves ten draws of proof images."""
    how = ["fp32"], Objective(cost="latency"), Promise(max_accuracy_drop=0.005)
    for seed in range(200):
        sizes = {(0, seed // 10): images // 5, (1, seed): images - images // 5}
        rows = [np.random.default_rng(key).integers(len(pool), size=size) for key, size in sizes.items()]
        scores = pool.take(np.concatenate(rows))
        drawn = {("onnxruntime", "fp32"): (TABLE, scores)}, Validation(scores, images // 5)
        if seed % 10 == 0:
            design = design_proof(*drawn, "net", *how)
        yield recommend(design, *drawn).chosen.choice.plan


def test_the_promise_is_broken_no_more_often_than_its_confidence_allows():
    """The draws come from the pool, so a plan's loss on the whole pool is its true loss."""
    plans = list(draws(POOL, 5000))
    losses = np.array([route(plan, POOL).wrong.mean() for plan in plans]) - POOL.wrong("net").mean()
    assert (losses > 0.005).sum() <= 27
    assert sum(len(plan.steps) > 1 for plan in plans) >= 180
    assert np.median(losses) > 0.001, "the budget should be used, or the bound has not been tried"


def test_an_unlucky_draw_of_validation_images_costs_little_speed():
    pool = scores_of({"tiny": 3.5, "scout": 5, "net": 6.5}, 100_000, seed=0, classes=4)
    table, seconds = separate_models({"tiny": 0.0003, "scout": 0.001, "net": 0.01}), []
    for seed in range(20):
        scores = pool.take(np.random.default_rng(seed).integers(len(pool), size=5000))
        tables = {("onnxruntime", "fp32"): (table, scores)}
        plan = recommended(scores, tables=tables, max_accuracy_drop=0.005).chosen.choice.plan
        seconds.append(table.along(plan.levels).latency_s[route(plan, pool).exits].mean())
    assert np.quantile(seconds, 0.9) < 1.25 * np.median(seconds)


def test_a_cascade_that_loses_nothing_is_recommended():
    """The scout repeats the model on 60% of images. On the rest it is unsure, and guesses."""
    rng = np.random.default_rng(1)
    knows = rng.random((len(POOL), 1)) < 0.6
    scout = np.where(knows, 5 * np.eye(4)[POOL.logits["net"].argmax(axis=1)], 0) + rng.normal(
        0, 0.1, (len(POOL), 4)
    )
    pool = Scores(POOL.labels, {"scout": np.float32(scout), "net": POOL.logits["net"]})
    assert sum(plan.levels == ("scout", "net") for plan in draws(pool, 5000)) >= 180


@pytest.mark.parametrize(
    ("images", "lost", "gained"), [(200, 0.02, 0), (200, 0.06, 0.04), (1500, 0.005, 0), (1500, 0.02, 0.015)]
)
def test_the_bounds_exact_coverage_is_at_least_its_confidence(images, lost, gained):
    counts = [(b, c, images - b - c) for b in range(60) for c in range(60)]
    covered = [count for count in counts if loss_bound(*count[:2], images, 0.9) >= lost - gained]
    assert 0.9 <= multinomial.pmf(covered, images, [lost, gained, 1 - lost - gained]).sum() <= 0.99


def test_the_images_needed_match_the_normal_approximation():
    assert images_to_prove(0.02, 0.02, 0.002, 0.9) == pytest.approx(1.2816**2 * 0.04 / 0.002**2, rel=0.05)
    assert images_to_prove(0.02, 0.01, 0.005, 0.9) is None


@pytest.mark.parametrize("images", [4, 100])
def test_too_few_images_give_the_reference_and_the_best_unproven_plan(images):
    result = recommended(POOL.take(np.arange(images)), max_accuracy_drop=0.005)
    assert (result.status, result.chosen.choice.plan) == ("reference", Plan.alone("net"))
    assert result.unproven.bound > 0.005
    assert result.unproven.cost < result.chosen.cost
    assert result.images_needed > images


def test_a_hopeful_plan_that_fails_does_not_cost_the_safe_ones():
    """Mixing looks like a gain on the designing images, and is a loss on all others."""
    scores = scores_of({"scout": 4, "net": 4}, 5000, seed=0, classes=4)
    proof = np.arange(1000, 5000)
    scores.labels[proof] = scores.logits["net"][proof].argmax(axis=1)
    assert recommended(scores, max_accuracy_drop=0.005).chosen.choice.plan.levels == ("scout", "net")


def test_proof_images_choose_neither_the_reference_nor_the_order_of_plans():
    scores = POOL.take(np.arange(5000))
    altered = Scores(scores.labels.copy(), scores.logits)
    altered.labels[1000:] = scores.logits["scout"][1000:].argmax(axis=1)
    assert altered.wrong("scout").mean() < altered.wrong("net").mean()
    assert most_accurate(altered, ["scout", "net"], 1000) == "net"
    before, after = ([entry.choice for entry in recommended(s).sequence] for s in (scores, altered))
    assert 1 < len(before) < len(after)
    assert after[: len(before)] == before


def test_copies_of_a_frame_prove_no_more_than_the_frame():
    frames = np.repeat(np.arange(100), 50)
    assert recommended(POOL.take(np.arange(5000))).status == "proven"
    assert recommended(POOL.take(frames)).status == "proven"
    assert recommended(POOL.take(frames), groups=frames).status == "reference"


def test_plain_int8_is_a_candidate():
    scores = Scores(POOL.labels[:2000], {"net": POOL.logits["net"][:2000]})
    tables = {
        ("onnxruntime", p): (separate_models({"net": s}), scores) for p, s in {"fp32": 1, "int8": 0.4}.items()
    }
    choice = recommended(scores, tables=tables).chosen.choice
    assert (choice.precision, choice.plan) == ("int8", Plan.alone("net"))


@pytest.mark.parametrize(
    ("settings", "status", "levels"),
    [
        ({"limits": {"latency_ms": 9}}, "proven", ("scout", "net")),
        ({"limits": {"latency_ms": 1.3}}, "limits conflict", ("scout", "net")),
        ({"limits": {"energy_mj": 2.6}}, "limits conflict", ("scout", "net")),
        ({"frame_rate": 1000 / 1.3}, "limits conflict", ("scout", "net")),
        ({"limits": {"latency_ms": 1}}, "limits conflict", ("scout",)),
        ({"limits": {"memory_mb": 15}}, "reference", ("net",)),
        ({"limits": {"latency_ms": 0.5}}, "limits unreachable", ("scout", "net")),
    ],
)
def test_limits_bind_and_a_conflict_is_named(settings, status, levels):
    result = recommended(POOL.take(np.arange(5000)), max_accuracy_drop=0.005, **settings)
    assert (result.status, result.chosen.choice.plan.levels) == (status, levels)
    if status == "limits conflict":
        assert result.chosen.cost <= 0.0013 * (2 if "frame_rate" in settings else 1)


def test_a_p95_limit_lets_at_most_one_image_in_twenty_go_deep():
    plan = recommended(
        POOL.take(np.arange(20_000)), limits={"p95_ms": 2}, max_accuracy_drop=0.001
    ).chosen.choice.plan
    assert route(plan, POOL).exits.mean() == pytest.approx(0.05, abs=0.01)
