"""Write an ONNX graph with LiteRT's operators, channels last.

An operator between dequantising and quantising nodes becomes an INT8 one with their scales. So LiteRT gets
the equalised weights, clipped ranges and corrected biases that keep MobileNets accurate.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, numpy_helper

from offramp.errors import Unsupported
from offramp.graphs.edit import PIXELS, constants_of, settings_of, tensor_shapes
from offramp.graphs.folding import by_rows
from offramp.int8.forms import dequantised
from offramp.runtimes.tflite_file import CHANNELS_LAST, Order, Scaling, Tensor, TfliteFile, plain

_SAME, _VALID = schema.Padding.SAME, schema.Padding.VALID


def as_tflite(model: ModelProto) -> bytes:
    """Ends are float. Feature maps that pass from one stage to the next have their channels last."""
    model = by_rows(model)
    if unknown := sorted({node.op_type for node in model.graph.node} - OPERATORS.keys()):
        raise Unsupported(f"offramp cannot write its {', '.join(unknown)} for LiteRT")
    graph = _Graph(model)

    def order_of(name: str) -> Order:
        return CHANNELS_LAST if (rank := len(graph.shapes[name])) == 4 and name != PIXELS else plain(rank)

    inputs = {end.name: graph.tensor(graph.shapes[end.name], order_of(end.name)) for end in model.graph.input}
    graph.tensors |= inputs
    for node in model.graph.node:
        _require(node, all(graph.shapes.get(node.output[0], [0])))
        if result := OPERATORS[node.op_type](graph, node):
            graph.tensors[node.output[0]] = result
    outputs = {
        end.name: graph.ordered(graph.in_float(end.name), order_of(end.name)) for end in model.graph.output
    }
    return graph.packed(inputs, outputs)


class _Graph(TfliteFile):
    def __init__(self, model: ModelProto) -> None:
        super().__init__()
        self.shapes, self.tensors = tensor_shapes(model), dict[str, Tensor]()
        self.values = {name: numpy_helper.to_array(tensor) for name, tensor in constants_of(model).items()}
        self.integers: dict[str, Sequence[NDArray[Any]]] = {}
        """The values, scales and zero points behind each dequantised constant."""
        self.makers = {node.output[0]: node for node in model.graph.node}
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in model.graph.node:
            for name in node.input:
                self._readers[name].append(node)

    def value(self, node: NodeProto, slot: int, default: Any = None) -> Any:
        if slot >= len(node.input) or not node.input[slot]:
            return default
        _require(node, node.input[slot] in self.values)
        return self.values[node.input[slot]]

    def first(self, node: NodeProto) -> Tensor:
        _require(node, node.input[0] in self.tensors)
        return self.tensors[node.input[0]]

    def in_float(self, name: str) -> Tensor:
        return self.scaled(self.tensors[name], None)

    def scaling_of(self, node: NodeProto) -> Scaling:
        scale, zero = self.value(node, 1), self.value(node, 2)
        return scale.item(), zero.item() - 128 * (zero.dtype == np.uint8)

    def result_scaling(self, node: NodeProto) -> Scaling | None:
        """Return the scaling of a node's result, if that and all of its inputs are INT8."""
        takes_int8 = all(
            name in self.integers or (name in self.tensors and self.tensors[name].scaling)
            for name in node.input
        )
        readers = self._readers[node.output[0]]
        gives_int8 = [reader.op_type for reader in readers] == ["QuantizeLinear"]
        return self.scaling_of(readers[0]) if takes_int8 and gives_int8 else None

    def operand(self, node: NodeProto, scaling: Scaling | None) -> Tensor:
        """Return a node's first input: as it is for an INT8 result, or else in float."""
        return self.first(node) if scaling else self.scaled(self.first(node), None)

    def result(self, node: NodeProto, order: Order, scaling: Scaling | None = None) -> Tensor:
        return self.tensor(self.shapes[node.output[0]], order, scaling)

    def with_constant(self, name: str, x: Tensor, value: Any) -> Tensor:
        return self.add(name, [x, self.constant(value)], self.like(x), _OPTIONS[name]())


def _require(node: NodeProto, condition: object) -> None:
    if not condition:
        raise Unsupported(f"offramp cannot write this form of {node.op_type} for LiteRT")


def _dequantise(graph: _Graph, node: NodeProto) -> Tensor | None:
    """An INT8 tensor knows its scale, so it stays as it is until a float operator reads it."""
    if node.input[0] in graph.tensors:
        _require(node, graph.first(node).scaling == graph.scaling_of(node))
        return graph.first(node)
    values, scale, zero = graph.integers[node.output[0]] = [graph.value(node, slot) for slot in range(3)]
    graph.values[node.output[0]] = dequantised(values, scale, zero, settings_of(node).get("axis", 1))
    return None


def _padded(graph: _Graph, x: Tensor, pads: Sequence[Sequence[int]], fill: float = 0) -> Tensor:
    shape = [size + sum(pair) for size, pair in zip(x.shape, pads, strict=True)]
    amounts = graph.constant([pads[axis] for axis in x.order], np.int32)
    if not fill:
        return graph.add("PAD", [x, amounts], graph.tensor(shape, x.order, x.scaling))
    inputs = graph.scaled(x, None), amounts, graph.constant(fill)
    return graph.add("PADV2", inputs, graph.tensor(shape, x.order))


def _windowed(
    graph: _Graph, node: NodeProto, x: Tensor, kernel: Sequence[int], fill: float | None, same: bool = True
) -> tuple[Tensor, dict[str, int]]:
    """LiteRT's windows have no padding or TensorFlow's, if `same` allows it. Any other is done first."""
    settings, after = settings_of(node), graph.shapes[node.output[0]]
    _require(node, len(x.shape) == 4 and settings.get("auto_pad") != b"SAME_LOWER")
    x, (down, across) = graph.ordered(x, CHANNELS_LAST), settings.get("strides", [1, 1])
    pads, is_same = [(0, 0), (0, 0)], same
    for at, stride in enumerate((down, across)):
        reach = (kernel[at] - 1) * settings.get("dilations", [1, 1])[at] + 1
        total = (after[2 + at] - 1) * stride + reach - x.shape[2 + at]
        even = max(total, 0) // 2
        start = even if settings.get("auto_pad") == b"SAME_UPPER" else settings.get("pads", [0, 0])[at]
        pads.append((start, max(total - start, 0)))
        is_same &= start == even and after[2 + at] == -(-x.shape[2 + at] // stride)
    if np.any(pads) and not is_same:
        _require(node, fill is not None)
        x = _padded(graph, x, pads, fill or 0)
    return x, {"padding": _SAME if is_same and np.any(pads) else _VALID, "strideH": down, "strideW": across}


def _learnt(graph: _Graph, node: NodeProto, x: Tensor, axes: Order, outputs_axis: int) -> list[int]:
    """Return a layer's weights, with their axes in LiteRT's order, and its bias."""
    weights = graph.value(node, 1).transpose(axes)
    bias = np.broadcast_to(np.ravel(graph.value(node, 2, 0)), weights.shape[outputs_axis])
    if not x.scaling:
        return [graph.constant(weights), graph.constant(bias)]
    values, scale, zero = graph.integers[node.input[1]]
    _require(node, values.dtype == np.int8 and not zero.any())
    step = x.scaling[0] * (scale := np.broadcast_to(scale, len(bias)))
    return [
        graph.constant(values.transpose(axes), np.int8, scale, 0, outputs_axis),
        graph.constant(np.rint(bias / step).clip(-(2**30), 2**30), np.int32, step),
    ]


def _conv(graph: _Graph, node: NodeProto) -> Tensor:
    settings, scaling, weights = settings_of(node), graph.result_scaling(node), graph.value(node, 1)
    x, options = _windowed(graph, node, graph.operand(node, scaling), weights.shape[2:], 0)
    options["dilationHFactor"], options["dilationWFactor"] = settings.get("dilations", [1, 1])
    result = graph.result(node, CHANNELS_LAST, scaling)
    if 1 < settings.get("group", 1) == x.shape[1]:
        how = schema.DepthwiseConv2DOptionsT(depthMultiplier=len(weights) // x.shape[1], **options)
        return graph.add("DEPTHWISE_CONV_2D", [x, *_learnt(graph, node, x, (1, 2, 3, 0), 3)], result, how)
    learnt = _learnt(graph, node, x, CHANNELS_LAST, 0)
    return graph.add("CONV_2D", [x, *learnt], result, schema.Conv2DOptionsT(**options))


def _pool(graph: _Graph, node: NodeProto) -> Tensor:
    settings = settings_of(node)
    _require(node, len(node.output) == 1 and set(settings.get("dilations", [1])) == {1})
    if node.op_type == "MaxPool":
        x, maker = graph.first(node), graph.makers.get(node.input[0])
        # XNNPACK pads only with zeros, which do where nothing is negative.
        from_zero = x.scaling[1] == -128 if x.scaling else maker and maker.op_type == "Relu"
        x, options = _windowed(graph, node, x, settings["kernel_shape"], 0 if from_zero else -np.inf)
    else:
        counted = settings.get("count_include_pad") and not settings.get("ceil_mode")
        x = graph.operand(node, None)
        same = not settings.get("count_include_pad")
        x, options = _windowed(graph, node, x, settings["kernel_shape"], 0 if counted else None, same)
    options["filterHeight"], options["filterWidth"] = settings["kernel_shape"]
    name = "MAX_POOL_2D" if node.op_type == "MaxPool" else "AVERAGE_POOL_2D"
    return graph.add(
        name, [x], graph.result(node, CHANNELS_LAST, x.scaling), schema.Pool2DOptionsT(**options)
    )


def _reduction(name: str, graph: _Graph, node: NodeProto) -> Tensor:
    scaling = graph.result_scaling(node) if name == "MEAN" else None
    x, after = graph.operand(node, scaling), graph.shapes[node.output[0]]
    usual = range(2 * node.op_type.startswith("Global"), len(x.shape))
    axes = {axis % len(x.shape) for axis in graph.value(node, 1, settings_of(node).get("axes", usual))}
    kept = graph.tensor([1 if at in axes else size for at, size in enumerate(x.shape)], x.order, scaling)
    inputs = x, graph.constant(sorted(map(x.order.index, axes)), np.int32)
    graph.add(name, inputs, kept, schema.ReducerOptionsT(keepDims=True))
    return kept if kept.shape == after else graph.reshaped(kept, after)


def _product(graph: _Graph, node: NodeProto) -> Tensor:
    settings = {"alpha": 1, "beta": 1, "transA": 0} | settings_of(node)
    _require(node, (settings["alpha"], settings["beta"], settings["transA"]) == (1, 1, 0))
    order = plain(len(graph.shapes[node.output[0]]))
    if node.input[1] in graph.values and graph.value(node, 1).ndim == 2:
        scaling = graph.result_scaling(node)
        x = graph.ordered(graph.operand(node, scaling), order)
        learnt = _learnt(graph, node, x, (0, 1) if settings.get("transB") else (1, 0), 0)
        options = schema.FullyConnectedOptionsT(keepNumDims=len(order) != 2)
        return graph.add("FULLY_CONNECTED", [x, *learnt], graph.result(node, order, scaling), options)
    _require(node, node.op_type == "MatMul" and min(len(graph.shapes[name]) for name in node.input) > 1)
    factors = [_broadcast(graph, name, order, None) for name in node.input]
    return graph.add("BATCH_MATMUL", factors, graph.result(node, order), schema.BatchMatMulOptionsT())


def _broadcast(graph: _Graph, name: str, order: Order, scaling: Scaling | None) -> Tensor | int:
    """Return an operand with the result's number and order of axes: in INT8 if that has a scaling."""
    shape = (1,) * (len(order) - len(graph.shapes[name])) + graph.shapes[name]
    if name in graph.tensors:
        x = graph.tensors[name] if scaling else graph.in_float(name)
        return graph.ordered(x if x.shape == shape else graph.reshaped(x, shape), order)
    if not scaling:
        return graph.constant(graph.values[name].reshape(shape).transpose(order))
    values, scale, zero = graph.integers[name]
    shift = 128 * (values.dtype == np.uint8)
    signed = values.astype(int).reshape(shape).transpose(order) - shift
    return graph.constant(signed, np.int8, scale, zero.item() - shift)


def _result_order(graph: _Graph, node: NodeProto) -> Order:
    """Follow the largest input, which is the dearest to reorder."""
    rank = len(graph.shapes[node.output[0]])
    inputs = [x for x in map(graph.tensors.get, node.input) if x and len(x.shape) == rank]
    return max(inputs, key=lambda x: int(np.prod(x.shape))).order if inputs else plain(rank)


def _binary(name: str, graph: _Graph, node: NodeProto) -> Tensor:
    _require(node, len(node.input) == 2)
    order, scaling = (
        _result_order(graph, node),
        graph.result_scaling(node) if name in ("ADD", "MUL") else None,
    )
    inputs = [_broadcast(graph, each, order, scaling) for each in node.input]
    return graph.add(name, inputs, graph.result(node, order, scaling), _OPTIONS[name]())


def _concat(graph: _Graph, node: NodeProto) -> Tensor:
    _require(node, graph.tensors.keys() >= set(node.input))
    order, scaling = _result_order(graph, node), graph.result_scaling(node)
    parts = [graph.ordered(graph.scaled(graph.tensors[name], scaling), order) for name in node.input]
    options = schema.ConcatenationOptionsT(order.index(settings_of(node)["axis"] % len(order)))
    return graph.add("CONCATENATION", parts, graph.result(node, order, scaling), options)


def _unary(name: str, graph: _Graph, node: NodeProto) -> Tensor:
    scaling = graph.result_scaling(node) if name in ("HARD_SWISH", "LOGISTIC") else None
    x = graph.operand(node, scaling)
    # An INT8 sigmoid has one possible scaling.
    scaling = (1 / 256, -128) if scaling and name == "LOGISTIC" else scaling
    return graph.add(name, [x], graph.result(node, x.order, scaling))


def _clipped(graph: _Graph, x: Tensor, low: float, high: float) -> Tensor:
    if (low, high) == (0, 6):
        return graph.add("RELU6", [x], graph.like(x))
    return graph.with_constant("MINIMUM", graph.with_constant("MAXIMUM", x, low), high)


def _clip(graph: _Graph, node: NodeProto) -> Tensor:
    return _clipped(
        graph, graph.operand(node, None), graph.value(node, 1, -np.inf), graph.value(node, 2, np.inf)
    )


def _hard_sigmoid(graph: _Graph, node: NodeProto) -> Tensor:
    settings = {"alpha": 0.2, "beta": 0.5} | settings_of(node)
    x = graph.with_constant("MUL", graph.operand(node, None), settings["alpha"])
    return _clipped(graph, graph.with_constant("ADD", x, settings["beta"]), 0, 1)


def _batch_norm(graph: _Graph, node: NodeProto) -> Tensor:
    x, (scale, bias, mean, variance) = (
        graph.operand(node, None),
        (graph.value(node, at) for at in range(1, 5)),
    )
    factor = scale / np.sqrt(variance + settings_of(node).get("epsilon", 1e-5))
    shape = [-1 if axis == 1 else 1 for axis in x.order]
    x = graph.with_constant("MUL", x, factor.reshape(shape))
    return graph.with_constant("ADD", x, (bias - mean * factor).reshape(shape))


def _softmax(graph: _Graph, node: NodeProto) -> Tensor:
    x = graph.operand(node, None)
    axis = settings_of(node).get("axis", -1) % len(x.shape)
    x = graph.ordered(x, (*(other for other in x.order if other != axis), axis))
    return graph.add("SOFTMAX", [x], graph.like(x), schema.SoftmaxOptionsT(1.0))


def _slice(graph: _Graph, node: NodeProto) -> Tensor:
    x, starts, ends = graph.first(node), graph.value(node, 1), graph.value(node, 2)
    axes, steps = graph.value(node, 3, range(len(starts))), graph.value(node, 4, [1] * len(starts))
    _require(node, min(steps) > 0)
    chosen = {
        axis % len(x.shape): slice(*rest) for axis, *rest in zip(axes, starts, ends, steps, strict=True)
    }
    bounds = np.transpose([chosen.get(axis, slice(None)).indices(x.shape[axis]) for axis in x.order])
    limits = [graph.constant(row, np.int32) for row in bounds]
    return graph.add(
        "STRIDED_SLICE", [x, *limits], graph.result(node, x.order, x.scaling), schema.StridedSliceOptionsT()
    )


def _pad(graph: _Graph, node: NodeProto) -> Tensor:
    pads, mode = graph.value(node, 1).reshape(2, -1).T, settings_of(node).get("mode", b"constant")
    _require(node, mode == b"constant" and pads.min() >= 0 and graph.value(node, 3) is None)
    return _padded(graph, graph.first(node), pads.tolist(), np.ravel(graph.value(node, 2, 0))[0])


def _resize(graph: _Graph, node: NodeProto) -> Tensor:
    x, settings, after = graph.operand(node, None), settings_of(node), graph.shapes[node.output[0]]
    usual = settings.get("coordinate_transformation_mode", b"half_pixel") == b"half_pixel"
    is_bilinear = settings.get("mode") == b"linear" and usual and not settings.get("antialias")
    _require(node, is_bilinear and after[:2] == x.shape[:2] and graph.value(node, 3) is not None)
    inputs = graph.ordered(x, CHANNELS_LAST), graph.constant(after[2:], np.int32)
    options = schema.ResizeBilinearOptionsT(halfPixelCenters=True)
    return graph.add("RESIZE_BILINEAR", inputs, graph.result(node, CHANNELS_LAST), options)


def _transpose(graph: _Graph, node: NodeProto) -> Tensor:
    x = graph.first(node)
    return x.transposed(settings_of(node).get("perm", plain(len(x.shape))[::-1]))


def _reshape(graph: _Graph, node: NodeProto) -> Tensor:
    return graph.reshaped(graph.first(node), graph.shapes[node.output[0]])


_OPTIONS = {
    "ADD": schema.AddOptionsT,
    "SUB": schema.SubOptionsT,
    "MUL": schema.MulOptionsT,
    "DIV": schema.DivOptionsT,
    "MAXIMUM": schema.MaximumMinimumOptionsT,
    "MINIMUM": schema.MaximumMinimumOptionsT,
}
OPERATORS: dict[str, Callable[[_Graph, NodeProto], Tensor | None]] = {
    **{name: partial(_binary, name.upper()) for name in ("Add", "Sub", "Mul", "Div")},
    **{name: partial(_unary, name.upper()) for name in ("Relu", "Tanh", "Sqrt", "Abs", "Neg")},
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), _reshape),
    "AveragePool": _pool,
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Concat": _concat,
    "Constant": lambda graph, node: None,
    "Conv": _conv,
    "DequantizeLinear": _dequantise,
    "Gemm": _product,
    "GlobalAveragePool": partial(_reduction, "MEAN"),
    "GlobalMaxPool": partial(_reduction, "REDUCE_MAX"),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": partial(_unary, "HARD_SWISH"),
    "Identity": _Graph.first,
    "MatMul": _product,
    "Max": partial(_binary, "MAXIMUM"),
    "MaxPool": _pool,
    "Min": partial(_binary, "MINIMUM"),
    "Pad": _pad,
    "QuantizeLinear": lambda graph, node: graph.scaled(graph.first(node), graph.scaling_of(node)),
    "ReduceMax": partial(_reduction, "REDUCE_MAX"),
    "ReduceMean": partial(_reduction, "MEAN"),
    "Resize": _resize,
    "Sigmoid": partial(_unary, "LOGISTIC"),
    "Slice": _slice,
    "Softmax": _softmax,
    "Transpose": _transpose,
}
