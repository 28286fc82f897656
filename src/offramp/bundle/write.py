"""Write a plan as files that run without offramp."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from offramp.agent import run
from offramp.bundle.if_graph import nested
from offramp.bundle.litert import convert
from offramp.bundle.opencv import for_opencv
from offramp.bundle.stages import Library, cut_stages, joined, stage_models
from offramp.cascade.plan import Plan
from offramp.errors import Unsupported
from offramp.int8.stems import with_wide_stems
from offramp.stored import write_json


@dataclass(frozen=True)
class Target:
    """What a bundle runs on unless it is told otherwise."""

    runtime: str
    threads: int = 1
    provider: str = "CPUExecutionProvider"


def write_bundle(
    folder: Path, plan: Plan, library: Library, target: Target, provenance: dict[str, Any] | None = None
) -> None:
    for trunk in (library.levels[name].trunk for name in plan.levels):
        if trunk in library.refused:
            raise Unsupported(library.refused[trunk])
    folder.mkdir(parents=True, exist_ok=True)
    stages = cut_stages(whole := joined(plan, library))
    for_onnxruntime = cut_stages(with_wide_stems(whole)) if library.precision == "int8" else stages
    onnx.save(nested(plan, for_onnxruntime), folder / "cascade.onnx")
    entries = []
    for index, (step, model) in enumerate(zip(plan.steps, stage_models(stages), strict=True)):
        file = folder / f"stage{index}.onnx"
        onnx.save(for_opencv(model) if target.runtime == "opencv" else model, file)
        entry = {
            "level": step.level,
            "file": file.name,
            "inputs": [info.name for info in model.graph.input],
            "outputs": [info.name for info in model.graph.output],
            "threshold": step.threshold,
        }
        entries.append(entry)
    if target.runtime == "litert":
        converted = convert([folder / str(entry["file"]) for entry in entries], library.precision)
        entries = [entry | {"litert_file": file.name} for entry, file in zip(entries, converted, strict=True)]
    manifest = {
        **vars(target),
        "precision": library.precision,
        "file": "cascade.onnx",
        "input": {"shape": stages.image_shape, "dtype": "uint8", "framing": library.framing},
        "rule": plan.rule,
        "stages": entries,
        "classes": library.classes,
        "credits": library.credits(plan.levels),
        "provenance": provenance or {},
    }
    write_json(folder / "manifest.json", manifest)
    shutil.copyfile(run.__file__, folder / "run.py")
