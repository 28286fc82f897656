"""Bundles of the test net's cascade, and of any graph alone."""

from dataclasses import asdict

import numpy as np
import onnx

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.levels import Level, LevelSet
from offramp.cascade.plan import Plan, Step
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores, read_scores
from offramp.graphs.inference import Runner
from offramp.stored import write_json

THRESHOLDS = {
    "max_probability": (0.95, 0.85),
    "margin": (0.9, 0.75),
    "entropy": (0.9, 0.75),
    "one_class": (0.99, 0.95),
}


def bundled(net, folder, precision="fp32", rule="max_probability", runtime="onnxruntime", form=()):
    """Also return what the host's scores say that it will answer."""
    first, second = THRESHOLDS[rule]
    plan = Plan(
        (Step("net/exit1", first, 1.2), Step("net/exit2", second, 0.7, 0.4), Step("net", None, 0.8, 0.3)),
        rule,
    )
    library = Library(net.levels.values(), precision, runtime, net.data)
    write_bundle(folder, plan, library, Target(runtime, forms={"net": form}))
    scores = read_scores([net.scores[precision]], "test")
    if form:
        logits = Runner(library.trunk("net", form))(net.prepared.test.images)
        scores = Scores(scores.labels, dict(zip(plan.levels, logits, strict=True)))
    outcome = route(plan, scores)
    assert np.bincount(outcome.exits).min() >= 10
    return plan, outcome


def answers(folder, images, **how):
    """Return a bundle's probabilities and levels."""
    return map(np.array, zip(*map(Cascade(folder, **how), images), strict=True))


def bundle_alone(model, folder, runtime, precision="fp32"):
    onnx.save(model, folder / "trunk.onnx")
    record = LevelSet(
        "net", precision, [], [Level("net", "net", "whole", "net", 0, 1)], {"net": "trunk.onnx"}
    )
    write_json(folder / "levels.json", asdict(record))
    write_bundle(folder, Plan.alone("net"), Library([folder], precision, runtime), Target(runtime))
    return folder
