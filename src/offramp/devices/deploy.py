"""Measure the recommendation in turns with the reference, and write its bundle."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from offramp.bundle.write import write_bundle
from offramp.cascade.plan import Choice
from offramp.cascade.routing import route
from offramp.cascade.tables import open_pairs
from offramp.config.device import Device
from offramp.devices.bench import open_bench
from offramp.devices.measure import PlanBench
from offramp.errors import OfframpError
from offramp.stored import read_json, write_json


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
    delivered = {role: record[role] for role in ("chosen", "unproven") if record[role]}
    choices = {role: Choice.from_record(entry["choice"]) for role, entry in delivered.items()}
    choices["reference"] = Choice.from_record(record["reference"])
    with open_bench(device_name, device, scratch, out) as bench:
        plans = PlanBench(bench, scratch, data, levels, pairs)
        measured = plans.measure(
            choices.values(), f"Timing the recommendation for {dataset} on {device_name}"
        )
        for choice, figures in measured.items():
            if "skipped" in figures:
                raise OfframpError(
                    f"{choice.runtime} cannot run the chain {', '.join(choice.plan.levels)} in "
                    f"{choice.precision}: {figures['skipped']}. Leave that runtime out."
                )
        for role, entry in delivered.items():
            choice = choices[role]
            provenance: dict[str, Any] = {
                "offramp": version("offramp"),
                "dataset": dataset,
                "device": device_name,
                "reference": choices["reference"].plan.levels[0],
                "promise_proven": role == "chosen" and record["status"] != "limits conflict",
                "loss_bound": entry["bound"],
                "test_top1": route(choice.plan, pairs[choice.runtime, choice.precision].scores("test")).top1,
                "latency_ms": 1e3 * measured[choice]["latency_s"],
                **record["promise"],
            }
            folder = out if role == "chosen" else out / role
            write_bundle(
                folder, choice.plan, plans.library(choice.precision), bench.target(choice.runtime), provenance
            )
        results = {
            "figures": {role: measured[choice] for role, choice in choices.items()},
            "about": bench.about,
        }
        write_json(out / "measurement.json", record | results | {"traces": bench.traces})
