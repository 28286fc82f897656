import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offramp.config.dataset import Source
from offramp.data import archives, listing
from offramp.data.prepared import SPLITS, open_prepared
from offramp.data.splits import stratified
from offramp.errors import OfframpError
from offramp.jobs.data.prepare import prepare
from support.projects import write_images


def fill(folder, names, each=10, value=None):
    """Each image is of one colour: its class's place in `names`, its number, and a mark of its folder."""
    count = each * len(names)
    colours = [(value or len(str(folder)), index, index % len(names)) for index in range(count)]
    write_images(folder, np.tile(np.uint8(colours)[:, None, None], (1, 4, 4, 1)), names * each)


def prepared(room, **source):
    (out := room / f"out{len(list(room.glob('out*')))}").mkdir()
    prepare(out, "set", Source(**source), 0)
    assert all(file.is_file() for file in out.iterdir())
    return open_prepared(out)


def labelled_rightly(data):
    return all((getattr(data, s).images[:, 0, 0, 0] == getattr(data, s).labels).all() for s in SPLITS)


def sizes(data):
    return [len(getattr(data, split)) for split in SPLITS]


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
@pytest.mark.parametrize("listed", [False, True])
def test_an_archive_gives_what_its_folder_does(kind, listed, tmp_path):
    fill(photos := tmp_path / "my photos", ["chat", "éléphant"])
    (photos / "notes.csv").write_text("camera,lens\nA,B\n")
    if listed:
        lines = [
            f"{file.relative_to(photos)},new {file.parent.name}\n" for file in sorted(photos.glob("*/*"))
        ]
        (photos / "list.csv").write_text("path,label\n" + "".join(lines), "utf-8")
    plain = prepared(tmp_path, path=photos / "list.csv" if listed else photos)
    packed = prepared(tmp_path, path=shutil.make_archive(tmp_path / "packed", kind, tmp_path, photos.name))
    assert (packed.classes, packed.test.images.tolist()) == (plain.classes, plain.test.images.tolist())


def test_a_zip_from_macos_keeps_its_accents(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("XXtXX\\a.png", "")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(b"XX", "é".encode()))
    archives.unpack(tmp_path / "a.zip", tmp_path)
    assert (tmp_path / "été/a.png").exists()


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ({"name": "../escaped.png"}, "points outside"),
        ({"name": "cat\\..\\..\\escaped.png"}, "points outside"),
        ({"name": "cat", "type": tarfile.SYMTYPE, "linkname": ".."}, "is a link"),
        ({"name": "huge.png", "size": 2**32}, "past the limit"),
    ],
)
def test_an_archive_stays_in_its_folder_and_within_limits(member, message, tmp_path):
    info = tarfile.TarInfo()
    for key, value in member.items():
        setattr(info, key, value)
    (tmp_path / "a.tar").write_bytes(info.tobuf() + bytes(1024))
    (tmp_path / "into").mkdir()
    with pytest.raises(OfframpError, match=message):
        archives.unpack(tmp_path / "a.tar", tmp_path / "into")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "into"]


def test_a_fault_in_an_archive_is_named_by_its_place_there(tmp_path):
    fill(tmp_path / "photos", ["cat", "dog"])
    (tmp_path / "photos/cat/bad.png").write_text("not pixels")
    packed = shutil.make_archive(tmp_path / "a", "zip", tmp_path / "photos")
    with pytest.raises(OfframpError, match=r": a\.zip/cat/bad\.png is not an image"):
        prepared(tmp_path, path=packed)
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(OfframpError, match="damaged"):
        prepared(tmp_path, path=packed)


def flattened(folder, into):
    into.mkdir(parents=True)
    return {
        file.rename(into / f"val_{file.name}").name: file.parent.name for file in sorted(folder.glob("*/*"))
    }


def test_tiny_imagenets_layout(tmp_path):
    root, names = tmp_path / "download/tiny-imagenet-200", ["n01", "n02"]
    fill(root / "train", [f"{name}/images" for name in names], value=1)
    fill(root / "test", ["images"], value=2)
    fill(tmp_path / "val", names, value=3)
    labels = flattened(tmp_path / "val", root / "val/images")
    (root / "val/val_annotations.txt").write_text(
        "".join(f"{f}\t{n}\t0\t3\t9\t9\n" for f, n in labels.items())
    )
    data = prepared(tmp_path, path=root.parent)
    assert (data.classes, sizes(data), labelled_rightly(data)) == (names, [20, 10, 10], True)


@pytest.mark.parametrize(
    ("header", "line"),
    [("", "{file} {label}\n"), ("ImageId,PredictionString\r\n", "{stem},n0000000{label} 1 2 3 4\r\n")],
)
def test_imagenets_validation_lists_make_an_evaluation_only_set(header, line, tmp_path):
    fill(tmp_path / "classes", ["0", "1"])
    labels = flattened(tmp_path / "classes", tmp_path / "val")
    lines = [line.format(file=file, stem=file[:-4], label=label) for file, label in labels.items()]
    (tmp_path / "labels.csv").write_text(header + "".join(lines))
    source = {"held_out": tmp_path / "val", "labels": tmp_path / "labels.csv"}
    data = prepared(tmp_path, **source)
    assert (sizes(data), data.came_split, labelled_rightly(data)) == ([0, 10, 10], True, True)
    assert np.array_equal(data.examples.images, data.val.images[: data.design_images])
    with pytest.raises(OfframpError, match="exits: none"):
        data.to_distil_from("net")
    (tmp_path / "labels.csv").write_text(header + "".join(lines[1:]))
    with pytest.raises(OfframpError, match=r"val_0000\.png has no class"):
        prepared(tmp_path, **source)


@pytest.mark.parametrize(("folder", "expected"), [("Val", [0, 10, 10]), ("train", [12, 4, 4])])
def test_a_lone_split_keeps_its_meaning(folder, expected, tmp_path):
    fill(tmp_path / "photos" / folder, ["cat", "dog"])
    assert sizes(prepared(tmp_path, path=tmp_path / "photos")) == expected


@pytest.mark.parametrize("group", ["folder", r"video(\d+)", "Clip", None])
def test_a_group_stays_in_one_split(group, tmp_path):
    for video in range(1, 31):
        fill(tmp_path / "photos", [f"{'ab'[video % 2]}/video{video}"], each=3, value=video)
    lines = [f"{f},{f.parts[-3]},{f.parts[-2]}\n" for f in sorted(tmp_path.rglob("*.png"))]
    (tmp_path / "list.csv").write_text(f"path,label,{'clip' if group else 'group'}\n" + "".join(lines))
    data = prepared(
        tmp_path, path=tmp_path / ("list.csv" if group in ("Clip", None) else "photos"), group=group
    )
    videos = [set(getattr(data, split).images[:, 0, 0, 2]) for split in SPLITS]
    assert (list(map(len, videos)), len(set.union(*videos))) == ([18, 6, 6], 30)
    assert len(set(zip(data.val_groups, data.val.images[:, 0, 0, 2], strict=True))) == 6
    assert data.largest_group == 3


def test_a_group_in_two_given_splits_is_named(tmp_path):
    for mark, split in enumerate(["train", "test"]):
        fill(tmp_path / "photos" / split, ["cat/video1", "dog/video2"], value=mark + 1)
    with pytest.raises(OfframpError, match="group video1 is in both"):
        prepared(tmp_path, path=tmp_path / "photos", group=r"video\d")
    with pytest.raises(OfframpError, match="is not found in a path"):
        prepared(tmp_path, path=tmp_path / "photos", group="burst")


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.floats(0, 1))
def test_groups_split_to_within_one_of_them(groups, share):
    groups = np.array(groups)
    taken, rest = stratified(groups % 3, share, 0, groups)
    assert sorted([*taken, *rest]) == list(range(len(groups)))
    assert not set(groups[taken]) & set(groups[rest])
    assert abs(len(taken) - share * len(groups)) <= np.bincount(groups).max()


@pytest.mark.parametrize(
    "text",
    [
        "a 1.png sea lion\nb.PNG  sea otter\n",
        "# one note\n# and another\na 1.png;sea lion\n\nb;sea otter\n",
        "Label,Width,File\nsea lion,8,a 1.png\nsea otter,8,b.png\n",
        "path\tscore\tclass\nimages/a 1.png\t1\tsea lion\nimages\\b.png\t1\tsea otter\n",
    ],
)
def test_a_labels_file_is_read_however_it_is_laid_out(text, tmp_path):
    for name in ("a 1.png", "b.png"):
        (tmp_path / name).touch()
    (labels := tmp_path / "labels.txt").write_text(text)
    assert [item.label for item in listing.listed(tmp_path, labels)] == ["sea lion", "sea otter"]


@pytest.mark.parametrize(("text", "cause"), [("a.png,8,cat\n", "several values"), ("cat,a.png\n", "no line")])
def test_an_unclear_labels_file_is_refused(text, cause, tmp_path):
    (tmp_path / "a.png").touch()
    (labels := tmp_path / "labels.txt").write_text(text)
    with pytest.raises(OfframpError, match=cause):
        listing.listed(tmp_path, labels)


@pytest.mark.parametrize(("stored", "typed"), [("\u00e9", "e\u0301"), ("e\u0301", "\u00e9")])
def test_a_list_finds_accents_in_either_form(stored, typed, tmp_path):
    (file := tmp_path / f"{stored}.png").touch()
    (table := tmp_path / "list.csv").write_text(f"path,label\n{typed}.png,cat\n", encoding="utf-8")
    assert [item.file for item in listing.listed(table)] == [file]
