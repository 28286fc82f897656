"""Static INT8: one calibration, ONNX Runtime's quantiser, and a correction of each layer's bias."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto
from onnxruntime import quantization

from offramp.errors import Unsupported
from offramp.graphs.edit import (
    LAYERS,
    first_layer,
    needed_nodes,
    node_macs,
    settings_of,
    tensor_shapes,
)
from offramp.graphs.folding import by_rows
from offramp.graphs.inference import Runner, relative_error
from offramp.int8.bias_correction import bias_corrected
from offramp.int8.channels import equalised, padded
from offramp.int8.integer_ops import with_clipped_gates, with_convolved_hard_swish, with_integer_hard_swish
from offramp.int8.ranges import Range, ranges_of

IMAGES = 192
"""Two thirds of them calibrate, and the rest judge the result."""
POOR_ERROR = 0.35
_BETWEEN_LAYERS = (
    *("Relu", "Clip", "HardSwish", "Sigmoid", "Add", "Mul", "Concat"),
    *("MaxPool", "AveragePool", "GlobalAveragePool", "Reshape", "Transpose", "Slice", "Pad"),
)


@dataclass(frozen=True)
class Judged:
    model: ModelProto
    error: float
    """How far its logits are from the float model's, relative to their spread."""
    changed: float
    """The share of images for which its last level gives another answer."""


@dataclass(frozen=True)
class Quantised:
    variant: str
    full: Judged
    narrow: Judged
    """The same with 7-bit weights."""


def quantised(model: ModelProto, images: NDArray[np.uint8]) -> Quantised:
    """Quantise all that has an 8-bit kernel. Only if that is poor, leave what is most delicate in float."""
    calibration, judged = np.delete(images, slice(2, None, 3), axis=0), images[min(2, len(images) - 1) :: 3]
    expected = Runner(model)(judged)
    # The channels are most uneven at the first hard swish, which is worth one more layer.
    first = [node.output[0] for node in model.graph.node if node.op_type == "HardSwish"][:1]
    model = equalised(with_convolved_hard_swish(by_rows(model), first), calibration[::2])
    model, floors = with_integer_hard_swish(with_clipped_gates(padded(model)))
    for at, node in enumerate(model.graph.node):
        # The quantiser picks nodes by name, so each needs its own.
        node.name = f"{node.op_type}_{at}"
    ranges, in_float = ranges_of(model, calibration, floors), _float_ends(model) + _small_dense(model)

    def judge(integer: ModelProto) -> Judged:
        results = Runner(integer)(judged)
        changed = np.mean(results[-1].argmax(axis=1) != expected[-1].argmax(axis=1))
        return Judged(integer, max(map(relative_error, results, expected, strict=True)), float(changed))

    def closest(integer: ModelProto) -> Judged:
        """Correcting the biases helps most nets, and harms some whose features are sparse."""
        tried = [judge(integer)]
        with suppress(Unsupported):
            tried.append(judge(bias_corrected(integer, model, calibration[::4])))
        return min(tried, key=lambda one: one.error)

    def variant(name: str, operators: tuple[str, ...], also_in_float: list[str]) -> Quantised:
        given = model, ranges, [*LAYERS, *operators], in_float + also_in_float
        return Quantised(name, *(closest(_converted(*given, bits)) for bits in (8, 7)))

    if (fast := variant("all layers", _BETWEEN_LAYERS, [])).full.error <= POOR_ERROR:
        return fast
    depthwise = [node.name for node in model.graph.node if settings_of(node).get("group", 1) > 1]
    careful = variant("only dense layers and plain convolutions", ("Relu", "Clip"), depthwise)
    return careful if careful.full.error < fast.full.error / 1.5 else fast


def _converted(
    model: ModelProto, ranges: dict[str, Range], operators: list[str], in_float: list[str], bits: int
) -> ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        source, cache, result = (Path(folder, name) for name in ("float.onnx", "ranges.json", "int8.onnx"))
        onnx.save(model, source)
        arrays = {name: tuple(np.array(end, np.float32) for end in ends) for name, ends in ranges.items()}
        quantization.save_tensors_data(
            quantization.TensorsData(quantization.CalibrationMethod.MinMax, arrays), cache
        )
        quantization.quantize_static(
            source,
            result,
            calibration_cache_path=cache,
            op_types_to_quantize=operators,
            nodes_to_exclude=in_float,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=bits == 7,
        )
        return onnx.load(result)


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
