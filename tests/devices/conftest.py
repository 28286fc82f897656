import numpy as np
import pytest

from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Plan
from offramp.config.device import Device
from offramp.devices import board
from offramp.devices.bench import Subject, open_bench
from support.boards import Interpreter
from support.projects import QUICK_TIMING


@pytest.fixture
def python(tmp_path):
    return Interpreter(tmp_path)


@pytest.fixture
def remote(sshd, python, tmp_path, monkeypatch):
    """The settings of a board behind the real sshd."""
    monkeypatch.setattr(board, "RETRY_PAUSES_S", (0, 0))
    workdir = str(tmp_path / 'a "work" dir; touch hacked')
    return sshd | {"python": python.path, "workdir": workdir, "timing": QUICK_TIMING | {"cool_down_s": 0}}


@pytest.fixture
def bench_on(tmp_path):
    (tmp_path / "out").mkdir()
    return lambda settings: open_bench("board", Device(**settings), tmp_path, tmp_path / "out")


@pytest.fixture
def subject(net, tmp_path):
    write_bundle(
        tmp_path / "bundle", Plan.alone("net"), Library([net.levels["fp32"]], "fp32"), Target("onnxruntime")
    )
    np.save(tmp_path / "images.npy", net.prepared.test.images[:4])
    return Subject("net", tmp_path / "bundle", tmp_path / "images.npy", tmp_path / "images.npy")
