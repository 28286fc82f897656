"""The built-in networks. Each takes pixels from 0 to 255, channels last, and gives logits."""

import keras

from offramp.zoo import c2f, classics
from offramp.zoo.blocks import pixels

BODIES = {
    "c2f_a": c2f.net_a,
    "c2f_b": c2f.net_b,
    "c2f_c": c2f.net_c,
    "c2f_d": c2f.net_b,
    "lenet5": classics.lenet5,
    "alexnet": classics.alexnet,
    "nin": classics.network_in_network,
    "googlenet": classics.googlenet,
    "squeezenet": classics.squeezenet,
    "simplenet": classics.simplenet,
}


def build(architecture: str, width: float, image_shape: tuple[int, ...], classes: int) -> keras.Model:
    image, x = pixels(image_shape)
    logits = keras.layers.Dense(classes, dtype="float32")(BODIES[architecture](x, width))
    return keras.Model(image, logits, name=architecture)
