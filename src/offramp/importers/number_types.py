"""Bring a graph's numbers to float32. A graph that computes in integers is refused."""

from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from offramp.errors import OfframpError
from offramp.graphs.edit import graph_of, make_model, needed_nodes, subgraphs_of

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
_QUANTISED = ("Quantize", "Dequantize", "QLinear", "QGemm", "Integer", "NBits")
_QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
_DEQUANTISING_OPSET = 21


def make_float32(model: ModelProto) -> None:
    """Widen float16, and unpack weights that are only stored as integers."""
    _widen(model.graph)
    _dequantise_weights(model.graph)
    for node in model.graph.node:
        if any(part in node.op_type for part in _QUANTISED):
            raise OfframpError(
                f"it is already quantised: it has a {node.op_type} node. Give the float model that it was "
                "made from; offramp makes the INT8 version itself."
            )


def _widen(graph: GraphProto) -> None:
    settings = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(a.t for a in settings if a.HasField("t"))):
        if tensor.data_type in FLOATS[1:]:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name)
            )
    for attribute in settings:
        if attribute.name in ("to", "dtype", "output_dtype") and attribute.i in FLOATS:
            attribute.i = TensorProto.FLOAT
    for info in (*graph.input, *graph.output, *graph.value_info):
        if info.type.tensor_type.elem_type in FLOATS:
            info.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        for inner in subgraphs_of(node):
            _widen(inner)


def _dequantise_weights(graph: GraphProto) -> None:
    nodes, constant = list(graph.node), {"", *(tensor.name for tensor in graph.initializer)}
    for node in nodes:
        if node.op_type in ("Constant", *_QUANTISERS) and not node.domain and constant.issuperset(node.input):
            constant.update(node.output)
    fixed = [node for node in nodes if node.op_type in _QUANTISERS and node.output[0] in constant]
    if not (names := [node.output[0] for node in fixed]):
        return
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    part = graph_of([nodes[at] for at in needed_nodes(nodes, names)], graph.initializer, [], outputs)
    values: Any = ReferenceEvaluator(make_model(part, _DEQUANTISING_OPSET)).run(None, {})
    graph.initializer.extend(map(numpy_helper.from_array, values, names, strict=True))
    for node in fixed:
        graph.node.remove(node)
