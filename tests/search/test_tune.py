from itertools import combinations

import numpy as np
import pytest
from botorch.exceptions import ModelFittingError
from scipy.special import expit, softmax

from offramp.agent.run import confidence
from offramp.cascade.plan import NEVER, Plan, Step
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores
from offramp.config.search import Objective
from offramp.search import bayes
from offramp.search.mixing import fit_weights, to_fit_on
from offramp.search.problem import Problem
from offramp.search.tune import tune
from support.generated import one_trunk, scores_of, separate_models

LAMBDAS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
THREE = {"a": 3, "b": 4.5, "net": 6}, {"a": 0.15, "b": 0.45, "net": 1}, 4000
FOUR = {"a": 2.5, "b": 3.5, "c": 4.5, "net": 5.5}, {"a": 0.1, "b": 0.3, "c": 0.55, "net": 1}, 150


def least_total(sure, values, left):
    """Let the first step answer the surest 0, 1, 2... of the images `left`, and the others do their best."""
    if len(values) == 1:
        return values[0][left].sum()
    order = np.flatnonzero(left)[np.argsort(-sure[0][left])]
    if len(values) == 2:
        return values[1][left].sum() + (values[0] - values[1])[order].cumsum().min(initial=0)
    left, totals = left.copy(), [values[0][left].sum()]
    for count, image in enumerate(order):
        totals.append(values[0][order[:count]].sum() + least_total(sure[1:], values[1:], left))
        left[image] = False
    return min(totals)


def brute_force(problem, lam):
    """Try every chain at every distinct choice of thresholds."""
    scores, table, objective = problem.scores, problem.table, problem.objective
    base_error, base_cost = max(scores.wrong("net").sum(), 1), table.per_exit(["net"], objective.cost)[0]
    best = np.inf
    for size in range(1, len(table.costs) + 1):
        for levels in combinations(table.costs, size):
            logits, sure, values = 0, [], []
            for step, cost in zip(
                problem.chain(levels).steps, table.per_exit(levels, objective.cost), strict=True
            ):
                logits = np.float32(step.weight) * scores.logits[step.level] + np.float32(step.carry) * logits
                sure.append(confidence(softmax(logits, axis=1), objective.confidence))
                values.append(
                    lam * (logits.argmax(axis=1) != scores.labels) / base_error
                    + (1 - lam) * cost / base_cost / len(scores)
                )
            best = min(best, least_total(sure, values, np.ones(len(scores), bool)))
    return best


def problem_of(case, seed, **objective):
    strengths, seconds, images = case
    return Problem(
        scores_of(strengths, images, seed), one_trunk(seconds, detour_s=0.03), Objective(**objective)
    )


@pytest.mark.parametrize("lam", LAMBDAS)
@pytest.mark.parametrize(
    ("case", "objective"),
    [
        (THREE, {"cost": "edp", "confidence": "max_probability"}),
        (THREE, {"cost": "latency", "confidence": "margin", "mixing": False}),
        (FOUR, {"cost": "energy", "confidence": "entropy"}),
    ],
)
def test_the_search_matches_brute_force(case, objective, lam):
    problem = problem_of(case, seed=round(10 * lam), **objective)
    tuned, best = tune(problem, lam, 45, seed=0), brute_force(problem, lam)
    assert tuned.value == pytest.approx(best, rel=0.001, abs=1e-6)
    assert tuned.best.error == pytest.approx(route(tuned.best.plan, problem.scores).wrong.mean())
    assert len(set(tuned.shared.plan.thresholds)) <= 1
    assert tuned.shared_value >= tuned.value - 1e-9
    # One error in so few images as FOUR has is itself several percent of the objective.
    if case is THREE and len(tuned.best.plan.steps) > 1:
        assert len(tuned.trace) == 45
        assert min(tuned.trace) <= 1.02 * best


@pytest.mark.parametrize("lam", [0.2, 0.8])
@pytest.mark.parametrize("objective", [{"confidence": "one_class"}, {"thresholds": "one", "mixing": False}])
def test_one_threshold_matches_trying_them_all(objective, lam):
    problem = problem_of((*THREE[:2], 60), seed=1, cost="latency", **objective)
    scores, rule, values = problem.scores, problem.objective.confidence, []
    every = np.concatenate(
        [f(z).ravel() for z in scores.logits.values() for f in (expit, lambda z: softmax(z, 1))]
    )
    for levels in (chain for size in (1, 2, 3) for chain in combinations(THREE[0], size)):
        for bar in np.unique([0, *every[every > 0.2]]) + 1e-6 if len(levels) > 1 else [0]:
            outcome = route(
                Plan((*(Step(name, bar) for name in levels[:-1]), Step(levels[-1])), rule), scores
            )
            cost = problem.table.per_exit(levels, "latency")[outcome.exits].mean()
            values.append(problem.trade_off(lam)(outcome.wrong.mean(), cost))
    tuned = tune(problem, lam, 6, seed=0)
    assert len(set(tuned.best.plan.thresholds)) <= 1
    assert tuned.value == pytest.approx(min(values))


def test_a_head_that_cannot_pay_is_left_out():
    problem = problem_of(({"a": 0, "b": 4.5, "net": 6}, THREE[1], 400), seed=0)
    assert tune(problem, 0.7, 10, seed=0).best.plan.levels == ("b", "net")


@pytest.mark.parametrize("lam", [0, 1])
def test_ties_go_to_the_cheaper_plan_even_with_no_errors_at_all(lam):
    scores = scores_of({"net": 500}, 100, seed=0)
    same = Scores(scores.labels, dict.fromkeys(["dear", "net", "cheap"], scores.logits["net"]))
    problem = Problem(same, separate_models({"dear": 3, "net": 2, "cheap": 1}), Objective())
    assert tune(problem, lam, 10, seed=0).best.plan == Plan.alone("cheap")


def test_a_failed_gp_fit_keeps_the_best_so_far(monkeypatch):
    def fail(*_, **__):
        raise ModelFittingError

    monkeypatch.setattr(bayes, "fit_gpytorch_mll_scipy", fail)
    problem = problem_of(THREE, seed=0)
    tuned = tune(problem, 0.7, 45, seed=0)
    assert len(tuned.trace) == bayes.RANDOM_STARTS
    assert tuned.value == pytest.approx(brute_force(problem, 0.7), rel=0.001)


def test_the_same_seed_gives_the_same_search():
    first, again = (tune(problem_of(THREE, seed=0), 0.7, 15, seed=4) for _ in range(2))
    assert first == again


def test_mixing_recovers_the_weights_that_made_the_labels():
    rng = np.random.default_rng(0)
    own, earlier = np.float32(rng.normal(size=(2, 20_000, 5)))
    labels = (2 * own + 0.5 * earlier + rng.gumbel(size=own.shape)).argmax(axis=1)
    assert fit_weights([own, earlier], labels) == pytest.approx([2, 0.5], abs=0.05)


def test_mixing_makes_unsure_levels_no_surer_of_foreign_images():
    scores, table = scores_of({"scout": 4, "net": 6}, 2000, seed=0), separate_models({"scout": 1, "net": 3})
    unsure = Scores(scores.labels, {name: logits / 4 for name, logits in scores.logits.items()})
    problem = Problem(unsure, table, Objective())
    plan = problem.point(problem.chain(("scout", "net")), [NEVER]).plan
    foreign = scores_of({"scout": 0, "net": 0}, 2000, seed=1)
    mixed, alone = (route(one, foreign).probabilities.max(axis=1).mean() for one in (plan, Plan.alone("net")))
    assert plan.steps[1].carry > 0
    assert mixed < 1.05 * alone


def test_a_sketch_of_many_classes_gives_nearly_the_same_weights_and_confidences():
    scores = scores_of({"scout": 5, "net": 8}, 500, seed=0, classes=400)
    whole = Problem(scores, separate_models({"scout": 1, "net": 3}), Objective())
    exact, sketched = (problem.chain(("scout", "net")) for problem in (whole, whole.sketched(500)))
    np.testing.assert_array_equal(sketched.errors, exact.errors)
    sure = exact.confidences > 0.35
    assert 0.2 < sure.mean() < 0.8
    assert np.abs(sketched.confidences - exact.confidences)[sure].mean() < 0.02
    assert np.mean((sketched.confidences > 0.5) == (exact.confidences > 0.5)) > 0.98
    sketch = to_fit_on(scores)
    weights = fit_weights(list(sketch.scores.logits.values()), sketch.scores.labels, sketch.log_counts)
    assert weights == pytest.approx(fit_weights(list(scores.logits.values()), scores.labels), abs=0.05)
