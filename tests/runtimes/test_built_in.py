import json
import subprocess
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from scipy.special import log_softmax

from offramp.agent.run import RUNTIMES, BundleError, Cascade
from offramp.config.device import BuiltIn, Device
from offramp.errors import Unsupported
from offramp.graphs.inference import Runner
from offramp.graphs.shrinking import behind_shrinker
from offramp.runtimes.table import BUILT_IN, runtime_of
from support import mobile
from support.bundles import answers, bundle_alone, bundled

DEBIAN = "/usr/bin/python3"
PHOTOS = np.random.default_rng(0).integers(0, 256, (3, 7, 9, 3), np.uint8).repeat(10, 1).repeat(10, 2)


def test_the_config_the_table_and_run_py_know_the_same_runtimes():
    assert set(get_args(BuiltIn)) == BUILT_IN.keys() == RUNTIMES.keys()


@pytest.mark.parametrize("runtime", ["litert", "ncnn", "opencv"])
def test_a_compiled_cascade_gives_the_hosts_answers(net, tmp_path, runtime):
    _, expected = bundled(net, tmp_path, runtime=runtime)
    probabilities, levels = answers(tmp_path, net.prepared.test.images)
    assert levels.tolist() == expected.exits.tolist()
    assert probabilities == pytest.approx(expected.probabilities, abs=1e-4)


@pytest.mark.parametrize("runtime", BUILT_IN)
def test_a_scout_for_photos_runs_behind_its_shrinker(tmp_path, runtime):
    model = behind_shrinker(mobile.net(48), PHOTOS.shape[1:])
    probabilities, _ = answers(bundle_alone(model, tmp_path, runtime), PHOTOS)
    assert np.log(probabilities) == pytest.approx(log_softmax(Runner(model)(PHOTOS)[0], axis=1), abs=1e-2)


def test_debians_opencv_runs_that_scout_too(tmp_path):
    if not Path(DEBIAN).exists() or subprocess.run([DEBIAN, "-c", "import cv2"]).returncode:
        pytest.skip("needs the system's OpenCV: apt install python3-opencv")
    model = behind_shrinker(mobile.net(48), PHOTOS.shape[1:])
    np.save(tmp_path / "x.npy", PHOTOS[0])
    code = "import numpy, run; numpy.save('y', run.Cascade()(numpy.load('x.npy')).probabilities)"
    subprocess.run([DEBIAN, "-c", code], cwd=bundle_alone(model, tmp_path, "opencv"), check=True)
    expected = log_softmax(Runner(model)(PHOTOS[:1])[0][0])
    assert np.log(np.load(tmp_path / "y.npy")) == pytest.approx(expected, abs=1e-2)


def test_ncnn_has_no_int8(net, tmp_path):
    with pytest.raises(Unsupported, match="only FP32"):
        bundled(net, tmp_path, "int8", runtime="ncnn")


def test_a_bundle_says_so_if_it_lacks_a_runtimes_files(net, tmp_path):
    bundled(net, tmp_path)
    with pytest.raises(BundleError, match="not built for ncnn"):
        Cascade(tmp_path, "ncnn")


def test_a_litert_bundle_with_the_manifest_of_an_earlier_version_opens(net, tmp_path):
    _, expected = bundled(net, tmp_path, runtime="litert")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    for stage in manifest["stages"]:
        (stage["litert_file"],) = stage.pop("compiled")
    _, levels = answers(tmp_path, net.prepared.test.images, manifest=manifest)
    assert levels.tolist() == expected.exits.tolist()


@pytest.mark.parametrize("runtime", BUILT_IN)
def test_a_remedy_for_a_board_installs_into_a_virtual_environment(runtime):
    remedy = runtime_of(runtime).remedy(Device(ssh="pi"))
    assert "python3 -m venv" in remedy
    assert "`python: ~/venv/bin/python`" in remedy
