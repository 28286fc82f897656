"""Scouts that need no training to speak of: the model itself, on a smaller image."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto

from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.graphs.edit import LOGITS, Builder, needed_nodes, opset_of, tensor_shapes
from offramp.graphs.inference import REFUSALS
from offramp.importers.last_layer import refitted

MIN_SIDE, SIDE_STEP = 96, 32
log = logging.getLogger(__name__)


def shrink(out: Path, data: Path, model: Path, name: str, resolutions: list[float]) -> None:
    """Write `<height>px.onnx` for each resolution. A model that takes only one size gets none."""
    train, whole = (prepared := open_prepared(data)).to_learn_from(name), onnx.load(model / "model.onnx")
    shapes = tensor_shapes(whole)
    stems = (n for n in whole.graph.node if n.op_type == "Conv" and shapes.get(n.output[0], (0, 0))[1] > 3)
    if not (stem := next(stems, None)):
        return
    # Keras pads in a node of its own, and the sides before that are the ones to keep whole multiples.
    pads = {node.output[0]: node.input[0] for node in whole.graph.node if node.op_type == "Pad"}
    image = pads.get(stem.input[0], stem.input[0])
    _, channels, *sides = shapes[image]
    if min(sides) < MIN_SIDE:
        return
    # Strided layers pad for a side's remainder, so each side loses only whole steps.
    steps = np.rint(np.outer(1 - np.array(resolutions), sides) / SIDE_STEP).astype(int)
    for size in np.unique(sides - SIDE_STEP * steps, axis=0).tolist():
        if size != sides and min(size) >= SIDE_STEP:
            try:
                small = refitted(
                    _resized(whole, image, (1, channels, *size)), train, len(prepared.classes), True
                )
            except (*REFUSALS, OfframpError, onnx.shape_inference.InferenceError) as error:
                log.info("%s does not run at %s pixels: %s", name, size, error)
                continue
            onnx.save(small, out / f"{size[0]}px.onnx")


def _resized(model: ModelProto, image: str, shape: tuple[int, ...]) -> ModelProto:
    graph = Builder("shrink/")
    graph.include(model, "", {})
    before = set(needed_nodes(graph.nodes, [image]))
    later = [node for at, node in enumerate(graph.nodes) if at not in before]
    graph.nodes = [graph.nodes[at] for at in sorted(before)]
    small = graph.add("Resize", image, "", "", graph.integers(*shape), mode="linear")
    for node in later:
        node.input[:] = [small if name == image else name for name in node.input]
    graph.nodes += later
    return graph.model(model.graph.input, [LOGITS], opset_of(model))
