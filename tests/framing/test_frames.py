"""What run.py makes of a file or a frame, against Pillow."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from offramp.agent import run
from offramp.agent.run import BundleError, fit_image, read_image

METHODS = {"linear": Image.Resampling.BILINEAR, "cubic": Image.Resampling.BICUBIC}
SIDES = st.integers(5, 150)
DEBIAN_PYTHON = Path("/usr/bin/python3")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@given(SIDES, SIDES, st.integers(4, 40), st.integers(0, 9), st.sampled_from(sorted(METHODS)))
def test_a_frame_is_resized_and_cropped_as_torchvision_does(height, width, crop, margin, method):
    assume((height, width) != (crop, crop))
    # Mid greys keep the cubic filter's overshoot from clipping, which depends on the order of the passes.
    frame, side = noise(height, width, 3) // 2 + 64, crop + margin
    size = [int(side * each / min(height, width)) for each in (width, height)]
    left, top = (round((each - crop) / 2) for each in size)
    expected = Image.fromarray(frame).resize(size, METHODS[method]).crop((left, top, left + crop, top + crop))
    actual = fit_image(frame, (crop, crop, 3), {"resize": side, "interpolation": method})
    assert np.abs(actual.astype(int) - expected).max() <= (1 if method == "linear" else 2)


def test_without_smoothing_it_matches_opencv():
    frame = noise(90, 130, 3)
    for method, flag in (("linear", cv2.INTER_LINEAR_EXACT), ("nearest", cv2.INTER_NEAREST_EXACT)):
        actual = fit_image(frame, (20, 26, 3), {"interpolation": method, "antialias": False})
        assert np.abs(actual.astype(int) - cv2.resize(frame, (26, 20), interpolation=flag)).max() <= 1


@pytest.mark.parametrize(("side", "flag"), [(17, cv2.INTER_AREA), (150, cv2.INTER_LINEAR)])
def test_a_bundle_without_a_framing_stretches_as_opencv_does(side, flag):
    frame = noise(90, 130, 3)
    expected = cv2.resize(frame, (side, side), interpolation=flag)
    assert np.abs(fit_image(frame, (side, side, 3)).astype(int) - expected).max() <= 1


def test_every_layout_of_a_frame_gives_the_same_pixels():
    frame, framing = noise(60, 100, 3), {"resize": 18}
    fitted = fit_image(frame, (16, 16, 3), framing)
    assert np.array_equal(fit_image(frame[..., ::-1], (16, 16, 3), framing, bgr=True), fitted)
    for padding in (0, 255):
        padded = np.dstack([frame, np.full((60, 100), padding, np.uint8)])
        assert np.array_equal(fit_image(padded, (16, 16, 3), framing), fitted)
    assert np.array_equal(fit_image(fitted, (16, 16, 3), framing), fitted)
    assert np.array_equal(fit_image(frame[..., 0], (16, 16, 3), framing), fitted[..., [0, 0, 0]])
    assert np.array_equal(
        fit_image(frame, (16, 16, 1), framing)[..., 0], Image.fromarray(fitted).convert("L")
    )


@pytest.mark.parametrize(
    "frame", [None, np.zeros((8, 8, 3)), noise(3, 8, 8), noise(0, 8, 3), noise(1, 8, 8, 3)]
)
def test_what_is_no_frame_is_refused(frame):
    with pytest.raises(BundleError, match="expected uint8 pixels"):
        fit_image(frame, (4, 4, 3))


def turned_files(folder, suffixes):
    """Write each of the eight EXIF orientations, and give what Pillow shows for it."""
    blocks = np.kron(noise(2, 3, 1), np.ones((16, 16, 3), np.uint8))
    for suffix in suffixes:
        for orientation in range(1, 9):
            file, exif = folder / f"{orientation}.{suffix}", Image.Exif()
            exif[0x0112] = orientation
            Image.fromarray(blocks).save(
                file, exif=exif, quality=100, lossless=True
            ) if suffix != "tif" else Image.fromarray(blocks).save(file, exif=exif)
            yield file, np.array(ImageOps.exif_transpose(Image.open(file)))


def transparent_files(folder):
    pixels = Image.fromarray(noise(12, 10, 4))
    keyed = Image.fromarray(noise(12, 10) // 128 * 90)
    images = {"a.png": pixels, "a.webp": pixels, "a.tif": pixels, "grey.png": pixels.convert("LA")}
    for name, image in (images | {"palette.png": pixels.quantize(16), "keyed.png": keyed}).items():
        image.save(folder / name, lossless=True, **({"transparency": 0} if image is keyed else {}))
        shown = Image.open(folder / name).convert("RGBA")
        yield (
            folder / name,
            np.array(Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown))[..., :3],
        )


def test_files_are_turned_upright_and_put_on_white(tmp_path):
    for file, shown in [
        *turned_files(tmp_path, ["jpg", "png", "webp", "tif", "avif"]),
        *transparent_files(tmp_path),
    ]:
        assert np.abs(read_image(file, shown.shape).astype(int) - shown).max() <= 3, file.name


def test_the_systems_older_opencv_makes_the_same_pixels(tmp_path):
    if (
        not DEBIAN_PYTHON.exists()
        or subprocess.run([DEBIAN_PYTHON, "-c", "import cv2"], check=False).returncode
    ):
        pytest.skip("the system's Python has no OpenCV")
    files = [
        file
        for file, _ in [*turned_files(tmp_path, ["jpg", "png", "webp", "tif"]), *transparent_files(tmp_path)]
    ]
    program = (
        "import runpy, sys; read = runpy.run_path(sys.argv[1])['read_image']\n"
        "for file in sys.argv[2:]: print(read(file, (7, 7, 3), {'resize': 9}).tobytes().hex())"
    )
    done = subprocess.run(
        [DEBIAN_PYTHON, "-c", program, run.__file__, *files], check=True, capture_output=True, text=True
    )
    here = {file.name: read_image(file, (7, 7, 3), {"resize": 9}).tobytes().hex() for file in files}
    assert [name for name, there in zip(here, done.stdout.split(), strict=True) if here[name] != there] == []
