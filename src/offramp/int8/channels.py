"""Rewrites of a float graph's channels that keep its results, and suit it to INT8."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto

from offramp.graphs.edit import settings_of
from offramp.graphs.statistics import extremes
from offramp.int8.channel_groups import ChannelEditor

_LINEAR = ("Relu", "Add", "MaxPool", "AveragePool", "GlobalAveragePool")
"""Scaling a channel before one of these is the same as scaling it after."""
_GATES = ("Sigmoid", "HardSigmoid")
_LARGEST_FACTOR = 32
_VECTOR = 16


def equalised(model: ModelProto, images: NDArray[Any]) -> ModelProto:
    """Even out each map's channels, since they share one scale in INT8.

    A channel is multiplied by a factor in the layers that make it, and divided in those that read it.
    """
    editor = ChannelEditor(model, "equalise/")

    def carried(node: NodeProto) -> list[str]:
        plain = [x for x in node.input if x not in editor.makers or editor.makers[x].op_type not in _GATES]
        return plain if node.op_type in _LINEAR or (node.op_type == "Mul" and len(plain) == 1) else []

    groups = list(editor.groups(carried))
    seen = extremes(model, [name for group in groups for name in group.tensors], images)
    clipped = {node.input[0] for node in model.graph.node if node.op_type == "Relu"}
    for group in groups:
        reach = np.max([np.abs(seen[x]).max(axis=(0, 1)) for x in group.tensors if x not in clipped], axis=0)
        # A depthwise reader has a scale for each channel, and loses nothing. Any other's weights get more
        # uneven as the features get less so, and the square root shares the harm.
        power = 1 if all(map(editor.is_depthwise, group.readers)) else 0.5
        factors = np.clip((reach.max() / (reach + 1e-12)) ** power, 1, _LARGEST_FACTOR)
        for node in group.makers:
            editor.change(node, 1, partial(np.multiply, factors[:, None, None, None]))
            editor.change(node, 2, partial(np.multiply, factors))
        for node in group.readers:
            editor.change(node, 1, partial(_divided, factors.reshape(settings_of(node).get("group", 1), -1)))
    return editor.model()


def _divided(factors: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    return weights / factors.repeat(len(weights) // len(factors), axis=0)[:, :, None, None]


def padded(model: ModelProto) -> ModelProto:
    """Add unused channels to depthwise layers, whose fast kernels take them sixteen at a time."""
    editor = ChannelEditor(model, "pad/")

    def carried(node: NodeProto) -> list[str]:
        if editor.is_depthwise(node) or node.op_type in (*_GATES, "Clip", "HardSwish"):
            return node.input[:1]
        return node.input[:] if node.op_type in (*_LINEAR, "Mul") else []

    for group in editor.groups(carried):
        depthwise = [node for node in group.makers if editor.is_depthwise(node)]
        plain = [node for node in (*group.makers, *group.readers) if node not in depthwise]
        extra = -group.channels % _VECTOR
        if not (depthwise and extra) or any(settings_of(node).get("group", 1) > 1 for node in plain):
            continue
        for node in group.makers:
            editor.change(node, 1, partial(_extended, 0, extra))
            editor.change(node, 2, partial(_extended, 0, extra))
        for node in group.readers:
            if node in depthwise:
                next(setting for setting in node.attribute if setting.name == "group").i += extra
            else:
                editor.change(node, 1, partial(_extended, 1, extra))
    return editor.model()


def _extended(axis: int, extra: int, values: NDArray[Any]) -> NDArray[Any]:
    return np.pad(values, [(0, extra * (at == axis)) for at in range(values.ndim)])
