"""Open a user's Keras file, without running code from it."""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras

from offramp.errors import OfframpError
from offramp.importers.keras_config import Entry, entries, keep_keras2_meaning, modernise

REMEDY = "Export the model to ONNX yourself, and name that file."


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
                f" without running code from it: {name} is a {kind}, whose code is not Keras' own. {REMEDY}"
            )
    return f": {error}" if isinstance(error, OfframpError) else f": {str(error)[:400]}\n{REMEDY}"


def one_image_in(model: Any) -> Any:
    if len(getattr(model, "inputs", None) or ()) != 1 or len(model.inputs[0].shape) != 4:
        raise OfframpError("it must be a Keras model with one Input, a batch of images [N, H, W, C].")
    return model
