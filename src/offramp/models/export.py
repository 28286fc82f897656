"""TensorFlow to ONNX, checked on real inputs."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from numpy.typing import NDArray
from tf2onnx.handler import tf_op

from offramp.errors import OfframpError
from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, float_tensor
from offramp.graphs.folding import simplified
from offramp.graphs.inference import Runner, require_same


def to_onnx(
    model: Callable[[Any], Any], sample: NDArray[Any], what: str, classes: int | None = None
) -> onnx.ModelProto:
    """Export for one input at a time, of the shape of those in `sample`.

    Of several outputs it keeps the first float one, or the first with `classes` values if there is one.
    """
    shape = (1, *sample.shape[1:])
    signature = [tf.TensorSpec(shape, tf.float32, PIXELS)]
    # Augmentation layers act unless they are told that this is not training.
    predict = partial(model, training=False) if isinstance(model, keras.Layer) else model

    @tf.function
    def call(x: Any) -> Any:
        outputs = keras.tree.flatten(predict(x))
        return min(outputs, key=lambda y: (not y.dtype.is_floating, y.shape[1:] != [classes]))

    raw = _converted(call, signature)
    graph = Builder("export/")
    graph.include(raw, "", {raw.graph.input[0].name: PIXELS, raw.graph.output[0].name: LOGITS})
    exported = _canonical(simplified(graph.model([float_tensor(PIXELS, shape)], [LOGITS], MIN_OPSET)))
    expected = np.concatenate([call(tf.constant(x[None], tf.float32)) for x in sample])
    require_same(f"the ONNX export of {what}", Runner(exported)(sample)[0], expected)
    return exported


@tf_op("Erfc")
class _Erfc:
    """TensorFlow computes GELU with this operator, for which tf2onnx has no rule."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        one = graph.make_const(f"{node.name}/one", np.array(1, np.float32))
        erf = graph.make_node("Erf", node.input)
        node.type = "Sub"
        graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _converted(function: Any, signature: list[tf.TensorSpec]) -> onnx.ModelProto:
    # To survive a failed optimisation it copies the whole graph before each, which takes most of its time.
    convert = partial(tf2onnx.convert.from_function, function, signature, opset=MIN_OPSET)
    try:
        os.environ["TF2ONNX_CATCH_ERRORS"] = "false"
        model, _ = convert()
    except Exception:
        del os.environ["TF2ONNX_CATCH_ERRORS"]
        try:
            model, _ = convert()
        except (ValueError, tf.errors.OpError) as error:
            raise OfframpError(
                "tf2onnx cannot convert it. If it is a SavedModel, give the .keras or .h5 file instead. "
                f"It says: {str(error)[:400]}"
            ) from error
    if unknown := sorted({node.op_type for node in model.graph.node if not onnx.defs.has(node.op_type)}):
        raise OfframpError(f"it uses {', '.join(unknown)}, which tf2onnx cannot convert to ONNX.")
    # tf2onnx makes an input of each tensor that a layer holds outside its weights, as Normalization does.
    held = {inner.name: value for value, inner in function.get_concrete_function(*signature).graph.captures}
    for info in model.graph.input[1:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(held[info.name].numpy(), info.name))
    return model


def _canonical(model: onnx.ModelProto) -> onnx.ModelProto:
    """Order and name everything by its place in the graph: tf2onnx's own names differ from run to run."""
    producers = {name: node for node in model.graph.node for name in node.output}
    names, ordered, stack = {PIXELS: PIXELS, LOGITS: LOGITS, "": ""}, [], [(producers[LOGITS], False)]
    seen = set()
    while stack:
        node, ready = stack.pop()
        if ready:
            ordered.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((producers[x], False) for x in reversed(node.input) if x in producers)]
    for at, node in enumerate(ordered):
        node.name = f"{node.op_type}_{at}"
        for slot, name in enumerate(node.output):
            names.setdefault(name, f"{node.name}_{slot}" if slot else node.name)
        for slot, name in enumerate(node.input):
            names.setdefault(name, f"{node.name}_input{slot}")
    constants = sorted(model.graph.initializer, key=lambda tensor: names.get(tensor.name, ""))
    graph = Builder("")
    graph.include(onnx.helper.make_model(onnx.helper.make_graph(ordered, "", [], [], constants)), "", names)
    return graph.model(model.graph.input, [LOGITS], MIN_OPSET)
