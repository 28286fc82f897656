"""Cut an ONNX graph, and pool an exit's features to what its head takes."""

from onnx import ModelProto, TensorProto

from offramp.cascade.exits import Cut, Operation, cuts_of, dense_inputs, pooling_window
from offramp.graphs.edit import PIXELS, Builder, node_macs, shape_of, tensor_shapes, tensor_types


def _operations(model: ModelProto) -> list[Operation]:
    shapes = tensor_shapes(model)
    return [Operation(n.op_type, n.input, n.output, node_macs(n, shapes)) for n in model.graph.node]


def find_cuts(model: ModelProto) -> list[Cut]:
    floats = {
        name: shape_of(info)
        for name, info in tensor_types(model).items()
        if info.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    return cuts_of(_operations(model), PIXELS, floats)


def classifier_inputs(model: ModelProto) -> int:
    return dense_inputs(_operations(model), tensor_shapes(model))


def add_pooling(graph: Builder, cut: Cut, kind: str, target: int, output: str) -> None:
    """Give `output` as [1, C, H, W] for a feature map, else as [1, features]."""
    x, shape = cut.tensor, cut.shape
    if len(shape) == 2:
        graph.add("Identity", x, output=output)
        return
    if len(shape) == 3:
        # Tokens: the first, which is often a class token, beside the mean of all.
        first = graph.add("Slice", x, graph.integers(0), graph.integers(1), graph.integers(1))
        mean = graph.add("GlobalAveragePool", graph.add("Transpose", x, perm=[0, 2, 1]))
        graph.add("Concat", graph.add("Flatten", first), graph.add("Flatten", mean), axis=1, output=output)
        return
    if shape[1] == shape[2] != shape[3]:
        x, shape = graph.add("Transpose", x, perm=[0, 3, 1, 2]), (1, shape[3], *shape[1:3])
    kernel, strides = pooling_window(shape[1], shape[2:], cut.share, kind, target)
    if max(strides) == 1:
        graph.add("Identity", x, output=output)
    else:
        graph.add("MaxPool", x, kernel_shape=kernel, strides=strides, output=output)
