import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offramp.config.dataset import Augmentation, Source
from offramp.data.augment import augmented
from offramp.data.prepared import SPLITS, open_prepared
from offramp.data.splits import stratified
from offramp.errors import OfframpError
from offramp.jobs.data.prepare import prepare
from support.nets import fashion

CLEAN = fashion(100, 80)


def prepared(folder, arrays, seed=0, **source):
    folder.mkdir()
    np.savez(folder / "data.npz", **arrays)
    prepare(folder, "set", Source(path=folder / "data.npz", **source), seed)
    return open_prepared(folder)


def content(data, split):
    return [
        (image.tobytes(), data.classes[label])
        for image, label in zip(getattr(data, split).images, getattr(data, split).labels, strict=True)
    ]


def changed(prefix, change):
    return {key: change(value) if key.startswith(prefix) else value for key, value in CLEAN.items()}


@pytest.mark.parametrize(
    "arrays",
    [
        changed("x_", lambda x: x[:, None]),
        changed("x_", lambda x: x[..., None] / np.float32(255)),
        changed("x_", lambda x: x.astype(np.int64)),
        changed("y_", lambda y: y[:, None]),
        changed("y_", lambda y: np.eye(10)[y]),
        changed("y_", lambda y: CLEAN["classes"][y]),
        {key.replace("x_", "X_"): value for key, value in CLEAN.items()},
    ],
    ids=["channels first", "floats", "int64", "column", "one-hot", "names", "capitals"],
)
def test_arrays_as_people_save_them_give_the_clean_result(arrays, tmp_path):
    loose, clean = prepared(tmp_path / "loose", arrays), prepared(tmp_path / "clean", CLEAN)
    assert all(content(loose, split) == content(clean, split) for split in SPLITS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({key: value for key, value in CLEAN.items() if key != "y_test"}, "has no y_test"),
        (changed("x_", lambda x: x / 127.5 - 1), "Save raw pixels"),
        (changed("y_train", lambda y: y[1:]), "x_train has 100 images, but y_train has 99 labels"),
        (changed("y_", lambda y: y + 1), "Labels count from 0"),
        (changed("classes", lambda names: names.astype(object)), "object arrays"),
        (CLEAN | {"x_test": CLEAN["x_train"][:80]}, r"x_test\[0\] is the same as x_train\[0\]"),
    ],
)
def test_bad_arrays_are_named(arrays, message, tmp_path):
    with pytest.raises(OfframpError, match=message):
        prepared(tmp_path / "bad", arrays)


def test_validation_is_a_seeded_half_of_test(tmp_path):
    first, again, other = (
        prepared(tmp_path / name, CLEAN, seed) for name, seed in {"a": 0, "b": 0, "c": 1}.items()
    )
    source = [
        (x.tobytes(), CLEAN["classes"][y]) for x, y in zip(CLEAN["x_test"], CLEAN["y_test"], strict=True)
    ]
    assert sorted(content(first, "val") + content(first, "test")) == sorted(source)
    assert content(first, "val") == content(again, "val") != content(other, "val")


def test_the_papers_split_is_four_to_one_to_one(tmp_path):
    data = prepared(tmp_path / "a", fashion(100, 20), split="paper")
    assert [len(getattr(data, split)) for split in SPLITS] == [80, 20, 20]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=200), st.floats(0, 1), st.integers(0, 9))
def test_a_split_is_disjoint_and_takes_its_share_of_every_class(labels, share, seed):
    labels = np.array(labels)
    taken, rest = stratified(labels, share, seed)
    assert sorted([*taken, *rest]) == list(range(len(labels)))
    assert (
        np.abs(np.bincount(labels[taken], minlength=6) - share * np.bincount(labels, minlength=6)).max() <= 1
    )


def test_augmentation_gives_every_shift_and_flip_and_nothing_else():
    image = np.zeros((8, 8, 1), np.uint8)
    image[3, 2] = 255
    results = augmented(np.stack([image] * 400), Augmentation(shift=0.125), np.random.default_rng(0))
    places = {tuple(np.argwhere(result[..., 0])[0]) for result in results}
    assert places == {(row, column) for row in (2, 3, 4) for column in (1, 2, 3, 4, 5, 6)}
