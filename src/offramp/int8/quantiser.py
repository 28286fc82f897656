"""Static INT8: one calibration, ONNX Runtime's quantiser, and a correction of each layer's bias."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto
from onnxruntime import quantization

from offramp.errors import Unsupported
from offramp.graphs.edit import (
    LAYERS,
    first_layer,
    needed_nodes,
    node_macs,
    settings_of,
    tensor_shapes,
    tensor_types,
)
from offramp.graphs.folding import by_rows
from offramp.graphs.inference import Runner, relative_error
from offramp.graphs.statistics import extremes
from offramp.int8.bias_correction import bias_corrected
from offramp.int8.channels import equalised, padded
from offramp.int8.integer_ops import HARD_SWISH_FLOOR, with_clipped_gates, with_integer_hard_swish
from offramp.int8.stems import sums_saturate

IMAGES = 192
"""Two thirds of them calibrate, and the rest judge the result."""
POOR_ERROR = 0.35
RANGE_QUANTILE = 0.9
"""A tensor's range holds all of its values for this share of images. The rare ones beyond are clipped."""
_BETWEEN_LAYERS = (
    *("Relu", "Clip", "HardSwish", "Sigmoid", "Add", "Mul", "Concat"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "Reshape", "Transpose", "Slice", "Pad"),
)


@dataclass(frozen=True)
class Quantised:
    model: ModelProto
    variant: str
    error: float
    """How far its logits are from the float model's, relative to their spread."""
    changed: float
    """The share of images for which its last level gives another answer."""


def quantised(model: ModelProto, images: NDArray[np.uint8]) -> Quantised:
    """Quantise all that has an 8-bit kernel. Only if that is poor, leave what is most delicate in float."""
    calibration, judged = np.delete(images, slice(2, None, 3), axis=0), images[min(2, len(images) - 1) :: 3]
    expected = Runner(model)(judged)
    model = with_clipped_gates(padded(equalised(by_rows(model), calibration[::2])))
    for at, node in enumerate(model.graph.node):
        # The quantiser picks nodes by name, so each needs its own.
        node.name = f"{node.op_type}_{at}"
    ranges, in_float = _ranges(model, calibration), _float_ends(model) + _small_dense(model)

    def variant(name: str, operators: tuple[str, ...], also_in_float: list[str]) -> Quantised:
        integer = _converted(model, ranges, [*LAYERS, *operators], in_float + also_in_float)
        with suppress(Unsupported):
            integer = bias_corrected(integer, model, calibration[::4])
        results = Runner(integer)(judged)
        changed = np.mean(results[-1].argmax(axis=1) != expected[-1].argmax(axis=1))
        return Quantised(integer, name, max(map(relative_error, results, expected)), float(changed))

    if (fast := variant("all layers", _BETWEEN_LAYERS, [])).error <= POOR_ERROR:
        return fast
    depthwise = [node.name for node in model.graph.node if settings_of(node).get("group", 1) > 1]
    careful = variant("only dense layers and plain convolutions", ("Relu", "Clip"), depthwise)
    return careful if careful.error < fast.error / 1.5 else fast


def _converted(
    model: ModelProto, ranges: quantization.TensorsData, operators: list[str], in_float: list[str]
) -> ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        source, cache, result = (Path(folder, name) for name in ("float.onnx", "ranges.json", "int8.onnx"))
        onnx.save(model, source)
        quantization.save_tensors_data(ranges, cache)
        quantization.quantize_static(
            source,
            result,
            calibration_cache_path=cache,
            op_types_to_quantize=operators,
            nodes_to_exclude=in_float,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=sums_saturate(),
        )
        return with_integer_hard_swish(onnx.load(result))


def _ranges(model: ModelProto, images: NDArray[np.uint8]) -> quantization.TensorsData:
    types = tensor_types(model)
    floats = [name for name, info in types.items() if info.type.tensor_type.elem_type == TensorProto.FLOAT]
    whole_range = {name for node in model.graph.node if node.op_type != "HardSwish" for name in node.input}
    ranges = {}
    for name, (lows, highs) in extremes(model, floats, images).items():
        low = np.quantile(lows.min(axis=1), 1 - RANGE_QUANTILE)
        low = low if name in whole_range else max(low, HARD_SWISH_FLOOR)
        high = np.quantile(highs.max(axis=1), RANGE_QUANTILE)
        ranges[name] = (np.array(low, np.float32), np.array(high, np.float32))
    return quantization.TensorsData(quantization.CalibrationMethod.MinMax, ranges)


def _float_ends(model: ModelProto) -> list[str]:
    """Name the preprocessing, and each level's last layer: 8-bit logits would make confidences tie."""
    nodes = model.graph.node
    names = [node.name for node in nodes[: first_layer(model)]]
    for output in model.graph.output:
        path = [nodes[at] for at in needed_nodes(nodes, [output.name])]
        layers = [at for at, node in enumerate(path) if node.op_type in LAYERS] or [0]
        names += [node.name for node in path[layers[-1] :]]
    return names


def _small_dense(model: ModelProto) -> list[str]:
    """Name the dense layers that are too small to gain anything. OpenCV 5.1 cannot run them in INT8."""
    shapes, nodes = tensor_shapes(model), model.graph.node
    total = sum(node_macs(node, shapes) for node in nodes)
    dense = [node for node in nodes if node.op_type == "Gemm"]
    small = sum(node_macs(node, shapes) for node in dense) < total / 2
    return [node.name for node in dense if small and node_macs(node, shapes) < total / 20]
