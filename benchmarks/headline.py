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
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from draws import Pool
from peers import peers_of
from promise import draws
from turns import Classifier, classifier, in_turns

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import NEVER, Plan, Step
from offramp.cascade.tables import int8_forms
from offramp.data.prepared import Split, open_prepared
from offramp.proof.recommend import recommend
from offramp.stored import read_json

DEFAULT_BUDGET = 0.01


def configs(data: Path, models: Path, exits: str, effort: str, budget: float) -> dict[str, dict[str, Any]]:
    preprocess = {"divide": 255, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    resnet56 = {"file": str(models / "resnet56.onnx"), "preprocess": preprocess, "exits": exits, "scouts": {}}
    both = {
        "resnet56": resnet56,
        "resnet20": {"file": str(models / "resnet20.onnx"), "preprocess": preprocess, "exits": "none"},
    }
    common = {
        "datasets": {"cifar10": {"path": str(data)}},
        "reference": "resnet56",
        "max_accuracy_drop": budget,
        "effort": effort,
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


def full_depth(work: Path, test: Split) -> None:
    """Print what a chain of all scouts and models costs when no gate fires, over its levels alone."""
    library = Library(work.glob("results/models/*/levels/fp32"), "fp32")
    *early, last = names = [name for name, level in library.levels.items() if level.kind != "exit"]
    plans = {name: Plan.alone(name) for name in names}
    plans["chain"] = Plan(
        (*(Step(name, NEVER, 0.9, 0.5 * (name != early[0])) for name in early), Step(last, carry=0.5))
    )
    for index, plan in enumerate(plans.values()):
        write_bundle(work / f"depth{index}", plan, library, Target("onnxruntime"))
    classifiers = {name: classifier(Cascade(work / f"depth{index}")) for index, name in enumerate(plans)}
    separate = [classifiers[name] for name in names]
    classifiers["one by one"] = lambda image: [classify(image) for classify in separate][-1]
    ms = {
        name: result.ms
        for name, result in in_turns(classifiers, test.images[:500], test.labels[:500]).items()
    }
    print(
        f"Full depth, {names}: {ms['chain'] / ms['one by one'] - 1:+.1%} on calling them one by one for each "
        f"image, and {ms['chain'] / sum(ms[name] for name in names) - 1:+.1%} on each in a loop of its own"
    )


def over_draws(work: Path, budget: float) -> str:
    """Say how fast the recommendation is over draws of the validation images, by the cost table."""
    pool = Pool(work)
    promise = pool.settings.model_copy(update={"max_accuracy_drop": budget})
    found = [pool.figures(recommend(*drawn).chosen.choice) for *drawn, _ in draws(pool, None, promise)]
    speeds = np.quantile([figures.speed for figures in found], [0.1, 0.5, 0.9]).round(2)
    broken = sum(figures.loss > budget for figures in found)
    return f"Budget {budget}: {speeds} at percentiles 10, 50 and 90. Broken {broken} times in {len(found)}."


def main(data: Path, models: Path, work: Path, **options: Any) -> None:
    work.mkdir(exist_ok=True)
    classifiers: dict[str, Classifier] = {}
    for index, (name, config) in enumerate(configs(data.absolute(), models.absolute(), **options).items()):
        (work / "config.yaml").write_text(yaml.safe_dump(config))
        start = time.monotonic()
        subprocess.run([sys.executable, "-m", "offramp", "run"], cwd=work, check=True)
        print(f"{name}: built in {time.monotonic() - start:.0f} s", flush=True)
        if name.startswith("both"):
            with ProcessPoolExecutor() as processes:
                budgets = {options["budget"], DEFAULT_BUDGET}
                print(*processes.map(partial(over_draws, work), budgets), sep="\n", flush=True)
        if not index:
            subprocess.run([sys.executable, Path(__file__).with_name("stages.py"), work], check=True)
            full_depth(work, open_prepared(work / "results/datasets/cifar10/data").test)
        cascade = Cascade(
            shutil.copytree(
                work / "results/deploy/cifar10/local", work / f"bundle{index}", dirs_exist_ok=True
            )
        )
        chain = " > ".join(stage["level"] for stage in cascade.manifest["stages"])
        classifiers[f"offramp, {name}: {chain}"] = classifier(cascade)
    for precision in ("fp32", "int8"):
        home = work / "results/models/resnet56"
        library = Library([home / "levels" / precision], precision)
        forms = int8_forms([read_json(home / "costs/local/onnxruntime" / precision / "costs.json")])
        write_bundle(work / precision, Plan.alone("resnet56"), library, Target("onnxruntime", forms=forms))
        classifiers[f"resnet56 as offramp rewrites it, {precision}"] = classifier(Cascade(work / precision))
    prepared = open_prepared(work / "results/datasets/cifar10/data")
    with tempfile.TemporaryDirectory() as folder:
        calibration = prepared.train.spread(300).images
        peers = {
            name: run
            for file in ("resnet56", "resnet20")
            for name, run in peers_of(models / f"{file}.onnx", calibration, Path(folder))
        }
    results = in_turns(peers | classifiers, prepared.test.images, prepared.test.labels, passes=1)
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
    parser.add_argument("--effort", default="quick", choices=["quick", "full"])
    parser.add_argument("--budget", default=DEFAULT_BUDGET, type=float, help="max_accuracy_drop")
    main(**vars(parser.parse_args()))
