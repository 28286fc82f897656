import shutil

import cv2
import numpy as np
import pytest

from offramp.cascade.scores import UNLABELLED
from offramp.config.dataset import Source
from offramp.data.prepared import open_prepared
from offramp.data.unlabelled import roles
from offramp.data.unlabelled.answers import OTHER_CLASS, read_answers
from offramp.data.unlabelled.frames import Frame
from offramp.data.unlabelled.store import unlabelled_names
from offramp.errors import OfframpError
from offramp.jobs.data.prepare import prepare
from offramp.stored import write_json
from support.projects import write_images


def noise(count, seed):
    return np.random.default_rng(seed).integers(0, 256, (count, 8, 8, 3), np.uint8)


def film(path, frames, colour=(200, 0, 0)):
    """Its frames grow greener. `colour` is in RGB."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 32))
    for number in range(frames):
        writer.write(np.full((32, 32, 3), (colour[2], colour[1] + 4 * number, colour[0]), np.uint8))
    writer.release()


@pytest.fixture
def photos(tmp_path):
    for seed, split in enumerate(("train", "test")):
        write_images(tmp_path / "photos" / split, noise(40, seed), ["cat", "dog"] * 20)
    write_images(tmp_path, noise(500, 2), ["frames"] * 500)
    return tmp_path


def prepared(root, classes=None, **source):
    (out := root / f"out{len(list(root.glob('out*')))}").mkdir()
    prepare(out, "set", Source(**source), 0, classes=classes)
    return open_prepared(out), out


def test_unlabelled_images_are_learnt_from_or_held_out_and_never_both(photos):
    plain, _ = prepared(photos, path=photos / "photos")
    data, out = prepared(photos, path=photos / "photos", unlabelled=photos / "frames")
    np.testing.assert_array_equal(data.train.images, plain.train.images)
    np.testing.assert_array_equal(data.test.images, plain.test.images)
    held = data.val.images[data.val.labels == UNLABELLED]
    stored = sorted(image.tobytes() for image in (*held, *data.all_train.images[len(data.train) :]))
    assert stored == sorted(image[..., ::-1].tobytes() for image in noise(500, 2))
    assert len(data.proof) >= 0.6 * (len(data.val) + len(data.test))
    assert len(data.design.labelled) == len(plain.val)
    for name, row in unlabelled_names(out)[1].items():
        np.testing.assert_array_equal(data.val.images[row], cv2.imread(name)[..., ::-1])


def test_an_archive_or_a_folder_inside_the_photos_gives_as_much(photos):
    expected, _ = prepared(photos, path=photos / "photos", unlabelled=photos / "frames")
    archive = shutil.make_archive(photos / "packed", "zip", photos / "frames")
    zipped, _ = prepared(photos, path=photos / "photos", unlabelled=archive)
    inside = shutil.move(photos / "frames", photos / "photos/train/camera")
    nested, _ = prepared(photos, path=photos / "photos", unlabelled=inside)
    for data in (zipped, nested):
        assert (data.classes, len(data.val), len(data.all_train)) == (
            ["cat", "dog"],
            len(expected.val),
            len(expected.all_train),
        )


def test_copies_of_labelled_images_prove_nothing(photos):
    shutil.copytree(photos / "photos/train", photos / "frames/again")
    data, _ = prepared(photos, path=photos / "photos", unlabelled=photos / "frames")
    assert len(data.unlabelled) + np.sum(data.val.labels == UNLABELLED) == 500


def test_a_few_videos_are_only_learnt_from(photos, caplog):
    film(photos / "clip.AVI", 40)
    data, _ = prepared(photos, path=photos / "photos", unlabelled=photos / "clip.AVI")
    assert UNLABELLED not in data.val.labels
    expected = [(200, green, 0) for green in range(0, 160, 20)]
    np.testing.assert_allclose(data.unlabelled.mean(axis=(1, 2)), expected, atol=4)
    assert "only learnt from" in caplog.text


def test_a_held_out_video_gives_one_frame_and_none_to_learn_from(tmp_path):
    (tmp_path / "clips").mkdir()
    for index in range(30):
        film(tmp_path / f"clips/{index}.avi", 11, (8 * index, 0, 0))
    write_json(tmp_path / "classes.json", {"classes": ["a", "b"]})
    data, _ = prepared(tmp_path, tmp_path, unlabelled=tmp_path / "clips")
    learnt, held = (
        np.rint(images[..., 0].mean(axis=(1, 2)) / 8).tolist()
        for images in (data.unlabelled, np.concatenate([data.val.images, data.test.images]))
    )
    assert sorted([*set(learnt), *held]) == list(range(30))
    assert len(learnt) == 3 * len(set(learnt))
    assert (data.has_labels, data.classes, len(data.train)) == (False, ["a", "b"], 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [("one.avi", "it has 1 separate"), ("broken.mp4", "not a video"), ("notes.txt", "no images or videos")],
)
def test_what_cannot_be_used_is_named(name, message, tmp_path):
    film(tmp_path / "one.avi", 20)
    for other in ("broken.mp4", "notes.txt"):
        (tmp_path / other).write_text("text")
    write_json(tmp_path / "classes.json", {"classes": ["a", "b"]})
    with pytest.raises(OfframpError, match=message):
        prepared(tmp_path, tmp_path, unlabelled=tmp_path / name)


def test_most_images_keep_their_role_as_more_come_and_long_videos_are_thinned_first(monkeypatch):
    stills = [Frame(str(index), str(index), None) for index in range(1200)]
    before, after = (set(roles.roles(stills[:count], 3000, 100, 0)["val"]) for count in (1000, 1200))
    assert len(before - after) < 0.03 * len(before)
    monkeypatch.setattr(roles, "MOST_LEARNT", 500)
    video = [Frame(f"v#{number}", "v", None, number) for number in range(5000)]
    learnt = roles.roles(stills[:1000] + video, 3000, 100, 0)["train"]
    assert (len(learnt), sum(frame.group == "v" for frame in learnt)) == (500, 300)


NAMES = ["frames/a/1.jpg", "frames/b/1.jpg", "frames/Été.jpg", "clip.mp4#12", "=x.png"]
CLASSES = ["Red Apple", "pear", "-1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("path,label\nframes/a/1.jpg,pear\nframes/b/1.jpg,\nclip.mp4#12,(none)", {0: 1, 3: OTHER_CLASS}),
        ("My labels\n\nPath;Label\nC:\\data\\Frames\\b\\1.JPG; red  apple\n;\n", {1: 0}),
        ("frames/a/1.jpg,pear\nE\u0301te\u0301.jpg,Red Apple", {0: 1, 2: 0}),
        ("path,label\n'=x.png,'-1\nframes/c/1.jpg,pear", {4: 2}),
        ("path,label\n", {}),
        ("", {}),
    ],
)
def test_answers_are_read_as_people_save_them(text, expected, tmp_path):
    (tmp_path / "answers.csv").write_text(text, "utf-8")
    assert read_answers(tmp_path / "answers.csv", NAMES, CLASSES) == {
        NAMES[at]: c for at, c in expected.items()
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.jpg,pear", "could be frames/a/1.jpg or frames/b/1.jpg"),
        ("a/1.jpg,peer", "Did you mean pear"),
        ("a/1.jpg,pear\nframes/a/1.jpg,Red Apple", "lines 2 and 3 give frames/a/1.jpg two labels"),
        ("other.jpg,pear", "no line names an unlabelled image"),
    ],
)
def test_unclear_answers_are_refused(rows, message, tmp_path):
    (tmp_path / "answers.csv").write_text(f"path,label\n{rows}")
    with pytest.raises(OfframpError, match=message):
        read_answers(tmp_path / "answers.csv", NAMES, CLASSES)


def test_labelled_test_images_are_never_dropped_by_split_unlabelled(photos):
    with pytest.raises(OfframpError, match="it has labelled test images, so remove split: unlabelled"):
        prepared(photos, path=photos / "photos", unlabelled=photos / "frames", split="unlabelled")
