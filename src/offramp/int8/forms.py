"""Forms of one quantised graph that suit different processors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, helper, numpy_helper

from offramp.graphs.edit import Builder, settings_of
from offramp.int8.stems import with_wide_stems

Form = tuple[str, ...]
"""Names from `REWRITES`, and perhaps `NARROW`."""
NARROW = "7-bit weights"
"""x86 without VNNI clips each pair of products to 16 bits, which these never exceed. Stored apart."""
_SCALING = ("QuantizeLinear", "DequantizeLinear")
_KEEP_THE_SIGN = ("MaxPool", "AveragePool", "GlobalAveragePool", "Reshape", "Transpose", "Slice", "Pad")


class _Editor(Builder):
    def __init__(self, model: ModelProto, prefix: str) -> None:
        super().__init__(prefix)
        self.include(model, "", {})
        self._model = model
        self.values = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.constants}
        self.makers = {node.output[0]: node for node in self.nodes}

    def edited(self) -> ModelProto:
        return self.like(self._model)


def dequantised(values: NDArray[Any], scale: NDArray[Any], zero: NDArray[Any], axis: int) -> NDArray[Any]:
    along = [-1 if at == axis else 1 for at in range(values.ndim)] if scale.size > 1 else []
    return ((values.astype(np.int64) - zero.reshape(along)) * scale.reshape(along)).astype(np.float32)


def with_signed_activations(model: ModelProto) -> ModelProto:
    """The same numbers, less 128. ARM's dot-product instructions need both factors signed."""
    graph, signed = _Editor(model, "signed/"), dict[str, str]()
    for node in (node for node in graph.nodes if node.op_type in _SCALING):
        for slot, name in enumerate(node.input):
            if name in graph.values and graph.values[name].dtype == np.uint8:
                if name not in signed:
                    signed[name] = graph.constant(graph.values[name].astype(int) - 128, np.int8)
                node.input[slot] = signed[name]
    return graph.edited()


def symmetric(model: ModelProto) -> ModelProto:
    """Give every tensor signed values around a zero point of 0, and biases floats, as TensorRT needs."""
    graph = _Editor(model, "symmetric/")
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        if node.op_type in _SCALING and (zero := graph.values[node.input[2]]).dtype != np.int8:
            scale = graph.values[node.input[1]]
            if node.input[0] in graph.values:
                axis = settings_of(node).get("axis", 1)
                value = dequantised(graph.values[node.input[0]], scale, zero, axis)
                graph.constants.append(numpy_helper.from_array(value, node.output[0]))
                continue
            maker = graph.makers.get(node.input[0])
            if (
                node.op_type == "QuantizeLinear"
                and not zero
                and maker
                and maker.op_type not in _KEEP_THE_SIGN
            ):
                # The quantiser dropped any `Relu` here, since a range that starts at zero does its work.
                node.input[0] = graph.add("Relu", node.input[0])
            step = scale * max(zero.item(), 255 - zero.item()) / 127
            scaling = graph.constant(step), graph.constant(0, np.int8)
            node.CopyFrom(helper.make_node(node.op_type, [node.input[0], *scaling], node.output, node.name))
        graph.nodes.append(node)
    return graph.edited()


REWRITES: dict[str, Callable[[ModelProto], ModelProto]] = {
    "wide stem": with_wide_stems,
    "signed activations": with_signed_activations,
    "symmetric ranges": symmetric,
}


def in_form(model: ModelProto, form: Form) -> ModelProto:
    for name in filter(form.__contains__, REWRITES):
        model = REWRITES[name](model)
    return model


def for_stage_files(form: Form) -> Form:
    """Other runtimes read those too, so they leave out what changes only ONNX Runtime's speed."""
    return tuple(name for name in form if name not in ("wide stem", "signed activations"))
