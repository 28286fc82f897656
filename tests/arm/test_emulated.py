"""Bundles, and the whole pipeline through a real sshd, on the boards of .ci/emulate-boards."""

import json
import subprocess

import numpy as np
import onnx
import pytest

from offramp.agent.board import emulator
from offramp.data.prepared import open_prepared
from offramp.proof.paired_bound import loss_bound
from offramp.stored import read_json
from support import nets
from support.boards import installed
from support.bundles import bundled
from support.projects import QUICK_TIMING, configure, offramp, summary

# The small model alone loses a little more than this, so a cascade ships.
BUDGET = 0.04
MACHINES = {"pi4": "aarch64", "xu4": "armv7l"}
ANSWERS = """
import json, numpy, sys
from run import Cascade
print(json.dumps([(p.tolist(), level) for p, level in map(Cascade(), numpy.load(sys.argv[1]))]))
"""


def python_of(board):
    return installed("OFFRAMP_TEST_BOARDS") / board / "python"


def answers_on(board, bundle, images, scratch):
    np.save(scratch / "images.npy", images)
    command = [python_of(board), "-c", ANSWERS, scratch / "images.npy"]
    return map(np.array, zip(*json.loads(subprocess.check_output(command, cwd=bundle)), strict=True))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One project serves all boards, so that the host's jobs run once."""
    folder, arrays = tmp_path_factory.mktemp("arm"), nets.fashion(1000, 400)
    np.savez(folder / "data.npz", **arrays)
    for name, size in {"small": {"width": 4, "blocks": 0}, "big": {"width": 8, "blocks": 2}}.items():
        onnx.save(nets.residual_net(arrays["x_train"], arrays["y_train"], **size), folder / f"{name}.onnx")
    return folder


def test_this_machine_is_not_taken_for_an_emulator():
    assert not emulator()


@pytest.mark.long
@pytest.mark.parametrize(
    ("board", "runtime"), [("pi4", "onnxruntime"), ("pi4", "litert"), ("pi4", "ncnn"), ("xu4", "opencv")]
)
def test_early_exits_give_the_hosts_fp32_answers(board, runtime, net, tmp_path):
    _, host = bundled(net, tmp_path / "bundle", runtime=runtime)
    probabilities, levels = answers_on(board, tmp_path / "bundle", net.prepared.test.images[:100], tmp_path)
    assert set(levels) == {0, 1, 2}
    assert levels.tolist() == host.exits[:100].tolist()
    assert probabilities.argmax(axis=1).tolist() == host.answers[:100].tolist()
    assert probabilities == pytest.approx(host.probabilities[:100], abs=1e-4)


@pytest.mark.long
@pytest.mark.parametrize(
    ("board", "runtime", "precisions"),
    [
        ("pi4", "onnxruntime", ["fp32", "int8"]),
        ("pi4", "litert", ["fp32", "int8"]),
        ("xu4", "opencv", ["fp32"]),
    ],
)
def test_the_recommended_bundles_own_answers_meet_its_bound(
    board, runtime, precisions, sshd, folder, tmp_path
):
    device = {"python": str(python_of(board)), "workdir": str(tmp_path / "board"), "timing": QUICK_TIMING}
    config = {
        "datasets": {"fashion": "data.npz"},
        "models": {name: {"file": f"{name}.onnx", "exits": "none"} for name in ("small", "big")},
        "devices": {runtime: sshd | device},
        "runtimes": [runtime],
        "precisions": precisions,
        "reference": "big",
        "max_accuracy_drop": BUDGET,
        "lambdas": [],
    }
    configure(folder, config)
    printed, results = offramp(folder, "run").stdout, folder / "results"
    for name in ("small", "big"):
        for precision in precisions:
            costs = read_json(results / f"models/{name}/costs/{runtime}/{runtime}/{precision}/costs.json")
            assert (costs["about"]["board"], costs["skipped"]) == (f"emulated {MACHINES[board]}", {})

    bundle = results / "deploy/fashion" / runtime
    manifest, proof = (
        read_json(bundle / "manifest.json"),
        open_prepared(results / "datasets/fashion/data").proof,
    )
    probabilities, levels = answers_on(board, bundle, proof.images, tmp_path)
    source = nets.run(onnx.load(folder / "big.onnx"), np.float32(proof.images[:, None, ..., 0]) / 255)
    right, was_right = probabilities.argmax(axis=1) == proof.labels, source.argmax(axis=1) == proof.labels
    bound = loss_bound((was_right & ~right).sum(), (right & ~was_right).sum(), len(proof), 0.9)
    print(f"{manifest['precision']}, answers by level {np.bincount(levels)}: a bound of {bound:.4f}")
    assert manifest["precision"] == "int8" or set(levels) == {0, 1}
    assert BUDGET >= bound == pytest.approx(manifest["provenance"]["loss_bound"])

    assert "emulated by qemu-" in printed
    assert manifest["provenance"]["latency_ms"] is None
    assert {row["emulator"][:5] for row in summary(folder)} == {"qemu-"}
