"""Replace each `If` that only looks at sizes, as PyTorch writes `squeeze`, with the branch that it takes."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper

from offramp.errors import OfframpError
from offramp.graphs.edit import Builder, float_tensor, opset_of, settings_of, subgraphs_of
from offramp.graphs.inference import Runner


def without_branches(model: ModelProto, shape: Sequence[int]) -> ModelProto:
    """`shape` is that of the input that the graph will get."""
    at = next((at for at, node in enumerate(model.graph.node) if node.op_type == "If"), None)
    if at is None:
        return model
    model = deepcopy(model)
    before, choice, after = model.graph.node[:at], model.graph.node[at], model.graph.node[at + 1 :]
    branch = settings_of(choice)["then_branch" if _holds(model, at, shape) else "else_branch"]
    # Other branches may use the same names.
    own = [*(name for node in branch.node for name in node.output), *(t.name for t in branch.initializer)]
    _rename(branch, {name: f"{choice.output[0]}/{name}" for name in own if name})
    results = zip(branch.output, choice.output, strict=True)
    copies = [helper.make_node("Identity", [info.name], [name]) for info, name in results]
    nodes = deepcopy([*before, *branch.node, *copies, *after])
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(branch.initializer)
    return without_branches(model, shape)


def _holds(model: ModelProto, at: int, shape: Sequence[int]) -> bool:
    image, condition = model.graph.input[0].name, model.graph.node[at].input[0]
    varying = {image}
    for node in model.graph.node[:at]:
        if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
            varying.update(node.output)
    if condition in varying:
        raise OfframpError(
            "it has an If node whose branch depends on the image's pixels. Export a model that takes one "
            "path for all images."
        )
    graph = Builder("condition/")
    graph.include(model, "", {})
    answer = graph.add("Expand", graph.add("Cast", condition, to=TensorProto.FLOAT), graph.integers(1))
    # The runner gives one image at a time, and a graph may insist on a larger batch.
    graph.add("Expand", "condition/image", graph.integers(*shape), output=image)
    graph.nodes.insert(0, graph.nodes.pop())
    probe = graph.model([float_tensor("condition/image", [1])], [answer], opset_of(model))
    return bool(Runner(probe)(np.zeros(1))[0].item())


def _rename(graph: GraphProto, names: Mapping[str, str]) -> None:
    for entry in (*graph.initializer, *graph.output):
        entry.name = names.get(entry.name, entry.name)
    for node in graph.node:
        node.name = ""
        for side in (node.input, node.output):
            side[:] = [names.get(name, name) for name in side]
        for inner in subgraphs_of(node):
            _rename(inner, names)
