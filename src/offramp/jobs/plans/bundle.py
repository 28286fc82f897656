"""The bundle of any row of the summary, built when it is asked for."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.tables import int8_forms
from offramp.config.device import runtime_name
from offramp.errors import OfframpError
from offramp.stored import read_json


def bundle_row(
    out: Path,
    data: Path,
    levels: list[Path],
    costs: list[Path],
    plans: Path | None,
    name: str,
    device_name: str,
    precision: str,
    target: Target,
) -> None:
    """Without `plans`, `name` is a model to bundle whole."""
    plan, lam, runtime = Plan.alone(name), None, runtime_name(target.runtime)
    if plans:
        record = read_json(plans / "plans.json")
        found = {(c.runtime, c.precision): c.plan for c in map(Choice.from_record, record["plans"])}
        if (runtime, precision) not in found:
            raise OfframpError(f"{name} has no plan for {runtime} in {precision}. The report says why.")
        plan, lam = found[runtime, precision], record["lambda"]
    provenance = {"offramp": version("offramp"), "name": name, "device": device_name, "lambda": lam}
    target = replace(target, forms=int8_forms(read_json(folder / "costs.json") for folder in costs))
    write_bundle(out, plan, Library(levels, precision, target.runtime, data), target, provenance)
