"""Open a user's Keras file or SavedModel, without running code from it."""

import zipfile
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

from offramp.errors import OfframpError

_HARMLESS_STATE = {
    *("VarHandleOp", "ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"),
    *("VarIsInitializedOp", "DisableCopyOnRead", "VariableV2", "ResourceGather", "RestoreV2", "Assert"),
    *("StatefulPartitionedCall", "If", "While", "RandomUniform", "RandomUniformInt", "RandomStandardNormal"),
    *("TruncatedNormal", "RngReadAndSkip"),
}
_SAVING = {"SaveV2", "MergeV2Checkpoints"}
_STATELESS_BUT_OUTSIDE = {"ReadFile", "MatchingFiles", "ImmutableConst", "PyFuncStateless"}
_REMEDY = "Export the model to ONNX yourself, and name that file."


def _without_unused(config: dict[str, Any]) -> dict[str, Any]:
    """Keras 2 saved arguments that these layers never used, and Keras 3 refuses."""
    unused = ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint")
    return {key: value for key, value in config.items() if key not in unused}


class _DepthwiseConv2D(keras.layers.DepthwiseConv2D):
    def __init__(self, **config: Any) -> None:
        super().__init__(**_without_unused(config))


class _SeparableConv2D(keras.layers.SeparableConv2D):
    def __init__(self, **config: Any) -> None:
        super().__init__(**_without_unused(config))


KERAS2_LAYERS = {
    name: layer
    for layer in (_DepthwiseConv2D, _SeparableConv2D)
    for name in (layer.__name__, layer.__name__[1:])
}


def load_keras(path: Path) -> keras.Model:
    try:
        model = keras.saving.load_model(path, custom_objects=KERAS2_LAYERS, compile=False, safe_mode=True)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise OfframpError(
            f"Keras cannot load {path} without running code from it: {str(error)[:400]}\n{_REMEDY}"
        ) from error
    return one_image_in(model)


def one_image_in(model: Any) -> Any:
    if len(getattr(model, "inputs", None) or ()) != 1 or len(model.inputs[0].shape) != 4:
        raise OfframpError("it must be a Keras model with one Input, a batch of images [N, H, W, C].")
    return model


def load_saved_model(folder: Path) -> tuple[Any, tuple[int | None, ...]]:
    """Return a function from images to scores, and the shape of the batch that it takes."""
    try:
        _refuse_side_effects(SavedModel.FromString((folder / "saved_model.pb").read_bytes()))
        loaded = tf.saved_model.load(str(folder))
    except (DecodeError, OSError, ValueError, KeyError, tf.errors.OpError) as error:
        raise OfframpError(f"TensorFlow cannot load {folder}: {str(error)[:400]}\n{_REMEDY}") from error
    key = "serving_default" if "serving_default" in loaded.signatures else next(iter(loaded.signatures), "")
    specs = tf.nest.flatten(loaded.signatures[key].structured_input_signature) if key else []
    if len(specs) != 1 or specs[0].shape.rank != 4 or specs[0].dtype != tf.float32:
        raise OfframpError(f"{folder} needs a signature that takes one float32 batch of images.")
    return lambda x: loaded.signatures[key](x), tuple(specs[0].shape)


def _refuse_side_effects(saved: SavedModel) -> None:
    """A graph can call Python, or read and write files. Only its saver may, which nothing here runs."""
    for meta in saved.meta_graphs:
        bodies = {function.signature.name: function.node_def for function in meta.graph_def.library.function}
        called = {a.func.name for nodes in bodies.values() for node in nodes for a in node.attr.values()}
        called |= set(meta.object_graph_def.concrete_functions)
        for name, nodes in (bodies | {"": meta.graph_def.node}).items():
            is_saver = (not name or "_traced_save" in name) and (not name or name not in called)
            for op in {node.op for node in nodes} - _HARMLESS_STATE - (_SAVING if is_saver else set()):
                known = op_def_registry.get(op)
                if op in _STATELESS_BUT_OUTSIDE or (known and known.is_stateful):
                    raise OfframpError(f"its {op} operation can act outside the model. {_REMEDY}")
