"""Feature maps whose channels belong together, such as all those along a chain of residual sums."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, numpy_helper
from scipy.cluster.hierarchy import DisjointSet

from offramp.graphs.edit import Builder, settings_of, tensor_shapes


@dataclass(frozen=True)
class Group:
    tensors: list[str]
    channels: int
    makers: list[NodeProto]
    """The convolutions that write into it."""
    readers: list[NodeProto]
    """The convolutions that read from it."""


class ChannelEditor:
    """Finds the groups of a graph, and changes the weights of their convolutions."""

    def __init__(self, model: ModelProto, prefix: str) -> None:
        self._model, self._graph, self._shapes = model, Builder(prefix), tensor_shapes(model)
        self._graph.include(model, "", {})
        self._values = {tensor.name: numpy_helper.to_array(tensor) for tensor in self._graph.constants}
        self.makers = {name: node for node in self._graph.nodes for name in node.output}

    def is_layer(self, node: NodeProto) -> bool:
        return node.op_type == "Conv" and all(name in self._values for name in node.input[1:])

    def is_depthwise(self, node: NodeProto) -> bool:
        return (
            self.is_layer(node)
            and settings_of(node).get("group", 1)
            == len(self._values[node.input[1]])
            == self._shapes[node.input[0]][1]
        )

    def groups(self, carried: Callable[[NodeProto], list[str]]) -> Iterator[Group]:
        """`carried` names the inputs whose channels a node passes on to its result.

        A group counts only if nothing but convolutions and such nodes touch it.
        """
        nodes = self._graph.nodes
        sets, closed = (
            DisjointSet({n for node in nodes for n in (*node.input, *node.output)}),
            set(self._values),
        )
        closed |= {port.name for port in (*self._model.graph.input, *self._model.graph.output)}
        for node in nodes:
            for name in (passed := carried(node)):
                sets.merge(name, node.output[0])
            if not self.is_layer(node):
                closed |= {*node.input, *node.output} - {*passed, *node.output[: len(passed)]}
        layers, seen = [node for node in nodes if self.is_layer(node)], set[str]()
        for first in (node.output[0] for node in layers if node.output[0] not in seen):
            seen |= (tensors := sets.subset(first))
            sizes = {(len(shape := self._shapes.get(name, ())), shape[1:2]) for name in tensors}
            if not tensors & closed and sizes == {(4, (channels := self._shapes[first][1],))}:
                makers = [node for node in layers if node.output[0] in tensors]
                yield Group(sorted(tensors), channels, makers, [n for n in layers if n.input[0] in tensors])

    def change(self, node: NodeProto, slot: int, how: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        """Change a convolution's weights, at slot 1, or any bias, at slot 2."""
        if slot < len(node.input):
            changed = how(self._values[node.input[slot]]).astype(np.float32)
            node.input[slot] = self._graph.constant(changed)
            self._values[node.input[slot]] = changed

    def model(self) -> ModelProto:
        return self._graph.like(self._model)
