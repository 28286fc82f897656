"""Preprocess a batch for training: the twin, in Keras, of what `importers/preprocessing.py` compiles."""

import keras
import numpy as np
from numpy.typing import NDArray

from offramp.config.preprocess import Preprocess

_METHODS = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest"}


def preprocessed(
    images: NDArray[np.uint8], how: Preprocess, model_shape: tuple[int, ...]
) -> NDArray[np.float32]:
    resized, final = how.sizes(images.shape[1:], model_shape)
    if resized != images.shape[1:3]:
        images = keras.ops.convert_to_numpy(
            keras.ops.image.resize(
                np.float32(images), resized, _METHODS[how.interpolation], bool(how.antialias)
            )
        )
    top, left = (np.array(resized) - final) // 2
    x = images[:, top : top + final[0], left : left + final[1]].astype(np.float32)
    if mix := how.channel_mix(x.shape[3], model_shape[2]):
        x = x @ np.array(mix, np.float32).T
    if how.scale != [1] or how.offset != [0]:
        x = x * np.array(how.scale, np.float32) + np.array(how.offset, np.float32)
    return x
