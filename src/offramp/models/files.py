"""Open a user's Keras file or SavedModel, without running code from it."""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

from offramp.errors import OfframpError
from offramp.importers.keras_config import Entry, entries, keep_keras2_meaning, modernise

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


def keras2_hard_sigmoid(x: Any) -> Any:
    """The slope is a fifth. Keras 3's is a sixth."""
    return keras.ops.clip(0.2 * x + 0.5, 0, 1)


_KERAS2_OBJECTS = {keras2_hard_sigmoid.__name__: keras2_hard_sigmoid} | {
    name: layer
    for layer in (_DepthwiseConv2D, _SeparableConv2D)
    for name in (layer.__name__, layer.__name__[1:])
}


def load_keras(path: Path) -> keras.Model:
    """Open a .keras or .h5 file, whatever its suffix says, or a folder that `saving.save` wrote."""
    if path.is_dir():
        return one_image_in(_loaded(path))
    description = None
    with tempfile.TemporaryDirectory() as folder:
        try:
            copy, description = (_copy_h5 if h5py.is_hdf5(path) else _copy_zip)(path, Path(folder))
            model = _loaded(copy)
        except Exception as error:  # Keras raises errors of many kinds for a file that it cannot read.
            raise OfframpError(f"Keras cannot load {path}{_cause(description, error)}") from error
    return one_image_in(model)


def _loaded(path: Path) -> keras.Model:
    return keras.saving.load_model(path, custom_objects=_KERAS2_OBJECTS, compile=False, safe_mode=True)


def _copy_h5(path: Path, folder: Path) -> tuple[Path, Entry]:
    copy = shutil.copyfile(path, folder / "model.h5")
    with h5py.File(copy, "r+") as file:
        if "model_config" not in file.attrs:
            raise OfframpError(
                "it holds weights but no model. Write it with model.save(), not save_weights()."
            )
        description, version = json.loads(file.attrs["model_config"]), file.attrs.get("keras_version", "2")
        modernise(description, keras2_h5=version[:1] in ("2", b"2"))
        file.attrs["model_config"] = json.dumps(description)
    return copy, description


def _copy_zip(path: Path, folder: Path) -> tuple[Path, Entry]:
    if not zipfile.is_zipfile(path):
        raise OfframpError("it is neither a .keras nor an HDF5 file. It may be a partial download.")
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(copy := folder / "model.keras", "w") as written:
        description = json.loads(given.read("config.json"))
        if _is_keras2_zip(description):
            for entry in entries(description):
                keep_keras2_meaning(entry)
        modernise(description, keras2_h5=False)
        for name in given.namelist():
            written.writestr(name, json.dumps(description) if name == "config.json" else given.read(name))
    return copy, description


def _is_keras2_zip(description: Entry) -> bool:
    return "module" in description and any("batch_input_shape" in e["config"] for e in entries(description))


def _cause(description: Entry | None, error: Exception) -> str:
    if description and _is_keras2_zip(description):
        return ": it is a .keras file of Keras 2. Save the model there as .h5."
    for entry in entries(description) if description else ():
        kind, module = entry["class_name"], entry.get("module") or ""
        built_in = module.startswith("keras") or hasattr(keras.layers, kind) or "layers" in entry["config"]
        if kind == "Lambda" or not built_in:
            name = entry["config"].get("name")
            return (
                f" without running code from it: {name} is a {kind}, whose code is not Keras' own. {_REMEDY}"
            )
    return f": {error}" if isinstance(error, OfframpError) else f": {str(error)[:400]}\n{_REMEDY}"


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
