"""Prove the recommended bundle on the device, time it in turns with its peers, and ship it."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from scipy.special import softmax

from offramp.cascade.levels import read_level_set
from offramp.cascade.peers import static_peers
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import Outcome, route, routes
from offramp.cascade.scores import read_scores
from offramp.cascade.tables import Pair, float_folders, open_pairs
from offramp.cascade.usual import unknown_below, usual_signals
from offramp.config.device import Device
from offramp.config.promise import Promise
from offramp.data.prepared import open_prepared
from offramp.devices.agreement import disagreement
from offramp.devices.bench import open_bench
from offramp.devices.plan_bench import PlanBench
from offramp.digests import file_digest
from offramp.errors import OfframpError, Unsupported
from offramp.jobs.plans.recommend import open_validation
from offramp.proof.evidence import Evidence, Validation
from offramp.proof.recommend import Recommendation
from offramp.proof.shipping import by_own_answers
from offramp.stored import read_json, write_json

Pairs = dict[tuple[str, str], Pair]


def deploy(
    out: Path,
    scratch: Path,
    data: Path,
    recommendation: Path,
    levels: list[Path],
    costs: list[Path],
    scores: list[Path],
    dataset: str,
    device_name: str,
    device: Device,
    board: str = "",
    unknown_share: float = 0,
) -> None:
    """`board` is the device's name without its number of threads."""
    record, pairs = read_json(recommendation / "recommendation.json"), open_pairs(costs, scores)
    planned, promise = TypeAdapter(Recommendation).validate_python(record), Promise(**record["promise"])
    prepared, (reference,) = open_prepared(data), planned.reference.plan.levels
    answers = dict(read_json(recommendation / "answers.json")["by_row"])
    validation = replace(open_validation(data, scores), answers=answers)
    evidence = Evidence(validation, reference, promise.bound_confidence, planned.labelled_only)
    test_scores = read_scores(float_folders(scores).values(), "test").or_answers_of(reference)
    expected = route(planned.reference.plan, test_scores)
    with open_bench(device_name, device, scratch, out) as bench:
        plans = PlanBench(bench, scratch, data, levels, pairs)
        on_proof = cache(lambda choice: plans.run(choice, "proof"))
        try:
            result = _proven(planned, promise, validation, evidence, pairs, on_proof)
            shipped = {"chosen": result.chosen} | ({"unproven": result.unproven} if result.unproven else {})
            test = {role: _on_test(plans.run(e.choice, "test"), expected) for role, e in shipped.items()}
            plans.subject(result.reference)
        except Unsupported as reason:
            raise OfframpError(f"{reason}. Leave that runtime out.") from reason

        def suffices(own: NDArray[np.intp]) -> bool:
            least_top1 = min(test["chosen"]["top1"], expected.top1 - promise.max_accuracy_drop)
            few_change = promise.is_kept(0, float(np.mean(own != expected.answers)))
            return few_change and bool(np.mean(own == expected.labels) >= least_top1 - 1e-9)

        peers = static_peers(pairs, suffices)
        int8 = _fastest_in_int8(reference, pairs) if result.chosen.choice.precision != "int8" else []
        compared = [*(entry.choice for entry in shipped.values()), result.reference, *peers, *int8]
        title = f"Timing the recommendation for {dataset} on {device_name}"
        timed = {c: f for c, f in plans.measure(compared, title, paired=True).items() if "skipped" not in f}

        unknown = {}
        for role, entry in shipped.items():
            folder, own = out if role == "chosen" else out / role, on_proof(entry.choice)
            design = pairs[entry.choice.runtime, entry.choice.precision].scores("val").take(validation.design)
            below = unknown_below(route(entry.choice.plan, design), unknown_share)
            unknown[role] = {"below": below, "share": float(np.mean(own.probabilities.max(axis=1) < below))}
            emulator = bench.about.get("emulator")
            provenance = {
                "offramp": version("offramp"),
                "dataset": dataset,
                "device": device_name,
                "reference": reference,
                "promise_proven": role == "chosen"
                and result.status != "limits conflict"
                and entry.keeps(promise),
                "loss_bound": entry.bound,
                "changed_bound": entry.changed_bound,
                "test_top1": test[role]["top1"] if prepared.has_labels else None,
                "latency_ms": None if emulator else 1e3 * timed[entry.choice]["latency_s"],
                **({"emulator": emulator} if emulator else {}),
                **promise.model_dump(),
            }
            usual = {
                "images": Evidence(validation, reference, promise.bound_confidence).independent_images,
                "signals": usual_signals(prepared.proof.images, own, len(entry.choice.plan.steps)),
                "unknown": unknown[role]["share"],
                "changed": entry.changed,
                "reference": _reference_file(reference, levels),
            }
            additions = {"provenance": provenance, "unknown_below": below, "usual": usual}
            _ship(plans.subject(entry.choice).bundle, folder, additions)
        test["reference"] = _on_test(expected, expected)
        results = {
            "test": test,
            "timed": [{"choice": asdict(choice), "figures": figures} for choice, figures in timed.items()],
            "peers": [asdict(choice) for choice in peers if choice in timed],
            "unknown": unknown["chosen"],
            "board": board or device_name,
            "about": bench.about,
            "traces": bench.traces,
        }
        write_json(out / "measurement.json", record | asdict(result) | results)


def _proven(
    planned: Recommendation,
    promise: Promise,
    validation: Validation,
    evidence: Evidence,
    pairs: Pairs,
    on_proof: Callable[[Choice], Outcome],
) -> Recommendation:
    (reference,), proof = planned.reference.plan.levels, validation.proof
    expected = softmax(validation.scores.logits[reference][proof], axis=1)

    def scored(choice: Choice) -> NDArray[np.intp]:
        return routes(choice.plan, pairs[choice.runtime, choice.precision].scores("val").take(proof)).answers

    def bundled(choice: Choice) -> NDArray[np.intp]:
        outcome = on_proof(choice)
        if choice == planned.reference and (reason := disagreement(outcome.probabilities, expected)):
            raise Unsupported(f"{choice} is wrong: {reason}")
        return outcome.answers

    return by_own_answers(planned, promise, evidence, scored, bundled)


def _reference_file(reference: str, levels: list[Path]) -> dict[str, str]:
    """Say where in the project an audit finds the reference, and how it knows the file."""
    for folder in levels:
        about = read_level_set(folder)
        if (about.model, about.precision) == (reference, "fp32"):
            file = folder / about.trunks[reference]
    return {"file": file.as_posix(), "digest": file_digest(file)}


def _on_test(own: Outcome, reference: Outcome) -> dict[str, float]:
    """Where test images have no labels, the reference's answers stand in."""
    own = replace(own, labels=reference.labels)
    return {
        "top1": own.top1,
        "top5": own.top5,
        "changed": int((own.answers != reference.answers).sum()),
        "lost": int((own.wrong & ~reference.wrong).sum()),
        "gained": int((~own.wrong & reference.wrong).sum()),
    }


def _fastest_in_int8(model: str, pairs: Pairs) -> list[Choice]:
    """It is timed so that the verdict can say why INT8 was not chosen."""
    able = [pair for pair in pairs.values() if pair.precision == "int8" and model in pair.table.costs]
    able.sort(key=lambda pair: pair.table.costs[model].alone_s)
    return [Choice(pair.runtime, "int8", Plan.alone(model)) for pair in able[:1]]


def _ship(tested: Path, folder: Path, additions: dict[str, Any]) -> None:
    """Copy the files that were tested. Only the manifest's account of that test is new."""
    shutil.copytree(tested, folder, dirs_exist_ok=True)
    write_json(folder / "manifest.json", read_json(tested / "manifest.json") | additions)
