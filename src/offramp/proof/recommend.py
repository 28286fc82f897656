"""The cheapest plan that is proven to keep the accuracy promise.

A part of the validation images designs a sequence of plans. The rest test them in that order, and the test
stops at the first failure. So the chance of passing a bad plan is that of a single test.
"""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import route
from offramp.cascade.scores import Scores, read_scores
from offramp.cascade.tables import open_pairs
from offramp.config.promise import Limits, Promise
from offramp.config.search import Objective
from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.proof.paired_bound import images_to_prove, loss_bound
from offramp.search.frontier import Candidate, Tables, candidates, label_beliefs
from offramp.stored import read_json, write_json

DESIGN_SHARE, MOST_DESIGN_IMAGES = 0.25, 5000
Status = Literal["proven", "reference", "limits conflict", "limits unreachable"]


@dataclass(frozen=True)
class Tested:
    choice: Choice
    cost: float
    loss: float
    """On the images that test it."""
    bound: float


@dataclass(frozen=True)
class Recommendation:
    status: Status
    chosen: Tested
    reference: Choice
    sequence: list[Tested]
    proof_images: int
    unproven: Tested | None = None
    images_needed: int | None = None
    """About how many validation images would prove `unproven`."""


def recommend(
    tables: Tables,
    float_scores: Scores,
    reference: str,
    precisions: list[str],
    objective: Objective,
    promise: Promise,
    seed: int,
    groups: NDArray[np.intp] | None = None,
) -> Recommendation:
    """`float_scores` are the FP32 scores of every level, and `tables` hold those of each pair."""
    budget, confidence, count = promise.max_accuracy_drop, promise.bound_confidence, len(float_scores)
    design, proof, worth = _design_and_proof(np.arange(count) if groups is None else groups, seed)
    answers = float_scores.logits[reference].argmax(axis=1)
    reference_wrong = float_scores.wrong(reference)[proof]
    proof_scores = {key: scores.take(proof) for key, (_, scores) in tables.items()}
    as_it_is = _reference_choice(tables, reference, objective)

    def risk(candidate: Candidate) -> float:
        """Return its expected loss over the budget, against the scatter of that loss."""
        differing = candidate.lost + candidate.gained + 1 / len(design)
        return (candidate.lost - candidate.gained - budget) / math.sqrt(differing)

    def tested(candidate: Candidate) -> Tested:
        choice = candidate.choice
        if choice.precision == "fp32" and choice.plan == Plan.alone(reference):
            return Tested(choice, candidate.cost, 0, 0)
        wrong = route(choice.plan, proof_scores[choice.runtime, choice.precision]).wrong
        lost, gained = float((wrong & ~reference_wrong).mean()), float((~wrong & reference_wrong).mean())
        bound = loss_bound(lost * worth, gained * worth, worth, confidence)
        return Tested(choice, candidate.cost, lost - gained, bound)

    limits = promise.limits
    if objective.frame_rate:
        limits = limits.model_copy(
            update={"latency_ms": min(limits.latency_ms or math.inf, 1e3 / objective.frame_rate)}
        )
    allowed = {
        key: (table, scores.take(design)) for key, (table, scores) in tables.items() if key[1] in precisions
    }
    found = candidates(allowed, label_beliefs(float_scores.take(design)), answers[design], objective, limits)
    reference_fits = _fits(tables, as_it_is.choice, limits)
    if not found and not reference_fits and limits != Limits():
        free = objective.model_copy(update={"frame_rate": None})
        result = recommend(
            tables,
            float_scores,
            reference,
            precisions,
            free,
            promise.model_copy(update={"limits": Limits()}),
            seed,
            groups,
        )
        return replace(result, status="limits unreachable")

    path: list[Candidate] = []
    for candidate in sorted(found, key=lambda candidate: (risk(candidate), candidate.cost)):
        if candidate.cost < (path[-1].cost if path else as_it_is.cost if reference_fits else math.inf):
            path.append(candidate)
    sequence = []
    for candidate in path:
        sequence.append(tested(candidate))
        if sequence[-1].bound > budget:
            break
    passed = [entry for entry in sequence if entry.bound <= budget]
    result = Recommendation(
        "proven", passed[-1] if passed else as_it_is, as_it_is.choice, sequence, len(proof)
    )
    if passed:
        return result
    if not reference_fits:
        most_accurate = min(found, key=lambda candidate: candidate.lost - candidate.gained)
        return replace(result, status="limits conflict", chosen=tested(most_accurate))
    if not path:
        return replace(result, status="reference")
    # Each threshold that is fitted to the designing images lets through about one fault more in new ones.
    unseen = {plan: len(plan.choice.plan.thresholds) / (2 * len(design)) for plan in path}
    hopeful = [path[0], *(plan for plan in path if plan.lost + unseen[plan] - plan.gained <= budget / 2)][-1]
    unproven = tested(hopeful)
    # On so few images, a loss that is seen near or over the budget is mostly chance.
    lost = max(hopeful.lost, hopeful.gained + min(unproven.loss, 0.75 * budget))
    needed = images_to_prove(lost, hopeful.gained, budget, confidence)
    # If the design expected these images to be enough, they have shown otherwise.
    needed = needed and max(math.ceil(needed / (1 - DESIGN_SHARE) * len(proof) / worth), 2 * count)
    return replace(result, status="reference", unproven=unproven, images_needed=needed)


def _design_and_proof(
    groups: NDArray[np.intp], seed: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], float]:
    """Split whole groups. Also return how many independent images the proof is worth.

    Frames of one video may all go right or wrong together, so equal groups count as one image each.
    """
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    wanted = min(DESIGN_SHARE * len(groups), MOST_DESIGN_IMAGES)
    enough = int(np.searchsorted(sizes[order].cumsum(), wanted)) + 1
    designing, proving = np.split(order, [min(enough, len(order) - 1)])
    design, proof = (np.flatnonzero(np.isin(numbers, part)) for part in (designing, proving))
    return design, proof, len(proof) ** 2 / float(np.square(sizes[proving]).sum())


def _reference_choice(tables: Tables, reference: str, objective: Objective) -> Tested:
    """Return the reference in FP32, on the runtime where it is cheapest."""
    options = [
        Tested(
            Choice(*key, Plan.alone(reference)),
            table.per_exit([reference], objective.cost, objective.frame_rate)[0],
            0,
            0,
        )
        for key, (table, _) in tables.items()
        if key[1] == "fp32" and reference in table.costs
    ]
    if not options:
        raise OfframpError(
            f"no runtime can run the reference, {reference}, in FP32 on this device. The reasons are in its "
            "costs.json. Add a runtime, or name another reference."
        )
    return min(options, key=lambda option: option.cost)


def _fits(tables: Tables, static: Choice, limits: Limits) -> bool:
    table, levels = tables[static.runtime, static.precision][0], static.plan.levels
    latency_ms, energy_mj = 1e3 * table.along(levels).latency_s[0], 1e3 * table.along(levels).energy_j[0]
    figures = {
        "latency_ms": latency_ms,
        "p95_ms": latency_ms,
        "energy_mj": energy_mj,
        "memory_mb": table.memory_mb(levels),
    }
    return all(figures[key] <= highest for key, highest in limits if highest)


def recommend_plan(
    out: Path,
    data: Path,
    costs: list[Path],
    scores: list[Path],
    reference: str | None,
    precisions: list[str],
    objective: Objective,
    promise: Promise,
    seed: int,
) -> None:
    about = {folder: read_json(folder / "about.json") for folder in scores}
    in_float = {record["model"]: folder for folder, record in about.items() if record["precision"] == "fp32"}
    float_scores = read_scores(in_float.values(), "val")
    reference = reference or min(in_float, key=lambda model: float_scores.wrong(model).sum())
    tables = {key: (pair.table, pair.scores("val")) for key, pair in open_pairs(costs, scores).items()}
    groups = open_prepared(data).val_groups
    result = recommend(tables, float_scores, reference, precisions, objective, promise, seed, groups)
    extra = {"promise": promise.model_dump(), "validation_images": len(float_scores)}
    write_json(out / "recommendation.json", asdict(result) | extra)
