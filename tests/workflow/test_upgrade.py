"""What an upgrade keeps, and what it must not."""

import io
import shutil
import subprocess
import tarfile

import cv2
import numpy as np
import pytest

from offramp.data.prepared import open_prepared
from offramp.home import HOME
from support.projects import QUICK_TIMING, configure, write_images
from support.workspace import Workspace

pytestmark = pytest.mark.long
TRAINED, DATA, SURVEY = "models/net/trained", "datasets/photos/data", "datasets/photos/survey"
TARGET = f"results/{TRAINED}/job.json"
PHOTOS = 120


def install_1a22c05(workspace):
    archive = subprocess.run(["git", "archive", "1a22c05"], cwd=HOME, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(workspace.code, filter="data")


def upgrade(workspace, folder):
    copy = workspace.copy(folder)
    shutil.rmtree(copy.code)
    copy.install()
    return copy


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A whole run of commit 1a22c05."""
    old = Workspace.new(tmp_path_factory.mktemp("finished"))
    shutil.rmtree(old.code)
    install_1a22c05(old)
    old.set("models.net.exits", "none")
    old.run()
    return old


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A model that commit 1a22c05 trained on photos of several shapes. Each one's grey level is its own."""
    old = Workspace(tmp_path_factory.mktemp("earlier"))
    install_1a22c05(old)
    greys = 2 * np.random.default_rng(0).permutation(PHOTOS)
    photos = [np.full((40 + grey % 3 * 8, 48, 3), grey, np.uint8) for grey in greys]
    write_images(old.folder / "photos", [cv2.circle(p, (3, 3), 2, (255,) * 3) for p in photos], greys // 120)
    net = {"architecture": "c2f_a", "width": 0.125, "epochs": 1, "batch_size": 32, "exits": "none"}
    config = {"datasets": {"photos": {"path": "photos"}}, "models": {"net": net}, "precisions": ["fp32"]}
    configure(old.folder, config | {"devices": {"local": {"timing": QUICK_TIMING}}, "lambdas": [0.5]})
    old.run(TARGET)
    return old


@pytest.fixture
def upgraded(earlier, tmp_path):
    return upgrade(earlier, tmp_path / "copy")


def greys(images):
    return set(np.median(images, axis=(1, 2, 3)))


def trained_on(workspace):
    return greys(np.load(workspace.folder / "results" / DATA / "train.images.npy"))


def held_out(workspace):
    data = open_prepared(workspace.folder / "results" / DATA)
    return greys(data.val.images) | greys(data.test.images)


def test_a_whole_results_folder_keeps_its_model_its_costs_and_the_users_files(finished, tmp_path):
    workspace = upgrade(finished, tmp_path / "copy")
    results = workspace.folder / "results"
    mine = {folder / "mine.txt" for folder in results.glob("**/") if ".metadata" not in folder.parts}
    for file in mine:
        file.write_text("mine")
    assert {"deploy/photos/local", "report"} <= workspace.run()
    for job in (TRAINED, *(f"models/{name}/costs/local/onnxruntime/fp32" for name in ("net", "given"))):
        assert workspace.record(job)["outputs"] == finished.record(job)["outputs"]
        assert job not in workspace.made
    assert set(results.rglob("mine.txt")) == mine
    assert not list(results.rglob("*.kept-*"))
    assert workspace.run() == set()


def test_a_model_of_an_earlier_version_is_kept_until_it_is_forced(earlier, upgraded):
    (upgraded.folder / "results" / DATA / "notes.txt").write_text("mine")
    upgraded.run(f"results/{DATA}/job.json")
    assert upgraded.made == {SURVEY, DATA}
    assert upgraded.run("results/models/net/exported/job.json") - upgraded.made == {TRAINED}
    assert upgraded.record(TRAINED)["outputs"] == earlier.record(TRAINED)["outputs"]
    assert "resized or decoded in another way" in upgraded.record(TRAINED)["warnings"][0]
    assert held_out(upgraded) == set(range(0, 2 * PHOTOS, 2)) - trained_on(earlier)
    assert [file.name for file in upgraded.folder.glob("results/**/*.txt")] == ["notes.txt"]
    assert not list(upgraded.folder.glob("results/**/*.kept-*"))
    assert f"offramp run --forcerun {TARGET}" in upgraded.done.stderr
    upgraded.run(TARGET, "--forcerun", TARGET)
    assert upgraded.made == {TRAINED}
    assert "made_by" not in upgraded.record(TRAINED)


def test_a_model_is_trained_again_if_new_code_holds_out_its_training_images(earlier, upgraded):
    upgraded.edit("data/splits.py", "_old = stratified")
    upgraded.edit("data/splits.py", "stratified = lambda a, b, seed, *c: _old(a, b, seed + 1, *c)")
    upgraded.run(TARGET)
    assert held_out(upgraded) & trained_on(earlier)
    assert upgraded.made == {SURVEY, DATA, TRAINED}


def test_new_code_keeps_the_training_and_the_measurements(workspace):
    for file in ("models/train.py", "devices/bench.py"):
        workspace.edit(file, "CHANGED = 1")
    assert {TRAINED, "models/net/costs/local/onnxruntime/fp32"} <= workspace.run()
    assert workspace.made == {"deploy/photos/local", "report"}
    assert workspace.run() == set()


def test_a_held_out_image_more_trains_no_base_model(workspace):
    workspace.darken("photos/test/7/new.png")
    assert workspace.run(TARGET) == {DATA, TRAINED}
    assert workspace.made == {DATA}
