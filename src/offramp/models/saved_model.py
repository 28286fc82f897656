"""Open a user's SavedModel, without running code from it."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

from offramp.errors import OfframpError
from offramp.models.files import REMEDY

_HARMLESS_STATE = {
    *("VarHandleOp", "ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"),
    *("VarIsInitializedOp", "DisableCopyOnRead", "VariableV2", "ResourceGather", "RestoreV2", "Assert"),
    *("StatefulPartitionedCall", "If", "While", "RandomUniform", "RandomUniformInt", "RandomStandardNormal"),
    *("TruncatedNormal", "RngReadAndSkip"),
}
_SAVING = {"SaveV2", "MergeV2Checkpoints"}
_STATELESS_BUT_OUTSIDE = {"ReadFile", "MatchingFiles", "ImmutableConst", "PyFuncStateless"}


def load_saved_model(folder: Path) -> tuple[Any, tuple[int | None, ...]]:
    """Return a function from images to scores, and the shape of the batch that it takes."""
    try:
        _refuse_side_effects(SavedModel.FromString((folder / "saved_model.pb").read_bytes()))
        loaded = tf.saved_model.load(str(folder))
    except (DecodeError, OSError, ValueError, KeyError, tf.errors.OpError) as error:
        raise OfframpError(f"TensorFlow cannot load {folder}: {str(error)[:400]}\n{REMEDY}") from error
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
                    raise OfframpError(f"its {op} operation can act outside the model. {REMEDY}")
