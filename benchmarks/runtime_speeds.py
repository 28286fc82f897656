"""Time a model on each runtime and precision, in turns with what that runtime's own tools make of it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from static_models import StaticModel, parser
from turns import Classifier, classifier, in_turns

from offramp.agent.run import Cascade
from offramp.config.device import Device
from offramp.devices.bench import open_bench
from offramp.devices.images import CHECKED_IMAGES
from offramp.devices.int8_form import measured_form
from offramp.graphs.inference import Runner
from offramp.int8.forms import Form
from offramp.runtimes.table import BUILT_IN


def forms_of(model: StaticModel) -> dict[str, Form]:
    """Choose each runtime's form of INT8 as profiling does."""
    images, library = model.data.design.spread(CHECKED_IMAGES).images, model.library("int8")
    with tempfile.TemporaryDirectory() as folder, open_bench("local", Device(), *2 * [Path(folder)]) as bench:
        np.save(file := Path(folder, "images.npy"), images)
        return {
            name: measured_form(bench, file.parent, library, bench.target(name), model.name, file)[0]
            for name, runtime in BUILT_IN.items()
            if "int8" in runtime.precisions
        }


def compare(model: StaticModel, passes: int) -> None:
    forms, sample = forms_of(model), model.data.test.spread(10)
    expected = Runner(model.library("fp32").trunk(model.name))(sample.images)[0].argmax(axis=1)
    classifiers: dict[tuple[str, str, str, int], Classifier] = {}

    def add(runtime: str, precision: str, whose: str, classify: Classifier) -> None:
        try:
            # OpenCV can misread a net, and ends up with less work.
            if np.mean([classify(image).argmax() for image in sample.images] == expected) < 0.5:
                raise ValueError("most of its answers are wrong")
            classifiers[runtime, precision, whose, len(classifiers)] = classify
        except Exception as error:
            print(f"{whose} on {runtime} in {precision} is left out: {' '.join(str(error).split())[:200]}")

    for name, runtime in BUILT_IN.items():
        for precision in runtime.precisions:
            bundle = model.bundle(name, precision, forms[name] if precision == "int8" else ())
            add(name, precision, "offramp", classifier(Cascade(bundle)))
    for name, precision, classify in model.by_their_own_tools():
        add(name, precision, "its own tools", classify)
    # A shared machine slows for seconds at a time, which moves a median by more than the gaps looked for.
    results = in_turns(
        dict(sorted(classifiers.items())), sample.images[:3], sample.labels[:3], passes, np.min
    )
    table = (
        pd.Series({key: result.ms for key, result in results.items()})
        .groupby(level=[0, 1, 2])
        .min()
        .unstack()
    )
    table["ratio"] = table["offramp"] / table["its own tools"]
    print(f"Milliseconds for {model.name}:\n{table.round(3).to_string()}\nForms of INT8: {forms}")


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--passes", type=int, default=21, help="how many turns each classifier gets")
    given = command.parse_args()
    compare(StaticModel(given), given.passes)
