"""Time offramp's own work, and check its tables against the clock, in a project that has been run.

python benchmarks/overheads.py PROJECT
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from offramp.agent.run import Cascade, onnxruntime_session, read_manifest
from offramp.agent.timing import Loop
from offramp.config.search import Objective
from offramp.home import HOME
from offramp.search.problem import Problem
from offramp.search.tune import tune
from support import nets
from support.generated import scores_of, separate_models
from support.projects import QUICK_TIMING, configure, offramp, write_images


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def searches() -> None:
    for levels, images in [(4, 5000), (12, 50_000)]:
        strengths = {f"level{i}": 3 + 3 * i / (levels - 1) for i in range(levels)}
        table = separate_models({name: 30 ** (i / (levels - 1)) for i, name in enumerate(strengths)})
        scores = scores_of(strengths, images, seed=0)
        slowest = max(
            seconds(partial(tune, Problem(scores, table, Objective()), lam, 45, 0), 1)
            for lam in (0.1, 0.5, 0.9)
        )
        print(f"Search, {levels} levels and {images:,} images: at most {slowest:.1f} s a λ")


def predictions(project: Path) -> None:
    with (project / "results/summary.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["predicted_latency_ms"]]
    for runtime in sorted({row["runtime"] for row in rows}):
        errors = [
            abs(float(r["predicted_latency_ms"]) / float(r["latency_ms"]) - 1)
            for r in rows
            if r["runtime"] == runtime
        ]
        print(
            f"Cost table on {runtime}, {len(errors)} bundles: off by {median(errors):.1%} typically, "
            f"{max(errors):.1%} at worst"
        )


def loop_overhead(folder: Path) -> None:
    arrays = nets.fashion(300, 100)
    np.savez(folder / "data.npz", **arrays)
    onnx.save(
        nets.residual_net(arrays["x_train"], arrays["y_train"], width=64, blocks=4), folder / "net.onnx"
    )
    model = {"file": "net.onnx", "exits": "none"}
    configure(
        folder,
        {"datasets": {"set": "data.npz"}, "models": {"net": model}, "precisions": "fp32", "lambdas": []},
    )
    offramp(folder, "run")
    bundle, images = (
        folder / "results/deploy/set/local",
        str(folder / "results/datasets/set/data/test.images.npy"),
    )
    loop = Loop(read_manifest(bundle) | {"file": str(bundle / "cascade.onnx")}, images, images)
    session = onnxruntime_session(str(bundle / "cascade.onnx"), 1, "CPUExecutionProvider")
    feeds = [{"image": image[None]} for image in np.load(images)]
    pairs = [
        (
            loop.window(0.05, str)["exits"]["0"]["mean_s"],
            seconds(lambda: [session.run(None, feed) for feed in feeds], 1) / len(feeds),
        )
        for _ in range(30)
    ]
    print(
        f"Agent's loop on a {1e3 * median(bare for _, bare in pairs):.2f} ms model: "
        f"{median(ours / bare for ours, bare in pairs) - 1:+.1%} on a bare loop"
    )
    write_images(folder / "photo", np.load(images)[:1], ["x"])
    print(f"offramp predict: {seconds(lambda: offramp(folder, 'predict', bundle, 'photo/x/0000.png')):.2f} s")
    print(f"Loading a bundle: {1e3 * seconds(lambda: Cascade(bundle)):.0f} ms")


def idle_run(folder: Path) -> float:
    assert "Nothing to be done" in offramp(folder, "run").stderr
    return seconds(lambda: offramp(folder, "run"))


def many_files(folder: Path) -> None:
    rng = np.random.default_rng(0)
    write_images(folder / "photos", rng.integers(0, 256, (100_000, 8, 8), np.uint8), np.arange(100_000) % 100)
    model = {"architecture": "c2f_a", "width": 0.125, "epochs": 1, "batch_size": 512, "exits": "none"}
    config = {"datasets": {"set": "photos"}, "models": {"net": model}, "precisions": "fp32", "lambdas": []}
    configure(folder, config | {"devices": {"local": {"timing": QUICK_TIMING}}})
    offramp(folder, "run")
    print(f"Nothing to do, 100,000 image files: {idle_run(folder):.1f} s")


def many_jobs(folder: Path) -> None:
    """The products are stand-ins that Snakemake is told to adopt. It checks them as it would real ones."""
    config = {
        "datasets": {"mnist": None},
        "models": {f"net{i}": {"architecture": "c2f_c"} for i in range(20)},
        "devices": {f"board{i}": {"threads": i + 1} for i in range(3)},
        "runtimes": ["onnxruntime", "opencv", "litert", "openvino"],
        "lambdas": [i / 10 for i in range(11)],
    }
    configure(folder, config)
    outputs = [
        line.split("\t")[0]
        for line in offramp(folder, "run", "--summary").stdout.splitlines()
        if line.startswith("results/")
    ]
    for output in outputs:
        (folder / output).parent.mkdir(parents=True, exist_ok=True)
        (folder / output).write_text(output)
    # Snakemake would sleep a tenth of a second for each job that it adopts.
    adopt = "from snakemake.executors.touch import Executor as E; E.SLEEPING_TIME = 0;"
    adopt += "import snakemake.cli as c; c.main()"
    options = ["--configfile", "config.yaml", "--touch", "--forceall", "--no-hooks", "--cores", "100"]
    command = [sys.executable, "-c", adopt, "--snakefile", str(HOME / "Snakefile"), *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    print(
        f"Nothing to do, 20 models, 3 devices, 4 runtimes, 11 λ ({len(outputs):,} files): "
        f"{idle_run(folder):.1f} s"
    )


if __name__ == "__main__":
    project = Path(sys.argv[1])
    predictions(project)
    print(f"Nothing to do, {project}: {idle_run(project):.1f} s")
    print(f"offramp --help: {seconds(lambda: offramp(project, '--help')):.2f} s")
    searches()
    for benchmark in (loop_overhead, many_files, many_jobs):
        with tempfile.TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
