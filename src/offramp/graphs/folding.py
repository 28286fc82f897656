"""Rewrites that keep a graph's results, and make it faster or more portable."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxslim
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from offramp.graphs.edit import Builder, inputs_of, settings_of, tensor_shapes, unused_prefix

Shapes = Mapping[str, tuple[int, ...]]
Constants = Mapping[str, TensorProto]
_ARITHMETIC = ("Mul", "Add", "Sub", "Div")


def simplified(model: ModelProto) -> ModelProto:
    return folded(onnxslim.slim(model))


def folded(model: ModelProto) -> ModelProto:
    graph, shapes = Builder(unused_prefix(model, "fold")), tensor_shapes(model)
    graph.include(model, "", {})
    constants, outputs = (
        {tensor.name: tensor for tensor in graph.constants},
        [o.name for o in model.graph.output],
    )
    _fold_dense(graph, constants, shapes, outputs)
    _fold_norms(graph, outputs)
    constants = {tensor.name: tensor for tensor in graph.constants}
    producers = {name: node for node in graph.nodes for name in node.output}
    for node in graph.nodes:
        if node.op_type in ("ReduceMean", "AveragePool"):
            _pool_globally(node, shapes)
        if len(node.input) < 2 or node.input[1] not in constants:
            continue
        if node.op_type == "Gemm":
            _transpose_weights(graph, node, constants)
        elif node.op_type in _ARITHMETIC:
            _raise_scalar(graph, node, constants, shapes)
        elif node.op_type == "Pad" and node.input[0] in producers:
            _convolve_shortcut(graph, producers[node.input[0]], node, constants, shapes)
    return graph.like(model, outputs)


def by_rows(model: ModelProto) -> ModelProto:
    """Repeat each constant that has a value for each colour, until it is as wide as the image.

    In INT8, ONNX Runtime puts the channels last, and would then apply it one pixel at a time. It does the
    same with a bare scalar on a grey image, so that gets four axes.
    """
    graph, shapes = Builder("rows/"), tensor_shapes(model)
    graph.include(model, "", {})
    constants = {tensor.name: tensor for tensor in graph.constants}
    for node in graph.nodes:
        result = shapes.get(node.output[0], ())
        if node.op_type in _ARITHMETIC and node.input[1] in constants and len(result) == 4 and all(result):
            value = numpy_helper.to_array(constants[node.input[1]])
            if (1, 1, 1, *value.shape)[-4:] in ((1, 1, 1, 3), (1, 3, 1, 1)):
                row = (1, 1, *result[2:]) if value.shape[-1] == 3 else (1, 3, 1, result[3])
                node.input[1] = graph.constant(np.broadcast_to(value, row), value.dtype)
            elif value.size == 1 and result[1] == 1:
                node.input[1] = graph.constant(value.reshape(1, 1, 1, 1), value.dtype)
    return graph.like(model)


def is_plain_dense(node: NodeProto, constants: Constants) -> bool:
    """Whether it is a `Gemm` with constant weights, [output, input], and a constant bias."""
    if node.op_type != "Gemm" or len(node.input) < 3 or set(node.input[1:]) - constants.keys():
        return False
    usual = {"alpha": 1, "beta": 1, "transA": 0}
    return usual | settings_of(node) == usual | {"transB": 1}


def _pool_globally(node: NodeProto, shapes: Shapes) -> None:
    """`GlobalAveragePool` has fast kernels in both precisions, and works at any size of image."""
    before, after, settings = shapes.get(node.input[0], ()), shapes.get(node.output[0]), settings_of(node)
    whole = tuple(settings.get("kernel_shape", before[2:])) == before[2:] and not any(
        settings.get("pads", [])
    )
    if len(before) == 4 and all(before) and after == (*before[:2], 1, 1) and whole:
        node.CopyFrom(helper.make_node("GlobalAveragePool", node.input[:1], node.output, node.name))


def _transpose_weights(graph: Builder, gemm: NodeProto, constants: Constants) -> None:
    """OpenCV 4.6 misreads the other layout."""
    if not (settings := settings_of(gemm)).get("transB"):
        gemm.input[1] = graph.constant(numpy_helper.to_array(constants[gemm.input[1]]).T)
        settings["transB"] = 1
        gemm.CopyFrom(helper.make_node("Gemm", gemm.input, gemm.output, gemm.name, **settings))


def _raise_scalar(graph: Builder, node: NodeProto, constants: Constants, shapes: Shapes) -> None:
    """ONNX Runtime would spread a bare scalar over a grey image one pixel at a time."""
    result = shapes.get(node.output[0], ())
    if result[-1:] == (1,) and math.prod(shapes[node.input[1]]) == 1:
        value = numpy_helper.to_array(constants[node.input[1]])
        node.input[1] = graph.constant(value.reshape([1] * len(result)), value.dtype)


def _convolve_shortcut(
    graph: Builder, picking: NodeProto, pad: NodeProto, constants: Constants, shapes: Shapes
) -> None:
    """Turn a shortcut that takes every nth pixel, and adds empty channels, into a 1x1 convolution.

    Otherwise ONNX Runtime leaves its fast layout there, and again at every residual sum that follows.
    """
    names = [*picking.input[1:], *filter(None, pad.input[1:3])]
    plain = settings_of(pad).get("mode", b"constant") == b"constant" and len(pad.input) <= 3
    if picking.op_type != "Slice" or len(picking.input) != 5 or not plain or set(names) - constants.keys():
        return
    starts, _, axes, steps, pads, *fill = (numpy_helper.to_array(constants[name]) for name in names)
    before, after = shapes.get(picking.input[0], ()), shapes.get(pad.output[0], ())
    if len(before) != 4 or len(after) != 4 or starts.any() or np.any(fill) or np.delete(pads, [1, 5]).any():
        return
    strides = np.ones(4, int)
    strides[axes] = steps
    whole = tuple(-(-np.array(before) // strides)) == shapes[picking.output[0]]
    if whole and min(strides) == max(strides[:2]) == 1:
        kernel = graph.constant(np.eye(after[1], before[1], -pads[1])[..., None, None])
        settings: dict[str, Any] = {"kernel_shape": [1, 1], "strides": strides[2:].tolist()}
        pad.CopyFrom(helper.make_node("Conv", [picking.input[0], kernel], pad.output, pad.name, **settings))


def _fold_dense(graph: Builder, constants: Constants, shapes: Shapes, outputs: list[str]) -> None:
    """Turn each `MatMul` by a constant, and the constant `Mul` and `Add` nodes after it, into one `Gemm`."""
    users: dict[str, list[NodeProto]] = defaultdict(list)
    for node in graph.nodes:
        for name in node.input:
            users[name].append(node)
    for node in graph.nodes:
        ranks = [len(shapes.get(name, ())) for name in node.input]
        if node.op_type != "MatMul" or node.input[1] not in constants or ranks != [2, 2]:
            continue
        weights, end = numpy_helper.to_array(constants[node.input[1]]), node
        bias = np.zeros(weights.shape[1], np.float32)
        while end.output[0] not in outputs and len(users[end.output[0]]) == 1:
            (user,) = users[end.output[0]]
            others = [constants[name] for name in user.input if name in constants]
            if (
                user.op_type not in ("Mul", "Add")
                or not others
                or shapes[user.output[0]] != shapes[node.output[0]]
            ):
                break
            values, end = numpy_helper.to_array(others[0]).ravel(), user
            weights, bias = (
                (weights * values, bias * values) if user.op_type == "Mul" else (weights, bias + values)
            )
        if end is not node:
            inputs = [node.input[0], graph.constant(weights.T), graph.constant(bias)]
            end.CopyFrom(helper.make_node("Gemm", inputs, [end.output[0]], end.name, transB=1))


def _fold_norms(graph: Builder, outputs: list[str]) -> None:
    """Fold each batch normalisation into a dense layer right before or after it."""
    makers = {node.output[0]: node for node in graph.nodes}
    reads = Counter([*outputs, *(name for node in graph.nodes for name in inputs_of(node))])
    for second in graph.nodes:
        if not (first := makers.get(second.input[0] if second.input else "")) or reads[first.output[0]] > 1:
            continue
        norm, dense = sorted([first, second], key=lambda node: node.op_type)
        if norm.op_type != "BatchNormalization":
            continue
        constants, names = (
            {tensor.name: tensor for tensor in graph.constants},
            [*dense.input[1:], *norm.input[1:]],
        )
        if not is_plain_dense(dense, constants) or set(names) - constants.keys():
            continue
        weights, bias, scale, shift, mean, variance = (
            numpy_helper.to_array(constants[name]) for name in names
        )
        scale = scale / np.sqrt(variance + settings_of(norm).get("epsilon", 1e-5))
        shift = shift - scale * mean
        if dense is first:
            weights, bias = weights * scale[:, None], bias * scale + shift
        else:
            weights, bias = weights * scale, bias + weights @ shift
        inputs = [first.input[0], graph.constant(weights), graph.constant(bias)]
        second.CopyFrom(helper.make_node("Gemm", inputs, second.output, dense.name, transB=1))
