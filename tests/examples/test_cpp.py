import subprocess

import numpy as np
import pytest

from offramp.agent.run import Cascade
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Plan, Step
from offramp.home import HOME
from support.boards import installed


@pytest.fixture(scope="module")
def classify(tmp_path_factory):
    prefix, program = installed("OFFRAMP_TEST_ONNXRUNTIME"), tmp_path_factory.mktemp("cpp") / "classify"
    (header,) = prefix.glob("include/**/onnxruntime_cxx_api.h")
    compiler = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-isystem", header.parent, "-o", program]
    library = ["-L", prefix / "lib", f"-Wl,-rpath,{prefix / 'lib'}", "-lonnxruntime"]
    subprocess.run([*compiler, HOME / "examples/classify.cpp", *library], check=True)
    return lambda model, frames: subprocess.run([program, model], input=frames, capture_output=True)


@pytest.fixture
def bundle(net, tmp_path):
    plan = Plan(
        (Step("net/exit1", 0.95, 1.2), Step("net/exit2", 0.85, 0.7, 0.4), Step("net", None, 0.8, 0.3))
    )
    write_bundle(tmp_path / "bundle", plan, Library([net.levels["fp32"]], "fp32"), Target("onnxruntime"))
    return tmp_path / "bundle"


def test_it_answers_as_run_py_does(classify, bundle, net):
    images = np.array(net.prepared.test.images[:200])
    answers = list(map(Cascade(bundle), images))
    printed = np.loadtxt(classify(bundle / "cascade.onnx", images.tobytes()).stdout.decode().splitlines())
    assert {answer.level for answer in answers} == {0, 1, 2}
    assert printed == pytest.approx(
        np.array([(p.argmax(), p.max(), level) for p, level in answers]), abs=2e-4
    )


def test_a_cut_frame_and_a_missing_model_are_errors(classify, bundle):
    cut, missing = classify(bundle / "cascade.onnx", bytes(800)), classify(bundle / "absent.onnx", b"")
    assert (cut.returncode, missing.returncode) == (1, 1)
    assert b"16 of 784 bytes" in cut.stderr
    assert b"absent.onnx" in missing.stderr
