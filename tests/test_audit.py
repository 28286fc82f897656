import shutil

import numpy as np
import pytest

from support import nets
from support.projects import offramp, write_images


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Neither the project's model nor its proof has seen these."""
    root, fresh = tmp_path_factory.mktemp("frames"), nets.fashion(1700, 0)["x_train"][1500:]
    for name, images in {"usual": fresh, "turned": np.rot90(fresh, axes=(1, 2)), "few": fresh[:5]}.items():
        write_images(root, images, [name] * len(images))
    return root


def test_fresh_images_pass_and_turned_ones_are_flagged(project, frames):
    usual = offramp(frames, "audit", project.bundle, "usual").stdout
    assert "The promise still applies" in usual
    assert "Not answered as the reference does" in usual
    turned = offramp(frames, "audit", project.bundle, "turned", check=False)
    assert turned.returncode == 1
    assert "The promise may not apply" in turned.stdout


def test_a_bundle_is_audited_away_from_its_project(project, frames, tmp_path):
    printed = offramp(frames, "audit", shutil.copytree(project.bundle, tmp_path / "copy"), "usual").stdout
    assert "The promise still applies" in printed
    assert "as the reference does" not in printed


@pytest.mark.parametrize(("images", "message"), [("few", "These are 5"), ("absent", "No such file")])
def test_what_cannot_be_audited_is_named(project, frames, images, message):
    done = offramp(frames, "audit", project.bundle, images, check=False)
    assert (done.returncode, message in done.stderr) == (1, True)
