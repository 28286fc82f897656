"""Give the top-1 on test of a model in LiteRT's INT8, or of a run's recommended plan on every runtime."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from static_models import StaticModel, parser

from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import Choice
from offramp.data.prepared import Split
from offramp.runtimes.table import BUILT_IN
from offramp.stored import read_json

_ANSWER = """
import sys, numpy, run
cascade = run.Cascade()
package = run.import_runtime(cascade.manifest["runtime"]).__name__.split(".")[0]
print(sys.modules[package].__version__)
print(*(cascade(image).probabilities.argmax() for image in numpy.load(sys.argv[1], mmap_mode="r")))
"""


def answers_of(bundle: Path, images: Path, python: str = sys.executable) -> tuple[str, np.ndarray]:
    """Return the runtime's version, and what the bundle's own run.py answers."""
    said = subprocess.check_output([python, "-c", _ANSWER, images.absolute()], cwd=bundle, text=True)
    version, answers = said.splitlines()[-2:]
    return version, np.array(answers.split(), int)


def show(name: str, answers: np.ndarray, first: np.ndarray, labels: np.ndarray) -> None:
    right, lost = np.mean(answers == labels), np.mean(first == labels) - np.mean(answers == labels)
    changed = f"{(answers != first).sum()} of {len(labels)} answers changed"
    print(f"{name}: {100 * right:.2f}%, {100 * lost:.2f} points lost, {changed}", flush=True)


def in_int8(model: StaticModel, images: Path, test: Split) -> None:
    first = answers_of(model.bundle("litert", "fp32"), images)[1]
    show("LiteRT, FP32", first, first, test.labels)
    show("LiteRT, INT8", answers_of(model.bundle("litert", "int8"), images)[1], first, test.labels)
    if classify := dict(model.by_litert_tools()).get("int8"):
        show("ai-edge-quantizer", np.array([classify(x).argmax() for x in test.images]), first, test.labels)


def on_every_runtime(
    model: StaticModel, images: Path, test: Split, results: Path, others: list[list[str]]
) -> None:
    record = read_json(results / "deploy" / model.dataset / "local/measurement.json")
    plan = Choice.from_record(record["chosen"]["choice"]).plan
    steps = tuple(replace(step, level=step.level.removesuffix(FLOAT_TWIN)) for step in plan.steps)
    library, found = Library(results.glob("models/*/levels/fp32"), "fp32"), []
    print(f"In FP32: {', '.join(step.level for step in steps)}")
    for runtime, python in [*((name, sys.executable) for name in BUILT_IN), *others]:
        write_bundle(
            bundle := model.work / f"plan-{runtime}", replace(plan, steps=steps), library, Target(runtime)
        )
        version, answers = answers_of(bundle, images, python)
        found.append(answers)
        show(f"{runtime} {version}", answers, found[0], test.labels)


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--plan", action="store_true", help="run the recommended plan, in FP32")
    command.add_argument("--also", nargs=2, action="append", default=[], metavar=("RUNTIME", "PYTHON"))
    command.add_argument("--held-out", action="store_true", help="use the validation images too")
    given = command.parse_args()
    model = StaticModel(given)
    test = model.data.val.followed_by(model.data.test) if given.held_out else model.data.test
    np.save(images := model.work / "test.npy", test.images)
    if given.plan:
        on_every_runtime(model, images, test, given.project / "results", given.also)
    else:
        in_int8(model, images, test)
