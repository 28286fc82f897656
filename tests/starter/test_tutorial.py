"""The tutorial's own commands, on small images and with a video for the camera."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from offramp.home import HOME
from support import nets
from support.projects import write_images

pytestmark = pytest.mark.long
PROGRAMS = os.environ.get("OFFRAMP_TEST_PROGRAMS", Path(sys.executable).parent)
"""tests/install_demo.sh names those of a fresh install."""


def test_the_tutorial_leads_from_photos_to_a_camera(tmp_path):
    arrays = nets.fashion(400, 400)
    names = np.char.replace(arrays["classes"], "/", " ")
    for split in ("train", "test"):
        write_images(tmp_path / "photos" / split, arrays[f"x_{split}"], names[arrays[f"y_{split}"]])
    # Training tools number the classes in the sorted order of their folders.
    numbers = np.argsort(np.argsort(names))[arrays["y_train"]]
    onnx.save(nets.residual_net(arrays["x_train"], numbers), tmp_path / "mine.onnx")
    frames = [
        cv2.resize(image, (112, 112), interpolation=cv2.INTER_NEAREST) for image in arrays["x_test"][:40]
    ]
    cv2.imwrite(str(tmp_path / "photo.jpg"), frames[0])
    video = cv2.VideoWriter(
        str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (112, 112), False
    )
    for frame in frames:
        video.write(frame)
    video.release()
    shutil.copy(HOME / "examples/camera.py", tmp_path)

    on_the_host = (HOME / "docs/tutorial.md").read_text().partition("## 2.")[2].partition("## 5.")[0]
    env = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    init, run, predict, camera = (
        subprocess.run(
            re.sub(" 0$", " clip.avi", command),
            shell=True,
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
        )
        for command in re.findall("```sh\n(.*)\n```", on_the_host)
    )
    for done in (init, run, predict, camera):
        assert done.returncode == 0, done.stderr
    assert "results/deploy/photos/local" in run.stdout
    answers = [line.split("\t")[1] for line in camera.stdout.splitlines()]
    assert np.mean(answers == names[arrays["y_test"][:40]]) > 0.5
    assert predict.stdout.split("\t")[1] == answers[0]

    log = min((tmp_path / ".snakemake/log").iterdir()).read_text()
    assert log.index("(Rule: deploy)") < log.index("rule tune:")
