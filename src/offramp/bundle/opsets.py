"""Write a graph in the oldest opset that has its operators, which the old runtimes of boards can open."""

from collections.abc import Mapping
from copy import deepcopy

from onnx import ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper

from offramp.graphs.edit import (
    MIN_OPSET,
    constants_of,
    graph_of,
    make_model,
    needed_nodes,
    opset_of,
    settings_of,
    tensor_types,
)

_NEW_MEANING = ("DFT", "GridSample", "GroupNormalization", "RoiAlign")
"""These operators changed what they compute, under the same attributes."""
_NEW_MODES = {b"wrap": 19, b"half_pixel_symmetric": 19}


def at_oldest_opset(model: ModelProto) -> ModelProto:
    newest, graph = opset_of(model), model.graph
    if newest <= MIN_OPSET:
        return model
    constants = constants_of(model)
    types = {name: info.type.tensor_type.elem_type for name, info in tensor_types(model).items()}
    types |= {name: tensor.data_type for name, tensor in constants.items()}
    for opset in range(MIN_OPSET, newest):
        nodes = [_rewritten(node, newest, opset, constants, types) for node in graph.node]
        if len(valid := [node for node in nodes if node]) == len(nodes):
            used = [valid[at] for at in needed_nodes(valid, [info.name for info in graph.output])]
            return make_model(graph_of(used, graph.initializer, graph.input, graph.output), opset)
    return model


def _rewritten(
    node: NodeProto, newest: int, opset: int, constants: Mapping[str, TensorProto], types: Mapping[str, int]
) -> NodeProto | None:
    """Return the node as an older opset writes it, or None if that cannot."""
    if not defs.has(node.op_type, opset):
        return None
    old, new = (defs.get_schema(node.op_type, version) for version in (opset, newest))
    if old.since_version == new.since_version:
        return node
    settings, node = settings_of(node), deepcopy(node)
    modes = [_NEW_MODES.get(value, 0) for value in settings.values() if isinstance(value, bytes)]
    if node.op_type in _NEW_MEANING or old.deprecated or max(modes, default=0) > opset:
        return None
    if node.op_type == "AveragePool" and set(settings.get("dilations", ())) == {1}:
        node.attribute.remove(next(each for each in node.attribute if each.name == "dilations"))
    for attribute in [each for each in node.attribute if each.name not in old.attributes]:
        default = new.attributes[attribute.name].default_value
        if not default.name or helper.get_attribute_value(default) != settings[attribute.name]:
            return None
        node.attribute.remove(attribute)
    if "axes" in old.attributes and node.input[1:] and node.input[1] in constants:
        if axes := numpy_helper.to_array(constants[node.input[1]]).tolist():
            node.attribute.append(helper.make_attribute("axes", axes))
        del node.input[1]
    return node if _takes(old, node, types) else None


def _takes(schema: defs.OpSchema, node: NodeProto, types: Mapping[str, int]) -> bool:
    """Say whether an operator accepts the number and types of a node's tensors."""
    if not schema.min_input <= len(node.input) <= schema.max_input or len(node.output) > schema.max_output:
        return False
    return all(
        f"tensor({TensorProto.DataType.Name(types[name]).lower()})" in slots[min(at, len(slots) - 1)].types
        for names, slots in ((node.input, schema.inputs), (node.output, schema.outputs))
        for at, name in enumerate(names)
        if name in types
    )
