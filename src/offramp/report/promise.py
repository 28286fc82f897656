"""The promise in words: what was proven, on what, and what the test images then showed."""

from itertools import compress

from offramp.config.promise import Promise
from offramp.proof.intervals import loss_interval
from offramp.report.cells import points
from offramp.report.records import Tested
from offramp.report.study import Study


def promise_of(study: Study) -> str:
    return " ".join(filter(None, [_proven(study), unlabelled_basis(study), _on_test(study)]))


def is_kept(study: Study, plan: Tested) -> bool:
    return Promise.model_validate(study.recommendation["promise"]).is_kept(
        plan["bound"], plan["changed_bound"]
    )


def bounds_of(study: Study, plan: Tested) -> str:
    """Such as "a bound of 0.80 points and 4.1% changed"."""
    bounds = compress([points(plan["bound"]), f"{plan['changed_bound']:.1%} changed"], _promised(study))
    return f"a bound of {' and '.join(bounds)}"


def _promised(study: Study) -> tuple[bool, bool]:
    """Whether to speak of lost accuracy, and of changed answers. With no labels, one may imply the other."""
    promise = study.recommendation["promise"]
    most_changed = promise["max_changed_answers"]
    implied = not study.has_labels and (most_changed or 1) <= promise["max_accuracy_drop"]
    return not implied, most_changed is not None


def _proven(study: Study) -> str:
    record, name, (loss, changed) = study.recommendation, study.reference.model, _promised(study)
    promise, chosen = record["promise"], record["chosen"]
    budgets = [
        points(promise["max_accuracy_drop"]),
        f"{100 * (promise['max_changed_answers'] or 0):g}% of answers",
    ]
    if study.ships_the_reference and not chosen["bound"]:
        cause = "is proven to stay within" if record["sequence"] else "was found for a budget of"
        budget = " and ".join(compress(budgets, (loss, changed)))
        return f"This is the reference itself: no cheaper plan {cause} {budget}."
    sure = f"at {100 * promise['bound_confidence']:.4g}% confidence"
    shown = (
        f"The bundle's own answers on {record['proof_images']:,} proof images give {bounds_of(study, chosen)}"
    )
    if record["status"] == "limits conflict" or not is_kept(study, chosen):
        return f"{shown}, {sure}."
    claims = compress([f"loses at most {budgets[0]}", f"changes at most {budgets[1]}"], (loss, changed))
    return f"It {' and '.join(claims)} against {name}, {sure}. {shown}."


def unlabelled_basis(study: Study) -> str:
    record = study.recommendation
    if not (unlabelled := record["unlabelled_proof_images"]) or not _promised(study)[0]:
        return ""
    if record["labelled_only"]:
        return f"The {unlabelled:,} unlabelled proof images will count once more of them have answers."
    return (
        f"{unlabelled:,} proof images came without a label, and {record['answers']:,} of those have an "
        "answer. Any other counts as lost if its answer changes."
    )


def _on_test(study: Study) -> str:
    test, images = study.recommendation["test"]["chosen"], len(study.data.test)
    if study.ships_the_reference and not test["changed"]:
        return ""
    differ = f"On test, {test['changed']:,} of {images:,} answers differ from {study.reference.model}'s"
    if not study.has_labels:
        return f"{differ}."
    low, high = loss_interval(
        test["lost"] / images, test["gained"] / images, images * study.independent_share
    )
    return (
        f"{differ}: {test['lost']:,} become wrong and {test['gained']:,} right, a loss of "
        f"{points((test['lost'] - test['gained']) / images)} "
        f"(95% interval: {100 * low:.2f} to {100 * high:.2f})."
    )
