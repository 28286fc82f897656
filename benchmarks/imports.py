"""Cut pretrained ImageNet models at their exits, and compare the stages with the file as it came.

    python benchmarks/imports.py IMAGES resnet18.onnx ... [--half vit.onnx]

IMAGES has a folder for each of the 1,000 classes. Models take 224 pixels with ImageNet's mean and deviation,
or with 0.5 for both after --half. The heads are random and never answer, so every stage runs.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from scipy.special import softmax

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from offramp.agent.run import Cascade, read_image
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import NEVER, Plan, Step
from offramp.config.dataset import Augmentation, Source
from offramp.config.preprocess import Preprocess
from offramp.jobs.data.prepare import prepare
from offramp.jobs.levels.cache_features import cache_features
from offramp.jobs.levels.make_levels import make_levels
from offramp.jobs.models.import_model import import_model
from offramp.stored import read_json
from support import nets

IMAGENET = Preprocess(crop=224, mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])
HALF = Preprocess(crop=224, mean=0.5, std=0.5)


def compare(file: Path, how: Preprocess, images: np.ndarray, labels: np.ndarray, work: Path) -> None:
    data, model, features, heads, levels = folders = [work / name for name in "dmfhl"]
    for folder in folders:
        folder.mkdir()
    few = {"x_train": images[:4], "y_train": labels[:4], "x_test": images[4:12], "y_test": labels[4:12]}
    np.savez(work / "few.npz", **few, classes=np.arange(1000))
    prepare(data, "few", Source(path=work / "few.npz"), 0)
    import_model(model, data, "net", how, False, file=file)
    cache_features(features, data, model, "net", "auto", "conv", Augmentation(), "quick", 0)
    exits = read_json(features / "features.json")["exits"]
    for index in range(1, len(exits) + 1):
        shape = (1, *np.load(features / f"features{index}.npy").shape[1:])
        nodes = [
            onnx.helper.make_node("Flatten", ["input"], ["x"]),
            onnx.helper.make_node("MatMul", ["x", "w"], ["logits"]),
        ]
        weights = np.random.default_rng(0).normal(0, 0.01, (np.prod(shape), 1000))
        onnx.save(nets.graph(nodes, {"w": weights}, shape, "logits", [1, 1000]), heads / f"head{index}.onnx")
    make_levels(levels, data, model, "net", "fp32", [], features, heads)
    plan = Plan((*(Step(f"net/exit{index + 1}", NEVER) for index in range(len(exits))), Step("net")))
    write_bundle(work, plan, Library([levels], "fp32"), Target("onnxruntime"))

    session = onnxruntime.InferenceSession(file)
    feeds = np.float32((images[:, 16:240, 16:240] / 255 - how.mean) / how.std).transpose(0, 3, 1, 2)
    expected = softmax(
        [session.run(None, {session.get_inputs()[0].name: x[None]})[0][0] for x in feeds], axis=1
    )
    gaps = [
        np.abs([cascade(image).probabilities for image in images] - expected).max()
        for cascade in (Cascade(work), Cascade(work, staged=True))
    ]
    print(
        f"{file.stem}: exits at {[round(100 * exit['share']) for exit in exits]}% of its work. Over "
        f"{len(images)} images, {(expected.argmax(axis=1) == labels).mean():.0%} right, probabilities "
        f"differ by at most {gaps[0]:.1e} in one file and {gaps[1]:.1e} in stages."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--half", nargs="*", type=Path, default=[])
    parser.add_argument("--every", type=int, default=20, help="take one class in so many")
    given = parser.parse_args()
    classes = np.arange(0, 1000, given.every)
    folders = sorted(given.images.iterdir())
    sample = np.stack([read_image(min(folders[label].iterdir()), (256, 256, 3)) for label in classes])
    for path in given.models + given.half:
        with tempfile.TemporaryDirectory() as scratch:
            compare(path, HALF if path in given.half else IMAGENET, sample, classes, Path(scratch))
