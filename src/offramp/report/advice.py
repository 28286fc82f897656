"""What the verdict suggests doing next."""

from collections.abc import Sequence

from offramp.config.search import Objective
from offramp.report.study import Study

WORTHWHILE_GAIN = 1.2


def advice_on(study: Study, objective: Objective, studies: Sequence[Study]) -> list[str]:
    lines = [_small_gain(study, objective), _labels(study), _threads(study, studies)]
    return list(filter(None, lines))


def _small_gain(study: Study, objective: Objective) -> str:
    chosen, reference = study.chosen, study.reference
    gain = max(chosen.gain_over(reference), reference.figures["energy_j"] / chosen.figures["energy_j"])
    if gain >= WORTHWHILE_GAIN or study.emulator:
        return ""
    remedy = f"What would help most: {_best_remedy(study)}."
    if study.ships_the_reference:
        return remedy
    has_limits = objective.frame_rate or any(study.recommendation["promise"]["limits"].values())
    unless = ", unless it misses your limits" if has_limits else ""
    return (
        f"The gain is {gain:.2f}×, which is under {WORTHWHILE_GAIN}×. Keep the plain model, "
        f"{reference.model} in FP32{unless}. {remedy}"
    )


def _best_remedy(study: Study) -> str:
    record = study.recommendation
    if study.to_label and study.to_label.speed_then >= WORTHWHILE_GAIN:
        return "labels for the images that are listed"
    if record["images_needed"]:
        return "more held-out images. They need no labels at first, if you name them as unlabelled"
    table = study.pair(study.reference.choice).table
    seconds = table.costs[study.reference.model].alone_s
    if not any(cost.alone_s < seconds / 2 for cost in table.costs.values()):
        return "a level that takes under half the model's time, such as a scout or a smaller model"
    key = "max_changed_answers" if record["promise"]["max_changed_answers"] else "max_accuracy_drop"
    return f"better scouts, from more training images or effort: full; or a larger {key}"


def _labels(study: Study) -> str:
    if not (study.to_label and study.labelling):
        return ""
    return f"{study.to_label.outlook} Label them in {study.labelling.page}, and name its file as answers."


def _threads(study: Study, studies: Sequence[Study]) -> str:
    """The design images choose. The fastest bundle that passed might be the one whose proof was luckiest."""
    own = {
        other.device: other.recommendation
        for other in studies
        if (other.dataset, other.recommendation["board"]) == (study.dataset, study.recommendation["board"])
    }
    if len(own) < 2:
        return ""
    best = min(own, key=lambda name: (own[name]["status"].startswith("limits"), own[name]["expected_cost"]))
    which = "this one" if best == study.device else f"{best} instead"
    return f"Ship {which}: of the {len(own)} thread counts, it has the lowest expected cost."
