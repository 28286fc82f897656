"""Build cascades for a CIFAR-10 ResNet-56, and time them in turns with the static peers.

    python benchmarks/headline.py cifar10.npz MODELS WORK

MODELS holds resnet56.onnx and resnet20.onnx. A second call with the same WORK rebuilds only what changed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml
from peers import peers_of
from turns import Classifier, in_turns

from offramp.agent.run import Cascade
from offramp.data.prepared import open_prepared


def configs(data: Path, models: Path, exits: str) -> dict[str, dict[str, Any]]:
    preprocess = {"divide": 255, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    resnet56 = {"file": str(models / "resnet56.onnx"), "preprocess": preprocess, "exits": exits, "scouts": {}}
    both = {
        "resnet56": resnet56,
        "resnet20": {"file": str(models / "resnet20.onnx"), "preprocess": preprocess, "exits": "none"},
    }
    common = {
        "datasets": {"cifar10": {"path": str(data)}},
        "reference": "resnet56",
        "max_accuracy_drop": 0.005,
        "effort": "full",
        "cost": "latency",
        "lambdas": [],
    }
    rows = {
        "both models, FP32": {"models": both, "precisions": ["fp32"]},
        "both models, INT8": {"models": both, "precisions": ["int8"]},
        "ResNet-56 and scouts, FP32": {"models": {"resnet56": resnet56}, "precisions": ["fp32"]},
    }
    if exits != "none":
        rows["ResNet-56's own exits, FP32"] = {
            "models": {"resnet56": resnet56 | {"scouts": "none"}},
            "precisions": ["fp32"],
        }
    return {name: common | row for name, row in rows.items()}


def main(data: Path, models: Path, work: Path, exits: str) -> None:
    work.mkdir(exist_ok=True)
    classifiers: dict[str, Classifier] = {}
    for index, (name, config) in enumerate(configs(data.absolute(), models.absolute(), exits).items()):
        (work / "config.yaml").write_text(yaml.safe_dump(config))
        start = time.monotonic()
        subprocess.run([sys.executable, "-m", "offramp", "run"], cwd=work, check=True)
        print(f"{name}: built in {time.monotonic() - start:.0f} s")
        cascade = Cascade(
            shutil.copytree(
                work / "results/deploy/cifar10/local", work / f"bundle{index}", dirs_exist_ok=True
            )
        )
        chain = " > ".join(stage["level"] for stage in cascade.manifest["stages"])
        classifiers[f"offramp, {name}: {chain}"] = lambda image, cascade=cascade: cascade(image).probabilities  # type: ignore[misc]
    prepared = open_prepared(work / "results/datasets/cifar10/data")
    with tempfile.TemporaryDirectory() as folder:
        calibration = prepared.train.spread(300).images
        peers = {
            name: run
            for file in ("resnet56", "resnet20")
            for name, run in peers_of(models / f"{file}.onnx", calibration, Path(folder))
        }
    results = in_turns(peers | classifiers, prepared.test.images, prepared.test.labels)
    base = next(iter(results.values()))
    print("| What | ms | Speed | Top-1 % | Points lost |\n|---|---|---|---|---|")
    for name, result in results.items():
        print(
            f"| {name} | {result.ms:.3f} | {base.ms / result.ms:.2f}× | {100 * result.top1:.2f} | "
            f"{100 * (base.top1 - result.top1):.2f} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for argument in ("data", "models", "work"):
        parser.add_argument(argument, type=Path)
    parser.add_argument(
        "--exits", default="auto", choices=["auto", "none"], help="none skips ResNet-56's own exits"
    )
    main(**vars(parser.parse_args()))
