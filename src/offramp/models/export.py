"""Keras to ONNX, checked on real inputs."""

import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from numpy.typing import NDArray

from offramp.data.prepared import open_prepared
from offramp.errors import OfframpError
from offramp.graphs.edit import LOGITS, MIN_OPSET, PIXELS, Builder, float_tensor
from offramp.graphs.inference import CHECK_IMAGES, Runner, require_same
from offramp.graphs.wrapping import simplified
from offramp.models.keras2 import load_h5


def to_onnx(model: keras.Model, sample: NDArray[Any], what: str) -> onnx.ModelProto:
    """Export for one input at a time, of the shape of those in `sample`."""
    shape = (1, *sample.shape[1:])
    signature = [tf.TensorSpec(shape, tf.float32, PIXELS)]
    call = tf.function(lambda x: keras.tree.flatten(model(x, training=False))[0])
    raw, _ = tf2onnx.convert.from_function(call, signature, opset=MIN_OPSET)
    graph = Builder("export/")
    graph.include(raw, "", {raw.graph.input[0].name: PIXELS, raw.graph.output[0].name: LOGITS})
    exported = _canonical(simplified(graph.model([float_tensor(PIXELS, shape)], [LOGITS], MIN_OPSET)))
    expected = keras.tree.flatten(model(sample.astype(np.float32), training=False))[0]
    require_same(
        f"The ONNX export of {what}", Runner(exported)(sample)[0], keras.ops.convert_to_numpy(expected)
    )
    return exported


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


def export(out: Path, data: Path, name: str, file: Path | None = None, trained: Path | None = None) -> None:
    """Take the user's `file`, or the train rule's folder."""
    path = trained / "model" if trained else file
    assert path
    try:
        if path.suffix.lower() in (".h5", ".hdf5"):
            model = load_h5(path)
        else:
            model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise OfframpError(
            f"models.{name}.file: Keras cannot load {path} without running code from it: "
            f"{str(error)[:400]}\nExport the model to ONNX yourself, and name that file."
        ) from error
    if len(model.inputs) != 1 or len(model.inputs[0].shape) != 4:
        raise OfframpError(f"models.{name}.file: the model must take one batch of images, [N, H, W, C].")
    images = open_prepared(data).train.spread(CHECK_IMAGES).images
    shape = [want or have for want, have in zip(model.inputs[0].shape[1:], images.shape[1:], strict=True)]
    # Real images at the model's size; their exact preprocessing does not matter to this check.
    rows, columns, channels = (
        np.arange(n) * have // n for n, have in zip(shape, images.shape[1:], strict=True)
    )
    onnx.save(to_onnx(model, images[:, rows][:, :, columns][..., channels], name), out / "model.onnx")
