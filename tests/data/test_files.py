import shutil

import numpy as np
import pytest
from PIL import Image

from offramp.agent.run import read_image
from offramp.config.dataset import Source
from offramp.data.prepared import SPLITS, open_prepared
from offramp.errors import OfframpError
from offramp.jobs.data.prepare import prepare
from support.projects import write_images

ORANGE = (250, 120, 10)


def fill(folder, names, seed=0, each=10):
    write_images(
        folder,
        np.random.default_rng(seed).integers(0, 256, (each * len(names), 8, 8, 3), np.uint8),
        names * each,
    )


def prepared(tmp_path, **source):
    (tmp_path / "out").mkdir(exist_ok=True)
    prepare(tmp_path / "out", "set", Source(path=tmp_path / "photos", **source), 0)
    return open_prepared(tmp_path / "out")


def sizes(data):
    return [len(getattr(data, split)) for split in SPLITS]


def test_an_unsplit_folder_is_split_and_litter_is_ignored(tmp_path):
    photos = tmp_path / "photos/unzipped"
    fill(photos, ["10", "2"])
    fill(tmp_path / "photos/__MACOSX", ["2"], seed=1)
    for litter in (".DS_Store", "2/._0001.png", "2/Thumbs.db", "README.txt"):
        (photos / litter).write_text("litter")
    (photos / "2/0001.png").rename(photos / "2/Été à Paris.PNG")
    shutil.copy(photos / "2/0003.png", photos / "2/copy.png")
    data = prepared(tmp_path)
    assert (data.classes, sizes(data), data.image_shape, data.came_split) == (
        ["2", "10"],
        [12, 4, 4],
        (8, 8, 3),
        False,
    )


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["train", "val", "test"], [20, 20, 20]),
        (["Training", "Validation"], [20, 10, 10]),
        (["train", "TEST"], [20, 10, 10]),
    ],
)
def test_named_splits_are_kept(folders, expected, tmp_path):
    for seed, name in enumerate(folders):
        fill(tmp_path / "photos" / name, ["cat", "dog"], seed)
    data = prepared(tmp_path)
    assert (sizes(data), data.came_split) == (expected, True)
    assert np.array_equal(data.train.images[0], Image.open(tmp_path / "photos" / folders[0] / "cat/0000.png"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: (
            "My photos\n\n" + text.replace(",", ";").replace("/", "\\").replace("\n", "\r\n;;\r\n")
        ).encode("utf-8-sig"),
        lambda text: (
            text.replace("path,label,split", "Filename, Class, Split")
            .replace(",7,", ",7.0,")
            .replace(",train", ",Train")
            .encode()
        ),
    ],
    ids=["clean", "from a spreadsheet", "other words"],
)
def test_a_csv_lists_the_same_data_as_folders(saved, tmp_path):
    for seed, split in enumerate(["train", "test"]):
        fill(tmp_path / "photos" / split, ["7", "été"], seed)
    files = sorted(path.relative_to(tmp_path) for path in tmp_path.rglob("*.png"))
    (tmp_path / "list.csv").write_bytes(
        saved("path,label,split\n" + "".join(f"{f},{f.parts[2]},{f.parts[1]}\n" for f in files))
    )
    prepared(tmp_path)
    prepare(tmp_path, "set", Source(path=tmp_path / "list.csv"), 0)
    assert all(
        file.read_bytes() == (tmp_path / file.name).read_bytes() for file in (tmp_path / "out").iterdir()
    )
    (tmp_path / files[0]).unlink()
    with pytest.raises(OfframpError, match=r"line \d+ names .*0000.png, which is not a file"):
        prepare(tmp_path, "set", Source(path=tmp_path / "list.csv"), 0)


def test_held_out_images_are_never_trained_on(tmp_path):
    fill(tmp_path / "photos", ["cat", "dog"])
    fill(tmp_path / "new", ["cat", "dog"], seed=1, each=6)
    data = prepared(tmp_path, held_out=tmp_path / "new", source_size=[6, 4])
    assert (sizes(data), data.came_split, data.image_shape) == ([20, 6, 6], True, (6, 4, 3))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("cat/broken.jpg", "broken.jpg is not an image"),
        ("loose.png", "loose.png has no class"),
        ("Cat/a.png", "differ only in case"),
    ],
)
def test_a_stray_file_is_named(file, message, tmp_path):
    fill(tmp_path / "photos", ["cat", "dog"])
    (tmp_path / "photos" / file).parent.mkdir(exist_ok=True)
    (tmp_path / "photos" / file).write_text("not pixels")
    with pytest.raises(OfframpError, match=message):
        prepared(tmp_path)


@pytest.mark.parametrize(
    ("mode", "file"),
    [("RGB", "a.JPG"), ("CMYK", "a.jpg"), ("RGBA", "a.png"), ("P", "a.gif"), ("RGB", "a.webp")],
)
def test_every_colour_mode_reads_as_rgb(mode, file, tmp_path):
    Image.new("RGB", (40, 30), ORANGE).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / file)
    assert np.abs(read_image(tmp_path / file, (8, 8, 3)).astype(int) - ORANGE).max() <= 4


def test_sixteen_bits_are_scaled_and_exif_rotation_is_applied(tmp_path):
    Image.fromarray(np.full((4, 4), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    assert (read_image(tmp_path / "deep.png", (4, 4, 1)) == 128).all()
    sideways, exif = np.zeros((16, 16), np.uint8), Image.Exif()
    sideways[:, :8], exif[0x0112] = 255, 6
    Image.fromarray(sideways).save(tmp_path / "turned.jpg", exif=exif)
    assert (read_image(tmp_path / "turned.jpg", (2, 2, 1))[..., 0] > 128).tolist() == [
        [True, True],
        [False, False],
    ]
