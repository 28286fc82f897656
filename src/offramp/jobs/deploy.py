"""Prove the recommended bundle on the device, time it in turns with its peers, and ship it."""

import shutil
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from scipy.special import softmax

from offramp.cascade.peers import static_peers
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import Outcome, route
from offramp.cascade.scores import Scores, read_scores
from offramp.cascade.tables import Pair, float_folders, open_pairs
from offramp.config.device import Device
from offramp.data.prepared import Prepared, open_prepared
from offramp.devices.agreement import disagreement
from offramp.devices.bench import open_bench
from offramp.devices.measure import PlanBench
from offramp.errors import OfframpError, Unsupported
from offramp.proof.evidence import Evidence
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
) -> None:
    record, pairs = read_json(recommendation / "recommendation.json"), open_pairs(costs, scores)
    planned, promise = TypeAdapter(Recommendation).validate_python(record), record["promise"]
    prepared, (reference,) = open_prepared(data), planned.reference.plan.levels
    source = {split: read_scores(float_folders(scores).values(), split) for split in ("val", "test")}
    expected = route(planned.reference.plan, source["test"])
    with open_bench(device_name, device, scratch, out) as bench:
        plans = PlanBench(bench, scratch, data, levels, pairs)
        try:
            result = _proven(planned, promise, prepared, source["val"], pairs, plans)
            shipped = {"chosen": result.chosen} | ({"unproven": result.unproven} if result.unproven else {})
            test = {role: _on_test(plans.run(e.choice, "test"), expected) for role, e in shipped.items()}
            plans.subject(result.reference)
        except Unsupported as reason:
            raise OfframpError(f"{reason}. Leave that runtime out.") from reason

        least_top1 = min(test["chosen"]["top1"], expected.top1 - promise["max_accuracy_drop"])
        peers = static_peers(pairs, least_top1)
        int8 = _fastest_in_int8(reference, pairs) if result.chosen.choice.precision != "int8" else []
        compared = [*(entry.choice for entry in shipped.values()), result.reference, *peers, *int8]
        title = f"Timing the recommendation for {dataset} on {device_name}"
        timed = {c: f for c, f in plans.measure(compared, title, paired=True).items() if "skipped" not in f}

        for role, entry in shipped.items():
            provenance = {
                "offramp": version("offramp"),
                "dataset": dataset,
                "device": device_name,
                "reference": reference,
                "promise_proven": role == "chosen"
                and result.status != "limits conflict"
                and entry.bound <= promise["max_accuracy_drop"],
                "loss_bound": entry.bound,
                "test_top1": test[role]["top1"],
                "latency_ms": 1e3 * timed[entry.choice]["latency_s"],
                **promise,
            }
            _ship(plans.subject(entry.choice).bundle, out if role == "chosen" else out / role, provenance)
        test["reference"] = _on_test(expected, expected)
        results = {
            "test": test,
            "timed": [{"choice": asdict(choice), "figures": figures} for choice, figures in timed.items()],
            "peers": [asdict(choice) for choice in peers if choice in timed],
            "about": bench.about,
            "traces": bench.traces,
        }
        write_json(out / "measurement.json", record | asdict(result) | results)


def _proven(
    planned: Recommendation,
    promise: dict[str, Any],
    data: Prepared,
    source: Scores,
    pairs: Pairs,
    plans: PlanBench,
) -> Recommendation:
    """`source` holds the host's FP32 scores of the validation images."""
    (reference,), proof = planned.reference.plan.levels, slice(data.design_images, None)
    expected = softmax(source.logits[reference][proof], axis=1)

    def scored(choice: Choice) -> NDArray[np.intp]:
        return route(choice.plan, pairs[choice.runtime, choice.precision].scores("val")).answers[proof]

    def bundled(choice: Choice) -> NDArray[np.intp]:
        outcome = plans.run(choice, "proof")
        if choice == planned.reference and (reason := disagreement(outcome.probabilities, expected)):
            raise Unsupported(f"{choice} is wrong: {reason}")
        return outcome.answers

    evidence = Evidence(
        source.wrong(reference),
        data.design_images,
        data.val_groups,
        promise["bound_confidence"],
        data.largest_group,
    )
    budget, answers = promise["max_accuracy_drop"], expected.argmax(axis=1)
    return by_own_answers(planned, budget, evidence, source.labels[proof], answers, scored, bundled)


def _on_test(own: Outcome, reference: Outcome) -> dict[str, float]:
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


def _ship(tested: Path, folder: Path, provenance: dict[str, Any]) -> None:
    """Copy the files that were tested. Only the manifest's account of that test is new."""
    shutil.copytree(tested, folder, dirs_exist_ok=True)
    write_json(folder / "manifest.json", read_json(tested / "manifest.json") | {"provenance": provenance})
