"""Open Keras 2 `.h5` files with Keras 3."""

from pathlib import Path
from typing import Any

import keras


class _DepthwiseConv2D(keras.layers.DepthwiseConv2D):
    """Keras 2 saved arguments that this layer never used, and Keras 3 refuses."""

    def __init__(self, **config: Any) -> None:
        super().__init__(**_without_unused(config))


class _SeparableConv2D(keras.layers.SeparableConv2D):
    def __init__(self, **config: Any) -> None:
        super().__init__(**_without_unused(config))


def _without_unused(config: dict[str, Any]) -> dict[str, Any]:
    unused = ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint")
    return {key: value for key, value in config.items() if key not in unused}


def load_h5(path: Path) -> keras.Model:
    layers = {"DepthwiseConv2D": _DepthwiseConv2D, "SeparableConv2D": _SeparableConv2D}
    return keras.saving.load_model(path, custom_objects=layers, compile=False, safe_mode=True)
