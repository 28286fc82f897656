"""Find where a graph can be cut, and choose the exits among those places."""

import math
from dataclasses import dataclass

from onnx import ModelProto, TensorProto

from offramp.config.section import suggest
from offramp.errors import OfframpError
from offramp.graphs.edit import LOGITS, PIXELS, node_macs, shape_of, tensor_shapes, tensor_types

AUTO_SHARES = (0.2, 0.35, 0.5, 0.65, 0.8)


@dataclass(frozen=True)
class Cut:
    tensor: str
    shape: tuple[int, ...]
    op: str
    share: float
    """The fraction of the model's operations that come before it."""


def find_cuts(model: ModelProto) -> list[Cut]:
    """Return every feature tensor that all paths from the image to the logits pass through."""
    nodes, types, shapes = model.graph.node, tensor_types(model), tensor_shapes(model)
    last_use = {name: at for at, node in enumerate(nodes) for name in node.input} | {LOGITS: len(nodes)}
    total = max(sum(node_macs(node, shapes) for node in nodes), 1)
    alive, done, cuts = {PIXELS}, 0, []
    for at, node in enumerate(nodes):
        done += node_macs(node, shapes)
        if not alive.intersection(node.input):
            continue
        alive = {name for name in alive.union(node.output) if name and last_use.get(name, -1) > at}
        if len(alive) == 1 and 0 < done < total and (info := types.get(next(iter(alive)))):
            shape = shape_of(info)
            if info.type.tensor_type.elem_type == TensorProto.FLOAT and all(shape) and 2 <= len(shape) <= 4:
                cuts.append(Cut(info.name, shape, node.op_type, done / total))
    return [cut for cut in cuts if cut.shape[0] == 1]


def choose_cuts(cuts: list[Cut], exits: str | list[str]) -> list[Cut]:
    if isinstance(exits, list):
        known = [cut.tensor for cut in cuts]
        for name in exits:
            if name not in known:
                raise OfframpError(f"the graph cannot be cut at {name}. {suggest(name, known)}")
        return [cut for cut in cuts if cut.tensor in exits]
    # Of the tensors between two layers, the last of the smallest comes after activation and pooling.
    best: dict[float, Cut] = {}
    for cut in cuts:
        held = best.get(cut.share)
        if not held or (len(cut.shape) >= len(held.shape) and math.prod(cut.shape) <= math.prod(held.shape)):
            best[cut.share] = held if held and cut.op == "Transpose" else cut
    useful = [cut for cut in best.values() if 0.05 < cut.share < 0.92]
    if exits == "none" or not useful:
        return []
    if exits == "blocks":
        return [cut for cut in useful if cut.op == "MaxPool"]
    nearest = {min(useful, key=lambda cut: abs(cut.share - share)) for share in AUTO_SHARES}
    return [cut for cut in useful if cut in nearest]
