"""Random views of photos: other crops, turns and lighting, as another shot of the same thing might have."""

import cv2
import numpy as np
from numpy.typing import NDArray

from offramp.config.dataset import Augmentation

_AREAS, _ASPECT, _TURN_RADIANS = (0.35, 1.2), 4 / 3, 0.3
_LIGHT = 0.3
"""Brightness, contrast and saturation each change by up to this share."""


def photo_views(
    images: NDArray[np.uint8], size: tuple[int, int], how: Augmentation, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Return a view of each image, of height and width `size`. With no `shift`, it is only flipped."""
    views = np.stack([_view(image, size, how, rng) for image in images])
    return views.reshape(len(images), *size, -1)


def _view(
    image: NDArray[np.uint8], size: tuple[int, int], how: Augmentation, rng: np.random.Generator
) -> NDArray[np.uint8]:
    strength = min(how.shift / Augmentation().shift, 1)

    def between(low: float, high: float) -> float:
        return strength * rng.uniform(low, high)

    # Points are (x, y). The view is drawn at twice its size and then halved, so that it does not alias.
    source, drawn = np.array(image.shape[1::-1]), 2 * np.array(size[::-1])
    aspect, turn = _ASPECT ** between(-0.5, 0.5), between(-_TURN_RADIANS, _TURN_RADIANS)
    shares = np.sqrt(1 + between(_AREAS[0] - 1, _AREAS[1] - 1)) * np.array([aspect, 1 / aspect])
    middle = (source - 1) / 2 + source * np.maximum(abs(1 - shares) / 2, how.shift) * rng.uniform(-1, 1, 2)
    mirror = -1 if how.flip and rng.random() < 0.5 else 1
    matrix = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = matrix * (shares * source / drawn * [mirror, 1])
    view = cv2.warpAffine(
        image,
        np.column_stack([matrix, middle - matrix @ (drawn - 1) / 2]),
        drawn.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    view = cv2.resize(view, size[::-1], interpolation=cv2.INTER_AREA)
    brightness, contrast, saturation = (1 + between(-_LIGHT, _LIGHT) for _ in range(3))
    channels = image.shape[2]
    mix = contrast * (saturation * np.eye(channels) + (1 - saturation) / channels)
    grey = np.full(channels, (1 - contrast) * np.mean(cv2.mean(view)[:channels]))
    return np.asarray(cv2.transform(view, brightness * np.column_stack([mix, grey])), np.uint8)
