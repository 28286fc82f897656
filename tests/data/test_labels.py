"""Which class and split each file gets. Listing reads no pixels, so the images here are empty files."""

import csv
import shutil
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offramp.config.dataset import Source
from offramp.data import sources
from offramp.data.arrays.conversion import as_labels
from offramp.data.labels.folders import places
from offramp.data.labels.tables import table_rows
from offramp.data.listing import listed
from offramp.errors import OfframpError

PETS = ("cat", "dog")


def make(root, *images, **tables):
    for name in images:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name, text in tables.items():
        (root / f"{name}.csv").write_text(text, "utf-8")
    return root


def read(root, path=".", **options):
    return {str(i.file.relative_to(root)): (i.split, i.label) for i in listed(root / path, **options)}


@pytest.mark.parametrize(
    ("train", "held_out", "split"),
    [
        ("training_set/{}", "test_set/{}", "test"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}", "test"),
        ("Train_Images/{}", "Validation Images/{}", "val"),
        ("zip/TrainData/{}", "zip/testset/{}", "test"),
        ("train2017/images/{}", "val2017/{}", "val"),
        ("1-train/{}/video", "2-hold_out/{}/video", "test"),
        ("pets_train/{}", "final_test/{}", "test"),
        ("train_test/train/{}", "train_test/eval/{}", "val"),
        ("{}/train", "{}/test", "test"),
    ],
)
def test_split_folders_are_known_by_any_usual_name(train, held_out, split, tmp_path):
    expected = {
        f"{folder.format(pet)}/a.png": (own, pet)
        for (folder, own), pet in product([(train, "train"), (held_out, split)], PETS)
    }
    assert read(make(tmp_path, *expected)) == expected


@settings(derandomize=True)
@given(
    st.sets(
        st.sampled_from(["train", "test_tube", "bullet train", "car", "contest", "valid_id", "trainer"]),
        min_size=2,
    ),
    st.sampled_from([(), ("photos",), ("my_test", "photos")]),
    st.sampled_from([{(): ""}, {("train",): "train", ("test_set",): "test"}]),
    st.booleans(),
)
def test_classes_that_sound_like_splits_stay_classes(classes, wrappers, splits, has_videos):
    expected = {
        (*wrappers, *folder, name, *[f"video of {name}"] * has_videos): (split, name)
        for (folder, split), name in product(splits.items(), classes)
    }
    assert {path: place[:2] for path, place in places(expected).items()} == expected


def test_valid_and_invalid_are_classes_and_a_split_may_have_one_class(tmp_path):
    assert set(read(make(tmp_path / "a", "valid/1.png", "invalid/1.png")).values()) == {
        ("train", "valid"),
        ("train", "invalid"),
    }
    make(tmp_path / "b", "train/cat/1.png", "train/dog/1.png", "test/cat/video/1.png")
    assert read(tmp_path / "b")["test/cat/video/1.png"] == ("test", "cat")


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("cat dog test_images", "cat/ has images outside the splits test_images"),
        ("cat dog train/cat train/dog", "outside the splits train"),
        ("training_set test_set", "has no class"),
        ("train/cat train/dog test/unknown", "unknown/a.png has no class"),
        ("train/cat train/dog train_masks/cat train_masks/dog", "both named as the train split"),
        ("train/cat train/dog test/0 test/1", "none of the training images' classes"),
    ],
)
def test_unclear_folders_are_refused(folders, message, tmp_path):
    make(tmp_path, *(f"{folder}/a.png" for folder in folders.split()))
    with pytest.raises(OfframpError, match=message), sources.opened(Source(path=tmp_path), tmp_path):
        pass


def test_what_is_left_out_or_doubtful_is_warned_of(tmp_path, caplog):
    make(tmp_path / "a", "seg_train/cat/1.png", "seg_train/dog/1.png", "seg_pred/seg_pred/1.png")
    assert set(read(tmp_path / "a").values()) == {("train", "cat"), ("train", "dog")}
    assert "Left out 1 images" in caplog.text
    listed(make(tmp_path / "b", *(f"{part}/{pet}/1.png" for part, pet in product(["learn", "check"], PETS))))
    assert "each has the folders cat, dog" in caplog.text
    listed(make(tmp_path / "c", "p1/1.png", "p1/2.png", "p2/3.png", meta="id,label\n1,cat\n2,dog\n3,cat"))
    assert "meta.csv gives others" in caplog.text


def test_held_out_takes_no_training_image(tmp_path):
    make(tmp_path, *(f"{split}/{pet}/1.png" for split, pet in product(["Training set", "val"], PETS)))
    assert read(tmp_path, held_out=True) == {f"val/{pet}/1.png": ("test", pet) for pet in PETS}
    make(tmp_path, list="path,label,subset\nval/cat/1.png,cat,train\nval/dog/1.png,dog,test")
    assert read(tmp_path, "list.csv", held_out=True) == {"val/dog/1.png": ("test", "dog")}
    shutil.rmtree(tmp_path / "val")
    with pytest.raises(OfframpError, match="is in a train split"):
        listed(tmp_path, held_out=True)


@pytest.mark.parametrize(
    "text",
    [
        "image_id,Cat,dog\n01,1,0\n1,0,1",
        "filename, dog, Cat\n01.png, 0.0, 1.0\n1.JPG, 1.0, 0.0",
        ",id,Cat,dog,target\n0,01,TRUE,FALSE,FALSE\n1,1,FALSE,TRUE,FALSE",
        "id,Cat,dog\n01,1.000e+00,0.000e+00\n1,0.000e+00,1.000e+00",
        "id,width,label\n01,640,Cat\n1,480,dog",
        "id,Image Name,label (old),label\n1,01,x,Cat\n01,1,y,dog",
        "file,my export\n\nclass;id\nCat;01\ndog;1",
    ],
)
@pytest.mark.parametrize("way", ["list", "labels", "found"])
def test_a_table_gives_the_same_labels_however_it_is_given(text, way, tmp_path):
    make(tmp_path, "01.png", "1.JPG", table=text)
    options = {"list": {"path": "table.csv"}, "labels": {"labels": tmp_path / "table.csv"}, "found": {}}
    assert read(tmp_path, **options[way]) == {"01.png": ("train", "Cat"), "1.JPG": ("train", "dog")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,width,breed\na,640,pug\nb,480,lab", "line 2 has several values"),
        ("a 0 1\nb 1 0", "line 1 has several values"),
        ("id,breed,male,female\na,pug,1,0\nb,lab,0,1", "several values"),
        ("id,cat,dog\na,1,0\nb,1,1", "line 3 marks 2 classes"),
        ("id,cat,dog\na,0,0\nb,1,0", "line 2 marks 0 classes"),
        ("id,class,label (predicted)\na,cat,dog\nb,dog,dog", "both mean label"),
        ("id,cat,dog\na,1,0\nb,0,?", r"not one-hot: dog on line 3 is '\?'"),
        ("id,label\na,cat\nb,#N/A", "line 3 has the label '#N/A'"),
        ("a.png,NaN\nb.png,3", "line 1 has the label 'NaN'"),
        ("id,label\na,cat\nb,cat.", "look alike"),
        ("a.png,train\nb.png,test", "name splits or files"),
        ("id,label\na,cat\nb,dog\na,dog", "lines 2 and 4 give a.png two labels"),
        ('id,label\na,"cat\nb,dog', "never closed"),
    ],
)
def test_labels_are_never_taken_from_a_doubtful_column(text, message, tmp_path):
    make(tmp_path, "a.png", "b.png", table=text)
    with pytest.raises(OfframpError, match=message):
        listed(tmp_path, tmp_path / "table.csv")


@pytest.mark.parametrize("packed", [False, True])
def test_each_splits_table_labels_its_own_images(packed, tmp_path):
    for split, marks in {"train": ("1,0", "0,1"), "test": ("0,1", "1,0")}.items():
        table = "filename,cat,dog\n0.png,{}\n1.png,{}".format(*marks)
        make(tmp_path / "set" / split, "0.png", "1.png", _classes=table)
    path = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "set") if packed else tmp_path / "set"
    with sources.opened(Source(path=path), tmp_path) as found:
        assert {s: found.labels[rows].tolist() for s, rows in found.splits.items()} == {
            "train": [0, 1],
            "test": [1, 0],
        }


def test_a_tables_name_gives_its_split_and_a_sample_submission_is_no_label(tmp_path):
    make(tmp_path, "images/a.png", "images/b.png", train="id,label\na,cat", test="id,label\nb,dog")
    assert read(tmp_path) == {"images/a.png": ("train", "cat"), "images/b.png": ("test", "dog")}
    (tmp_path / "test.csv").rename(tmp_path / "sample_submission.csv")
    with pytest.raises(OfframpError, match=r"b\.png has no class"):
        listed(tmp_path)


def test_a_label_goes_to_one_of_the_images_with_its_name(tmp_path):
    make(tmp_path, "train/cat/1.png", "train/dog/2.png", "val/1.png", table="1.png,dog")
    found = read(tmp_path, labels=tmp_path / "table.csv")
    assert (found["train/cat/1.png"], found["val/1.png"]) == (("train", "cat"), ("val", "dog"))
    make(tmp_path, "val/1.jpg", table="1,dog")
    with pytest.raises(OfframpError, match=r"could be val/1\.jpg or val/1\.png"):
        listed(tmp_path, tmp_path / "table.csv")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.text("aé01 ,;\t\"'", min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_labels_come_back_as_a_csv_writer_wrote_them(tmp_path_factory, labels, separator, encoding):
    labels = [f"x{label}".strip() for label in labels]
    with (path := tmp_path_factory.mktemp("table") / "t.csv").open(
        "w", newline="", encoding=encoding
    ) as file:
        csv.writer(file, delimiter=separator).writerows([("path", "label"), *enumerate(labels)])
    assert [row.label for row in table_rows(path, None)] == labels


@pytest.mark.parametrize("target", ["unplugged disk", "bird"])
def test_a_broken_link_is_named(target, tmp_path):
    make(tmp_path, "cat/1.png", "dog/1.png")
    (tmp_path / "bird").symlink_to(target)
    with pytest.raises(OfframpError, match=f"bird is a link to {target}, which is not there"):
        listed(tmp_path)


def test_labels_in_an_array_that_are_class_names_are_not_read_as_numbers():
    labels, _ = as_labels({"y": np.array(["01", "010", "00"])}, np.array(["01", "010", "00"]))
    assert labels["y"].tolist() == [0, 1, 2]


def test_a_file_with_no_header_has_one_separator(tmp_path):
    make(tmp_path, "a\tb.png", "c.png")
    (tmp_path / "labels.txt").write_text("a\tb.png,cat\nc.png,dog")
    assert [item.label for item in listed(tmp_path, tmp_path / "labels.txt")] == ["cat", "dog"]
