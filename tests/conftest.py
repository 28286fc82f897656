import os
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from hypothesis import settings

from offramp.config.dataset import Augmentation, Source
from offramp.config.preprocess import Preprocess
from offramp.data.prepared import open_prepared
from offramp.jobs.data.prepare import prepare
from offramp.jobs.levels.cache_features import cache_features
from offramp.jobs.levels.make_levels import make_levels
from offramp.jobs.levels.score import score
from offramp.jobs.models.import_model import import_model
from support import boards, nets
from support.projects import QUICK_TIMING, configure, offramp

os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that a test needs, so a skip there is a fault."""
    report = yield
    if (
        report.skipped
        and not hasattr(report, "wasxfail")
        and os.environ.get("CI", "").lower() in ("true", "1")
    ):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def net(tmp_path_factory):
    """A residual net with two exits, and the folders that its rules would write."""
    root = tmp_path_factory.mktemp("net")

    def made(name, step, *arguments, **more):
        (root / name).mkdir()
        step(root / name, *arguments, **more)
        return root / name

    arrays = nets.fashion(1500, 600)
    np.savez(root / "data.npz", **arrays)
    onnx.save(nets.residual_net(arrays["x_train"], arrays["y_train"], blocks=3), root / "net.onnx")
    data = made("data", prepare, "fashion", Source(path=root / "data.npz"), 0)
    model = made("onnx", import_model, data, "net", Preprocess(), False, file=root / "net.onnx")
    features = made(
        "features", cache_features, data, model, "net", ["t2", "t7"], "linear", Augmentation(), "quick", 0
    )
    (root / "heads").mkdir()
    for index in (1, 2):
        cached = np.load(features / f"features{index}.npy")[:1500]
        onnx.save(nets.linear_head(cached, arrays["y_train"]), root / f"heads/head{index}.onnx")
    levels = {
        p: made(f"levels-{p}", make_levels, data, model, "net", p, [], features, root / "heads")
        for p in ("fp32", "int8")
    }
    scores = {p: made(f"scores-{p}", score, data, folder) for p, folder in levels.items()}
    return SimpleNamespace(
        root=root, data=data, prepared=open_prepared(data), model=model, levels=levels, scores=scores
    )


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with boards.sshd(tmp_path_factory.mktemp("sshd")) as device:
        yield device


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A finished run of the whole workflow, with names that a shell, page or spreadsheet could misread."""
    folder = tmp_path_factory.mktemp("a project; 'quoted'")
    arrays = nets.fashion(1500, 2000)
    arrays["classes"] = np.array(["</script><img src=x onerror=alert(1)>", "=1+1", *arrays["classes"][2:]])
    arrays["x_test"][0], arrays["y_test"][0] = arrays["x_train"][0], arrays["y_train"][0]
    np.savez(folder / "my data.npz", **arrays)
    onnx.save(
        nets.residual_net(arrays["x_train"], arrays["y_train"], width=24, blocks=6), folder / "rival.onnx"
    )
    trained = {"architecture": "c2f_a", "width": 0.125, "epochs": 2, "batch_size": 32}
    config = {
        "datasets": {"it's $HOME": {"path": "my data.npz"}},
        "models": {
            "net": trained | {"heads": {"steps": 40}, "scouts": {"sizes": [0.2], "steps": 40}},
            "=rival&amp;": {"file": "rival.onnx", "exits": "none", "published_top1": 0.86},
        },
        "devices": {"local": {"timing": QUICK_TIMING}},
        "runtimes": ["onnxruntime", "opencv"],
        "lambdas": [0.8],
        "max_accuracy_drop": 0.03,
        "search": {"evaluations": 8},
        "report": {"scenarios": {"<i>careful": [0.99, 0.01, 0]}},
    }
    configure(folder, config)
    done, bundle = offramp(folder, "run"), folder / "results/deploy/it's $HOME/local"
    return SimpleNamespace(folder=folder, printed=done.stdout, progress=done.stderr, bundle=bundle)
