"""Measure the plans for one λ on the device."""

from pathlib import Path

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.tables import open_pairs
from offramp.config.device import Device
from offramp.devices.bench import open_bench
from offramp.devices.plan_bench import PlanBench
from offramp.stored import read_json, write_json


def measure_plans(
    out: Path,
    scratch: Path,
    data: Path,
    plans: Path,
    levels: list[Path],
    costs: list[Path],
    scores: list[Path],
    device_name: str,
    device: Device,
) -> None:
    """Add each plan's figures to the search's record. A level alone was measured when it was profiled."""
    record = read_json(plans / "plans.json")
    choices = [Choice.from_record(entry) for entry in record["plans"]]
    known = {
        Choice(profile["runtime"], profile["precision"], Plan.alone(level)): figures
        for profile in (read_json(folder / "costs.json") for folder in costs)
        for level, figures in profile["figures"].items()
    }
    with open_bench(device_name, device, scratch, out) as bench:
        title = f"Timing plans of {record['name']} on {device_name}"
        plan_bench = PlanBench(bench, scratch, data, levels, open_pairs(costs, scores))
        measured = known | plan_bench.measure((choice for choice in choices if choice not in known), title)
        entries = [
            entry | {"figures": measured[c]} for entry, c in zip(record["plans"], choices, strict=True)
        ]
        write_json(
            out / "plans.json", record | {"plans": entries, "about": bench.about, "traces": bench.traces}
        )
