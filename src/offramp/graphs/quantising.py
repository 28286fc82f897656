"""Static INT8, by the first of several variants that stays close to the float model."""

import logging
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from offramp.graphs.edit import PIXELS, needed_nodes, node_macs, settings_of, tensor_shapes
from offramp.graphs.folding import by_rows
from offramp.graphs.inference import Runner, relative_error

CALIBRATION_IMAGES = 256
GOOD_ERROR, WORST_ERROR = 0.08, 0.5
_LAYERS = ("Conv", "Gemm", "MatMul")
_BETWEEN_LAYERS = (
    *("Relu", "Clip", "Add", "Concat", "MaxPool", "AveragePool", "GlobalAveragePool"),
    *("Reshape", "Transpose", "Slice", "Pad"),
)
log = logging.getLogger(__name__)


class _Images(CalibrationDataReader):
    def __init__(self, images: NDArray[np.uint8]) -> None:
        self._feeds = ({PIXELS: image[None].astype(np.float32)} for image in images)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._feeds, None)


def _float_ends(model: ModelProto) -> list[str]:
    """Name the preprocessing, and each level's last layer: 8-bit logits would make confidences tie."""
    nodes, names = model.graph.node, []
    for output in model.graph.output:
        path = [nodes[at] for at in needed_nodes(nodes, [output.name])]
        layers = [at for at, node in enumerate(path) if node.op_type in _LAYERS] or [0]
        names += [node.name for node in (*path[: layers[0]], *path[layers[-1] :])]
    return names


def _small_dense(model: ModelProto) -> list[str]:
    """Name the dense layers that are too small to gain anything. OpenCV 5.1 cannot run them in INT8."""
    shapes, nodes = tensor_shapes(model), model.graph.node
    total = sum(node_macs(node, shapes) for node in nodes)
    return [node.name for node in nodes if node.op_type == "Gemm" and node_macs(node, shapes) < total / 20]


def _variants(model: ModelProto) -> Iterator[tuple[str, dict[str, Any]]]:
    """From the fastest to the most careful."""
    ends = _float_ends(model) + _small_dense(model)
    layers = [node for node in model.graph.node if node.op_type in _LAYERS]
    depthwise = [node.name for node in layers if settings_of(node).get("group", 1) > 1]
    plain = {"op_types_to_quantize": [*_LAYERS, *_BETWEEN_LAYERS], "nodes_to_exclude": ends}
    yield "full ranges", plain
    yield "averaged ranges", plain | {"extra_options": {"CalibMovingAverage": True}}
    for count in sorted({math.ceil(share * len(layers)) for share in (0, 0.01, 0.125, 0.25, 0.5)}):
        kept = ends + depthwise + [node.name for node in layers[:count]]
        options = {"op_types_to_quantize": [*_LAYERS, "Relu", "Clip"], "nodes_to_exclude": kept}
        yield f"layers only, with depthwise ones and the first {count} in float", options


def quantised(model: ModelProto, images: NDArray[np.uint8], what: str) -> tuple[ModelProto, dict[str, Any]]:
    """Calibrate on half of `images`, and judge on the rest. Also return the variant and its error.

    A model that does not survive is marked `refused`, and is then never measured or deployed.
    """
    calibration, judged = images[::2], images[1::2]
    expected = Runner(model)(judged)
    tried = []
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(by_rows(model), source)
        for name, options in _variants(model):
            # x86 CPUs without VNNI saturate on 8-bit weights, and 7 bits cost no time.
            for bits in (8, 7):
                settings = {
                    "per_channel": True,
                    "activation_type": QuantType.QUInt8,
                    "reduce_range": bits == 7,
                }
                quantize_static(source, result, _Images(calibration), **settings, **options)
                candidate, label = onnx.load(result), f"{name} and {bits}-bit weights"
                error = max(map(relative_error, Runner(candidate)(judged), expected))
                log.info("%s in INT8 with %s: error %.3f", what, label, error)
                tried.append((error, label, candidate))
            tried[-2:] = [min(tried[-2:], key=lambda entry: entry[0])]
            if tried[-1][0] <= GOOD_ERROR:
                break
    # A slower variant must earn its place with a clearly smaller error.
    least = min(error for error, _, _ in tried)
    error, name, best = next(entry for entry in tried if entry[0] <= max(1.3 * least, GOOD_ERROR))
    about = {"variant": name, "error": error}
    if error > WORST_ERROR:
        about["refused"] = (
            f"its logits differ from the float model's by {error:.0%} in the best INT8 variant ({name})"
        )
        log.warning("%s is left out in INT8: %s.", what, about["refused"])
    return best, about
