"""Compare a project's answers on an emulated board with the host's. It takes no times.

    .ci/emulate-boards build/boards
    python benchmarks/emulated.py PROJECT build/boards/pi4/python onnxruntime litert ncnn [--proof]
    python benchmarks/emulated.py PROJECT build/boards/xu4/python opencv

For each runtime, it runs the recommended plan in FP32 on some test photos. With --proof, it also runs the
recommended bundle itself on every proof image, and takes the bound from those answers.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.scores import read_scores
from offramp.data.prepared import Prepared, open_prepared
from offramp.proof.paired_bound import loss_bound
from offramp.stored import read_json

ANSWERS = """
import json, numpy, sys
from run import Cascade
print(json.dumps([(p.tolist(), level) for p, level in map(Cascade(), numpy.load(sys.argv[1]))]))
"""


def on_board(python: Path, bundle: Path, images: Any) -> tuple[Any, Any]:
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, images)
        printed = subprocess.check_output([python.absolute(), "-B", "-c", ANSWERS, file.name], cwd=bundle)
    probabilities, levels = zip(*json.loads(printed), strict=True)
    return np.array(probabilities), np.array(levels)


def compare(python: Path, runtime: str, plan: Plan, library: Library, images: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_bundle(Path(folder, "host"), plan, library, Target("onnxruntime"))
        write_bundle(Path(folder, "board"), plan, library, Target(runtime))
        here, _ = map(np.array, zip(*map(Cascade(Path(folder, "host")), images), strict=True))
        there, levels = on_board(python, Path(folder, "board"), images)
    print(
        f"{runtime} FP32: the host's class on {(here.argmax(axis=1) == there.argmax(axis=1)).sum()} of "
        f"{len(images)} photos, probabilities within {np.abs(here - there).max():.1e}. "
        f"Answers by level: {np.bincount(levels, minlength=len(plan.steps)).tolist()}",
        flush=True,
    )


def recommended(results: Path, device: str) -> Path:
    (bundle,) = results.glob(f"deploy/*/{device}")
    return bundle


def in_float(bundle: Path) -> Plan:
    plan = Choice.from_record(read_json(bundle / "measurement.json")["chosen"]["choice"]).plan
    return Plan(tuple(replace(s, level=s.level.removesuffix(FLOAT_TWIN)) for s in plan.steps), plan.rule)


def prove(python: Path, bundle: Path, results: Path, data: Prepared) -> None:
    promise = read_json(bundle / "manifest.json")["provenance"]
    scores = read_scores(list(results.glob("models/*/scores/fp32")), "val")
    was_wrong = scores.wrong(promise["reference"])[data.design_images :]
    wrong = on_board(python, bundle, data.proof.images)[0].argmax(axis=1) != data.proof.labels
    lost, gained = (wrong & ~was_wrong).sum(), (was_wrong & ~wrong).sum()
    bound = loss_bound(lost, gained, len(wrong), promise["bound_confidence"])
    print(
        f"The bundle's own answers on {len(wrong)} proof images give a bound of {100 * bound:.2f} points. "
        f"Its manifest says {100 * promise['loss_bound']:.2f}, for a budget of "
        f"{100 * promise['max_accuracy_drop']:g}."
    )


def main(
    project: Path, python: Path, runtimes: list[str], photos: int, device: str, model: str | None, proof: bool
) -> None:
    results = project / "results"
    (data,) = map(open_prepared, results.glob("datasets/*/data"))
    plan = Plan.alone(model) if model else in_float(recommended(results, device))
    library = Library(list(results.glob("models/*/levels/fp32")), "fp32")
    rows = np.random.default_rng(0).permutation(len(data.test))[:photos]
    print(f"Levels: {', '.join(plan.levels)}")
    for runtime in runtimes:
        compare(python, runtime, plan, library, data.test.images[rows])
    if proof:
        prove(python, recommended(results, device), results, data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("project", type=Path, help="with one labelled data set, and no groups")
    parser.add_argument("python", type=Path)
    parser.add_argument("runtimes", nargs="*")
    parser.add_argument("--photos", type=int, default=50)
    parser.add_argument("--device", default="*", help="whose recommendation, if there are several")
    parser.add_argument("--model", help="compare this model alone, instead of the recommended plan")
    parser.add_argument("--proof", action="store_true")
    main(**vars(parser.parse_args()))
