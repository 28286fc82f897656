"""Scores and costs with known properties."""

import numpy as np

from offramp.cascade.costs import CostTable, LevelCost
from offramp.cascade.levels import Level
from offramp.cascade.scores import Scores
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.proof.design import design_proof
from offramp.proof.evidence import Evidence, Validation
from offramp.proof.recommend import recommend


def scores_of(strengths, images, seed, classes=10):
    """Each level sees the label more clearly than the one before, and all find the same images hard."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=images)
    signal = np.eye(classes)[labels] * rng.gamma(3, 1 / 3, (images, 1))
    shared = rng.normal(size=(images, classes))
    logits = {
        name: strength * signal + 0.8 * shared + 0.6 * rng.normal(size=shared.shape)
        for name, strength in strengths.items()
    }
    return Scores(labels, {name: np.float32(values) for name, values in logits.items()})


def separate_models(seconds, power_w=2.0):
    levels = {name: Level(name, name, "whole", name, 0, 1) for name in seconds}
    return CostTable(levels, {name: LevelCost(value, 0, power_w, 10) for name, value in seconds.items()})


def one_trunk(seconds, detour_s=0.0):
    *exits, whole = seconds
    levels = {
        name: Level(name, whole, "exit" if name in exits else "whole", whole, depth, 1)
        for depth, name in enumerate(seconds)
    }
    return CostTable(levels, {name: LevelCost(value, detour_s, 1.0) for name, value in seconds.items()})


def evidence_of(reference_wrong, groups=None, largest_group=1):
    """Every label is 0, so a plan's errors serve as its answers."""
    scores = Scores(np.zeros(len(reference_wrong), int), {"net": np.eye(2)[1 * reference_wrong]})
    return Evidence(Validation(scores, 0, groups, largest_group), "net", 0.9)


def recommendation(tables, validation, reference="net", frame_rate=None, **promise):
    how = ["fp32", "int8"], Objective(cost="latency", frame_rate=frame_rate), Promise(**promise)
    return recommend(design_proof(tables, validation, reference, *how), tables, validation)
