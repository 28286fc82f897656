"""A video stands in for the camera. Its frames are plain colours, so the right answers are known."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from offramp.home import HOME
from support import colours
from support.boards import installed
from support.projects import QUICK_TIMING, configure, offramp


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    colours.write_photos(folder, each=100)
    (folder / "net.onnx").write_bytes(colours.colour_net().SerializeToString())
    config = {
        "datasets": {"set": "photos"},
        "models": {"net": {"file": "net.onnx", "exits": "none", "scouts": "none"}},
        "devices": {"local": {"timing": QUICK_TIMING}},
        "precisions": ["fp32"],
    }
    configure(folder, config)
    offramp(folder, "run", "results/deploy/set/local/job.json")
    return folder / "results/deploy/set/local"


def camera(*arguments, python=sys.executable):
    command = [python, HOME / "examples/camera.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def filmed(file, frames):
    video = cv2.VideoWriter(str(file), cv2.VideoWriter_fourcc(*"FFV1"), 10, (64, 48))
    for frame in frames:
        video.write(np.full((48, 64, 3), frame[::-1], np.uint8))
    video.release()
    return file


@pytest.mark.parametrize("old", [False, True], ids=["this Python", "Python 3.8 without offramp"])
def test_each_frame_gets_its_class_or_unknown(old, bundle, tmp_path):
    python = installed("OFFRAMP_TEST_PYTHON38") if old else sys.executable
    video = filmed(tmp_path / "video.avi", [*colours.COLOURS.values(), (128, 128, 128)])
    done = camera(bundle, video, python=python)
    assert done.returncode == 0, done.stderr
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    assert [(int(line[0]), line[1]) for line in lines] == list(enumerate([*colours.NAMES, "unknown"]))


def test_the_audit_warns_once_for_each_unusual_stretch(bundle, tmp_path):
    video = filmed(tmp_path / "video.avi", 70 * [colours.COLOURS["red"]])
    done = camera(bundle, video, "--audit-every", "30")
    assert len(done.stdout.splitlines()) == 70
    assert done.stderr.count("red less blue") == 2


def test_a_source_that_is_no_file_must_not_end(bundle, tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), np.zeros((48, 64, 3), np.uint8))
    done = camera(bundle, tmp_path / "%d.png")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 1)
    assert "has stopped sending frames" in done.stderr


def test_a_wrong_bundle_or_source_is_named(bundle, tmp_path):
    assert "is not a bundle" in camera(tmp_path, tmp_path / "absent.avi").stderr
    assert "No frame comes from" in camera(bundle, tmp_path / "absent.avi").stderr
