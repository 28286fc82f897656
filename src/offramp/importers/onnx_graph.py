"""Bring any ONNX classifier to one form: pixels in, the data set's logits out."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import product

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, inliner, numpy_helper

from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.graphs.edit import (
    LOGITS,
    MIN_OPSET,
    PIXELS,
    Builder,
    at_opset,
    float_tensor,
    graph_of,
    make_model,
    needed_nodes,
    opset_of,
    settings_of,
    shape_of,
    subgraphs_of,
    tensor_shapes,
)
from offramp.graphs.folding import simplified
from offramp.graphs.inference import Runner
from offramp.importers.branches import without_branches
from offramp.importers.class_names import class_names
from offramp.importers.number_types import FLOATS, make_float32
from offramp.importers.outputs import add_second_class, find_scores, last_step
from offramp.importers.preprocessing import ANTIALIAS_OPSET, add_preprocessing

_TRIAL_SIDE = 224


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


def inspect(model: ModelProto, classes: int | None = None) -> Source:
    """Keep the float32 graph from the image to the scores. `classes` tells those from other outputs."""
    names = class_names(model)
    model = inliner.inline_local_functions(model) if model.functions else deepcopy(model)
    # Old exporters list weights as inputs, which stops them from being folded.
    image = _image_input(model)
    model.ir_version = max(model.ir_version, 4)
    del model.graph.input[:], model.graph.value_info[:]
    model.graph.input.append(image)
    scores, width = find_scores(model, classes)

    graph = Builder("two_classes/")
    graph.include(model, "", {})
    if width == 1:
        scores = add_second_class(graph, scores)
    nodes = [graph.nodes[at] for at in needed_nodes(graph.nodes, [scores])]
    model = make_model(graph_of(nodes, graph.constants, [image], [float_tensor(scores)]), opset_of(model))
    make_float32(model)
    for node in model.graph.node:
        _require_standard(node)
    first, shape = _layout(model)
    return Source(model, image.name, first, shape, names)


def _image_input(model: ModelProto) -> ValueInfoProto:
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [info for info in model.graph.input if info.name not in constants]
    if len(inputs) != 1:
        listed = ", ".join(info.name for info in inputs)
        raise OfframpError(
            f"it has {len(inputs)} inputs ({listed}). Export it with the image as its only input."
        )
    if (kind := inputs[0].type.tensor_type.elem_type) not in (*FLOATS, TensorProto.UINT8, TensorProto.INT8):
        raise OfframpError(
            f"its input has type {TensorProto.DataType.Name(kind).lower()}. Export it with a float or uint8 "
            "image as its input."
        )
    image = deepcopy(inputs[0])
    if kind not in FLOATS:
        image.type.tensor_type.elem_type = TensorProto.FLOAT
    return image


def _require_standard(node: NodeProto) -> None:
    if node.domain not in ("", "ai.onnx"):
        raise OfframpError(
            f"it uses {node.op_type} from {node.domain}, which is not a standard ONNX operator. Export it "
            "with standard operators, and without a runtime's optimisations."
        )
    if node.op_type in ("Loop", "Scan", "SequenceMap"):
        raise OfframpError(f"it has a {node.op_type} node. Export it by tracing, which unrolls loops.")
    if node.op_type.startswith(("Random", "Bernoulli")) or settings_of(node).get("training_mode"):
        raise OfframpError(f"its {node.op_type} node is for training. Export it in evaluation mode.")
    for graph in subgraphs_of(node):
        for inner in graph.node:
            _require_standard(inner)


def _layout(model: ModelProto) -> tuple[bool, tuple[int, ...]]:
    """Return whether the channels come first, and [H, W, C]."""
    dims = shape_of(model.graph.input[0])
    if len(dims) == 4:
        orders = {True: (*dims[2:], dims[1]), False: dims[1:]}
        for first, shape in orders.items():
            if shape[2] in (1, 3):
                return first, shape
        for channels, (first, (*sides, given)) in product((3, 1), orders.items()):
            if not given and _suits_first_convolution(model, first, sides, channels):
                return first, (*sides, channels)
    shown = [dim.dim_value or dim.dim_param or "?" for dim in model.graph.input[0].type.tensor_type.shape.dim]
    raise OfframpError(
        f"its input has shape {shown}. Export it with [N, C, H, W] or [N, H, W, C], C being 1 or 3."
    )


def _suits_first_convolution(model: ModelProto, first: bool, sides: list[int], channels: int) -> bool:
    sides = [side or _TRIAL_SIDE for side in sides]
    shape = (1, channels, *sides) if first else (1, *sides, channels)
    trial = deepcopy(model)
    trial.graph.input[0].CopyFrom(float_tensor(model.graph.input[0].name, shape))
    shapes = tensor_shapes(trial)
    for node in model.graph.node:
        if node.op_type == "Conv":
            taken, kernel = (shapes.get(name) or (0, 0) for name in node.input[:2])
            return taken[1] == kernel[1] * settings_of(node).get("group", 1) > 0
    return False


def wrapped(source: Source, how: Preprocess, image_shape: tuple[int, ...]) -> ModelProto:
    """Put the preprocessing in front of the graph as it came. The output is still the graph's own."""
    opset = max(opset_of(source.model), ANTIALIAS_OPSET if how.antialias else MIN_OPSET)
    graph, pixels = Builder("prepare/"), [float_tensor(PIXELS, (1, *image_shape))]
    x = add_preprocessing(graph, how, image_shape, source.shape)
    if not source.channels_first:
        x = graph.add("Transpose", x, perm=[0, 2, 3, 1])
    batch = shape_of(source.model.graph.input[0])[0]
    _, *taken = shape_of(graph.model(pixels, [x], opset).graph.output[0])
    model = without_branches(at_opset(source.model, opset), (batch or 1, *taken))
    graph.include(model, "", {PIXELS: "source/pixels", LOGITS: "source/logits", source.input: x})
    if batch > 1:
        _set_batch_to_one(graph, batch)
    output = model.graph.output[0].name
    output = "source/logits" if output == LOGITS else output
    return graph.model(pixels, [output], opset)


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
    x = model.graph.output[0].name
    last = last_step(model.graph.node, x)
    graph = Builder("finish/")
    graph.include(model, "", {})
    scores = Runner(model)(sample)[0].reshape(len(sample), -1)
    if last.op_type in ("Softmax", "Sigmoid"):
        x = last.input[0]
    elif scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3):
        x = graph.add("Log", graph.add("Add", x, graph.constant(1e-20)))
    x = graph.add("Reshape", x, graph.integers(1, scores.shape[1]), output="" if order else LOGITS)
    if order:
        graph.add("Gather", x, graph.integers(*order), axis=1, output=LOGITS)
    return simplified(graph.like(model, [LOGITS]))
