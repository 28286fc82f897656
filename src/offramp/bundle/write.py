"""Write a plan as files that run without offramp."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx

from offramp.agent import run
from offramp.bundle.if_graph import nested
from offramp.bundle.stages import Library, cut_stages, joined, stage_models
from offramp.cascade.plan import Plan
from offramp.errors import Unsupported
from offramp.int8.forms import Form, for_stage_files
from offramp.runtimes.table import runtime_of
from offramp.stored import write_json


@dataclass(frozen=True)
class Target:
    """What a bundle runs on unless it is told otherwise."""

    runtime: str
    threads: int = 1
    provider: str = "CPUExecutionProvider"
    forms: Mapping[str, Form] = field(default_factory=dict)
    """For each model, the form of its INT8 graphs that was measured as best on the device."""


def write_bundle(
    folder: Path, plan: Plan, library: Library, target: Target, provenance: dict[str, Any] | None = None
) -> None:
    runtime = runtime_of(target.runtime)
    if library.precision not in runtime.precisions:
        raise Unsupported(f"it has only {' and '.join(runtime.precisions).upper()}")
    for trunk in (library.levels[name].trunk for name in plan.levels):
        if trunk in library.refused:
            raise Unsupported(library.refused[trunk])
    folder.mkdir(parents=True, exist_ok=True)
    stages = cut_stages(joined(plan, library, target.forms))
    onnx.save(nested(plan, stages), folder / "cascade.onnx")
    if (plainer := {model: for_stage_files(form) for model, form in target.forms.items()}) != target.forms:
        stages = cut_stages(joined(plan, library, plainer))
    entries = []
    for index, (step, model) in enumerate(zip(plan.steps, stage_models(stages), strict=True)):
        file = folder / f"stage{index}.onnx"
        onnx.save(model, file)
        entry = {
            "level": step.level,
            "file": file.name,
            "inputs": [info.name for info in model.graph.input],
            "outputs": [info.name for info in model.graph.output],
            "threshold": step.threshold,
        }
        entries.append(entry)
    files = [folder / str(entry["file"]) for entry in entries]
    compiled = runtime.compile(files, library.precision, library.calibration_images)
    manifest = {
        "runtime": runtime.shipped(folder),
        "threads": target.threads,
        "provider": target.provider,
        "precision": library.precision,
        "file": "cascade.onnx",
        "input": {"shape": stages.image_shape, "dtype": "uint8", "framing": library.framing},
        "rule": plan.rule,
        "stages": [entry | more for entry, more in zip(entries, compiled, strict=True)],
        "classes": library.classes,
        "credits": library.credits(plan.levels),
        "provenance": provenance or {},
    }
    write_json(folder / "manifest.json", manifest)
    shutil.copyfile(run.__file__, folder / "run.py")
