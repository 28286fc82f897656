"""Time the selection paper's six nets on four runtimes, at its input sizes: python benchmarks/six_nets.py

The nets have 1,000 classes and random weights, which cost what trained ones do. Each takes a 256x256 image,
and its time includes the crop and the scaling.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from turns import classifier, in_turns

from offramp.agent.run import RUNTIMES, Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Plan
from offramp.config.dataset import Source
from offramp.config.preprocess import Preprocess
from offramp.config.training import Training
from offramp.importers.onnx_graph import inspect, with_logits, wrapped
from offramp.jobs.data.prepare import prepare
from offramp.jobs.levels.make_levels import make_levels
from offramp.models.export import to_onnx
from offramp.models.feeding import preprocessed
from offramp.models.origins import origin

SIDES = {"nin": 224, "googlenet": 224, "ResNet50": 224, "squeezenet": 227, "MobileNet": 224, "simplenet": 227}


def main(work: Path) -> None:
    images, labels = np.random.default_rng(0).integers(0, 256, (12, 256, 256, 3), np.uint8), np.arange(12)
    np.savez(work / "noise.npz", x_test=images, y_test=labels)
    prepare(work, "noise", Source(path=work / "noise.npz"), 0)
    print(f"| Images a second | {' | '.join(RUNTIMES)} |\n|{'---|' * (len(RUNTIMES) + 1)}")
    for name, side in SIDES.items():
        build, how = origin(Training(architecture=name), None, Preprocess(crop=side), images.shape[1:], 1000)
        graph = to_onnx(build(), preprocessed(images[:2], how, (side, side, 3)), name)
        onnx.save(
            with_logits(wrapped(inspect(graph), how, images.shape[1:]), None, images[:2]), work / "model.onnx"
        )
        make_levels(work, work, work, name, "fp32", [])
        write_bundle(work / name, Plan.alone(name), Library([work], "fp32"), Target("litert"))
        results = in_turns(
            {key: classifier(Cascade(work / name, key)) for key in RUNTIMES}, images[:4], labels[:4], 7
        )
        print(
            f"| {name} | {' | '.join(f'{1e3 / result.ms:.1f}' for result in results.values())} |", flush=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
