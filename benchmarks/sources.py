"""Import models with `offramp init` and no edit, and compare their answers with their own libraries'.

    python benchmarks/sources.py IMAGES WORK [MODEL ...] [--every N]

IMAGES has a folder for each of ImageNet's 1,000 classes. A MODEL is a `timm:` name, a Hugging Face name, or a
`.tflite` file. The libraries read and preprocess the photos themselves. LiteRT has no preprocessing, so it
gets Pillow's: with the mean and deviation of --tflite-scale, and the resize and crop that offramp chose.
Their answers are kept in WORK.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image

from offramp.agent.run import read_image
from offramp.data.prepared import open_prepared
from offramp.framing.views import Framing
from offramp.graphs.inference import Runner
from offramp.sources.pytorch import torch

MODELS = ["timm:resnet18.a1_in1k", "microsoft/resnet-50", "google/vit-base-patch16-224"]
LEAST_AGREEMENT = 0.99
Classifier = Callable[[Image.Image], Any]


def in_timm(name: str) -> Classifier:
    import timm

    net = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    return lambda photo: net(transform(photo)[None])


def in_transformers(name: str) -> Classifier:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    net = AutoModelForImageClassification.from_pretrained(name)
    processor = AutoImageProcessor.from_pretrained(name)
    return lambda photo: net(**processor(photo, return_tensors="pt")).logits


def in_litert(file: str, framing: Framing, mean: list[float], std: list[float]) -> Classifier:
    from ai_edge_litert.interpreter import Interpreter
    from torchvision.transforms import CenterCrop, Resize

    net = Interpreter(file)
    net.allocate_tensors()

    def classify(photo: Image.Image) -> Any:
        pixels = np.asarray(CenterCrop(framing.crop)(Resize(framing.resize)(photo)))
        net.set_tensor(net.get_input_details()[0]["index"], np.float32((pixels[None] - mean) / std))
        net.invoke()
        return net.get_tensor(net.get_output_details()[0]["index"])

    return classify


def library_answers(model: str, photos: list[Path], project: Path, scale: list[float]) -> np.ndarray:
    if not (kept := project / f"library-{len(photos)}.npy").exists():
        if model.endswith(".tflite"):
            framing = open_prepared(project / "results/datasets/photos/data").framing
            classify = in_litert(model, framing, *np.reshape(scale, (2, -1)))
        else:
            classify = in_timm(model[5:]) if model.startswith("timm:") else in_transformers(model)
        with torch.no_grad():
            np.save(kept, [int(classify(Image.open(photo).convert("RGB")).argmax()) for photo in photos])
    return np.load(kept)


def own_answers(model: str, images: Path, photos: list[Path], project: Path) -> np.ndarray:
    offramp, imported = [sys.executable, "-m", "offramp"], "results/models/mine/onnx"
    if not (project / "config.yaml").exists():
        subprocess.run([*offramp, "init", "--model", model, "--held-out", images], cwd=project, check=True)
    subprocess.run([*offramp, "run", f"{imported}/job.json"], cwd=project, check=True)
    data = open_prepared(project / "results/datasets/photos/data")
    pixels = np.stack([read_image(photo, data.image_shape, data.frame_fitting) for photo in photos])
    return Runner(onnx.load(project / imported / "model.onnx"))(pixels)[0].argmax(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=lambda text: Path(text).absolute())
    parser.add_argument("work", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--every", type=int, default=1, help="compare on one photo in so many")
    parser.add_argument("--tflite-scale", nargs="+", type=float, default=[127.5, 127.5], metavar="MEAN_STD")
    given = parser.parse_args()
    files, shares = sorted(given.images.glob("*/*"))[:: given.every], []
    for name in given.models:
        name = str(Path(name).absolute()) if name.endswith(".tflite") else name
        (folder := given.work / Path(name).name.replace(":", "-")).mkdir(parents=True, exist_ok=True)
        own = own_answers(name, given.images, files, folder)
        same = own == library_answers(name, files, folder, given.tflite_scale)
        shares.append(same.mean())
        print(f"{Path(name).name}: the same answer on {same.sum()} of {len(files)} photos.", flush=True)
    sys.exit(bool(min(shares) < LEAST_AGREEMENT))
