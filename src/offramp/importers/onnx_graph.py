"""Bring any ONNX classifier to one form: pixels in, the data set's logits out."""

from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, at_opset, float_tensor, opset_of, shape_of
from offramp.graphs.folding import simplified
from offramp.graphs.inference import Runner
from offramp.importers.class_names import class_names
from offramp.importers.preprocessing import ANTIALIAS_OPSET, add_preprocessing

_RESHAPES = ("Identity", "Reshape", "Flatten", "Squeeze")


@dataclass(frozen=True)
class Source:
    """A user's graph, and what it takes."""

    model: ModelProto
    input: str
    channels_first: bool
    shape: tuple[int, ...]
    """[H, W, C], with 0 for a free side."""
    class_names: list[str] | None = None
    """The names that the file gives its outputs, in their order. They may be placeholders, or miscounted."""


def inspect(model: ModelProto) -> Source:
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in constants]
    if len(inputs) != 1 or not graph.output:
        raise OfframpError(f"it has {len(inputs)} inputs. Export it with the image as its only input.")
    dims = shape_of(inputs[0])
    if len(dims) != 4 or not {dims[1], dims[3]} & {1, 3}:
        raise OfframpError(
            f"its input has shape {dims}. Expected [N, C, H, W] or [N, H, W, C], C being 1 or 3."
        )
    if inputs[0].type.tensor_type.elem_type != TensorProto.FLOAT:
        raise OfframpError("its input is not float32. Export the float32 model; offramp quantises it.")
    for node in graph.node:
        if node.domain not in ("", "ai.onnx") or any(a.HasField("g") for a in node.attribute):
            raise OfframpError(
                f"it uses {node.op_type}, a custom or control-flow operator. Export it with standard "
                "operators and a fixed input size."
            )
    # Old exporters list weights as inputs, which stops them from being folded.
    only = ModelProto()
    only.CopyFrom(model)
    only.ir_version = max(only.ir_version, 4)
    del only.graph.input[:], only.graph.output[1:], only.graph.value_info[:]
    only.graph.input.append(inputs[0])
    first = dims[1] in (1, 3)
    return Source(
        only, inputs[0].name, first, (*dims[2:], dims[1]) if first else dims[1:], class_names(model)
    )


def wrapped(source: Source, how: Preprocess, image_shape: tuple[int, ...]) -> ModelProto:
    """Put the preprocessing in front of the graph as it came. The output is still the graph's own."""
    model = at_opset(source.model, ANTIALIAS_OPSET if how.antialias else MIN_OPSET)
    graph = Builder("prepare/")
    x = add_preprocessing(graph, how, image_shape, source.shape)
    if not source.channels_first:
        x = graph.add("Transpose", x, perm=[0, 2, 3, 1])
    batch = shape_of(source.model.graph.input[0])[0]
    graph.include(model, "", {PIXELS: "source/pixels", LOGITS: "source/logits", source.input: x})
    if batch > 1:
        _set_batch_to_one(graph, batch)
    output = model.graph.output[0].name
    output = "source/logits" if output == LOGITS else output
    return graph.model([float_tensor(PIXELS, (1, *image_shape))], [output], opset_of(model))


def _set_batch_to_one(graph: Builder, batch: int) -> None:
    """A graph with a fixed batch holds that number in its reshapes."""
    values = {tensor.name: tensor for tensor in graph.constants}
    values |= {node.output[0]: node.attribute[0].t for node in graph.nodes if node.op_type == "Constant"}
    for node in graph.nodes:
        if node.op_type in ("Reshape", "Expand") and node.input[1] in values:
            shape = numpy_helper.to_array(values[node.input[1]])
            if shape[0] == batch:
                node.input[1] = graph.integers(1, *shape[1:])


def with_logits(model: ModelProto, order: list[int] | None, sample: np.ndarray) -> ModelProto:
    """End in logits [1, classes], whether the graph gave logits or probabilities, and simplify it."""
    producers = {name: node for node in model.graph.node for name in node.output}
    x = last = model.graph.output[0].name
    while producers[last].op_type in _RESHAPES:
        last = producers[last].input[0]
    graph = Builder("finish/")
    graph.include(model, "", {})
    scores = Runner(model)(sample)[0].reshape(len(sample), -1)
    if producers[last].op_type in ("Softmax", "Sigmoid"):
        x = producers[last].input[0]
    elif scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3):
        x = graph.add("Log", graph.add("Add", x, graph.constant(1e-20)))
    x = graph.add("Reshape", x, graph.integers(1, scores.shape[1]), output="" if order else LOGITS)
    if order:
        graph.add("Gather", x, graph.integers(*order), axis=1, output=LOGITS)
    return simplified(graph.model(model.graph.input, [LOGITS], opset_of(model)))
