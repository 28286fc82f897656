import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import entropy

from offramp.agent.run import confidence
from offramp.cascade.costs import CostTable, LevelCost
from offramp.cascade.levels import Level
from offramp.cascade.plan import Plan, Step
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores
from support.generated import one_trunk, scores_of


def papers_outcome(images, accuracies):
    """Route scores in which each level is sure of just its images, and right on its stated share of them."""
    exits = np.repeat(np.arange(len(images)), images)
    right = np.concatenate(
        [np.arange(n) < round(n * accuracy) for n, accuracy in zip(images, accuracies, strict=True)]
    )
    logits = {
        str(level): np.float32(np.eye(2)[1 - right] * 9 * (exits == level)[:, None])
        for level in range(len(images))
    }
    *early, last = logits
    return route(
        Plan((*(Step(name, 0.9) for name in early), Step(last))),
        Scores(np.zeros(len(exits), np.int64), logits),
    )


def test_net_a_of_the_c2f_paper():
    outcome = papers_outcome([263, 4911, 4826], [1, 0.987, 0.802])
    # At one watt, EDP is the square of the time.
    table = one_trunk(dict(zip("012", np.sqrt([0.175, 0.5, 1]), strict=True)))
    assert np.bincount(outcome.exits).tolist() == [263, 4911, 4826]
    assert outcome.top1 == pytest.approx(0.898, abs=0.0005)
    assert table.per_exit("012", "edp")[outcome.exits].mean() == pytest.approx(0.733, abs=0.0005)


def test_net_b_of_the_c2f_paper():
    assert papers_outcome([0, 1339, 5517, 3144], [1, 0.997, 0.9717, 0.7973]).top1 == pytest.approx(
        0.920, abs=0.0005
    )


def test_a_plan_pays_for_heads_that_do_not_fire_but_not_for_those_left_out():
    levels = {name: Level(name, "net", "exit", "net", depth, 1) for depth, name in enumerate("abc")}
    levels["scout"] = Level("scout", "net", "scout", "scout", 0, 1)
    costs = {
        "scout": LevelCost(1, 0, 3),
        "a": LevelCost(4, 0.5, 2),
        "b": LevelCost(7, 0.25, 2),
        "c": LevelCost(10, 0, 2),
    }
    table = CostTable(levels, costs, idle_w=1)
    assert table.per_exit(["scout", "a", "b", "c"], "latency").tolist() == [1, 5, 8.5, 11.75]
    assert table.per_exit(["scout", "b", "c"], "energy").tolist() == [3, 17, 23.5]
    assert table.per_exit(["scout", "c"], "edp").tolist() == [3, 23 * 11]
    assert table.per_exit(["scout", "c"], "edp", frame_rate=5).tolist() == [2, 12]
    for staged, expected in {False: [1.5, 5.5, 11.5], True: [1.5, 6, 12]}.items():
        gated = CostTable(levels, costs, gate_s=0.5, staged=staged)
        assert gated.per_exit(["scout", "a", "c"], "latency").tolist() == expected


@given(st.lists(st.floats(0.001, 1), min_size=2, max_size=12))
def test_confidence_rules_match_their_definitions(weights):
    p = np.array(weights) / sum(weights)
    first, second = sorted(p, reverse=True)[:2]
    found = [confidence(p, rule) for rule in ("max_probability", "margin", "entropy")]
    assert found == pytest.approx([first, first - second, 1 - entropy(p, base=len(p))], abs=1e-6)


@pytest.mark.parametrize(
    ("scores", "level"), [([0.9, 0.1, 0.6], 0), ([0.9, 0.8, 0.1], 1), ([0.6, 0.1, 0.1], 1)]
)
def test_cdl_answers_only_if_exactly_one_class_reaches_the_threshold(scores, level):
    logits = {"head": np.float32([logit(scores)]), "net": np.float32([[0, 0, 0]])}
    outcome = route(Plan((Step("head", 0.7), Step("net")), "one_class"), Scores(np.zeros(1, int), logits))
    assert outcome.exits.tolist() == [level]
    assert outcome.probabilities[0] == pytest.approx([1 / 3] * 3 if level else scores)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 2))
def test_routing_matches_one_image_at_a_time(first, second, carry):
    scores = scores_of({"a": 2, "b": 3, "c": 5}, 30, seed=0)
    plan = Plan((Step("a", first, 1.5), Step("b", second, 0.7, carry), Step("c", None, 1, carry)))
    outcome = route(plan, scores)
    for image in range(30):
        logits = 0
        for index, step in enumerate(plan.steps):
            logits = step.weight * scores.logits[step.level][image].astype(float) + step.carry * logits
            if step.threshold is None or 1 / np.exp(logits - logits.max()).sum() >= step.threshold:
                assert (outcome.exits[image], outcome.probabilities[image].argmax()) == (
                    index,
                    logits.argmax(),
                )
                break
