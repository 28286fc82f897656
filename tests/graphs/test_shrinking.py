import cv2
import numpy as np
import pytest

from offramp.graphs.shrinking import shrunk


@pytest.mark.parametrize("seed", range(12))
def test_shrinking_is_opencvs_area_resize_of_the_middle(seed):
    rng = np.random.default_rng(seed)
    sides, channels = rng.integers(96, 300, 2), rng.choice([1, 3])
    size = tuple(int(32 * rng.integers(1, side // 32 + 1)) for side in sides)
    images = rng.integers(256, size=(1, *sides, channels), dtype=np.uint8)
    (top, left), (height, width) = sides % 16 // 2, sides - sides % 16
    expected = cv2.resize(
        np.float32(images[0, top : top + height, left : left + width]),
        size[::-1],
        interpolation=cv2.INTER_AREA,
    )
    np.testing.assert_allclose(shrunk(images, size).squeeze(), expected, atol=0.51)
