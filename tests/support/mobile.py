"""A small net of MobileNet's kind with random weights, in the layout of the timm library."""

import numpy as np

from offramp.graphs.folding import simplified
from offramp.levels.copies import at_size
from offramp.levels.mobilenets import Design, mobilenet

DESIGN = Design("HardSwish", strides=(2, 2, 2), relu_stages=2)


def weights(width=1, spread=0.0, seed=0):
    """`spread` makes the channels' sizes uneven, as training does."""
    rng, found = np.random.default_rng(seed), {}

    def conv(name, norm, outputs, inputs, side):
        found[f"{name}.weight"] = rng.normal(0, (2 / inputs) ** 0.5 / side, (outputs, inputs, side, side))
        if not norm:
            found[f"{name}.bias"] = rng.normal(0, 0.1, outputs)
            return
        sizes = np.exp(rng.normal(0, spread, outputs))
        found[f"{norm}.weight"] = sizes / np.sqrt(np.mean(sizes**2))
        found[f"{norm}.bias"], found[f"{norm}.running_mean"] = rng.normal(0, 0.05, (2, outputs))
        found[f"{norm}.running_var"] = rng.uniform(0.8, 1.2, outputs)

    conv("conv_stem", "bn1", before := 8 * width, 3, 3)
    for block, after in {"0.0": 8, "1.0": 16, "1.1": 16, "2.0": 24, "2.1": 24}.items():
        name, inner = f"blocks.{block}.", 3 * before
        conv(f"{name}conv_pw", f"{name}bn1", inner, before, 1)
        conv(f"{name}conv_dw", f"{name}bn2", inner, 1, 3)
        if block != "0.0":
            conv(f"{name}se.conv_reduce", "", 8, inner, 1)
            conv(f"{name}se.conv_expand", "", inner, 8, 1)
        conv(f"{name}conv_pwl", f"{name}bn3", before := after * width, inner, 1)
    conv("conv_head", "", 64, before, 1)
    found["classifier.weight"], found["classifier.bias"] = rng.normal(0, 1, (10, 64)), np.zeros(10)
    return {name: np.float32(value) for name, value in found.items()}


def net(side, channels=3, **how):
    return simplified(at_size(mobilenet(DESIGN, weights(**how), channels), (side, side)))
