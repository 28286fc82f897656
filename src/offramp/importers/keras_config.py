"""Rewrite the description of a model in a Keras file, so that Keras 3 builds it, and in float32.

A description is JSON: a class name and a `config`, in which a model lists its layers in the same form.
"""

from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from offramp.errors import OfframpError

Entry = dict[str, Any]
# These are the names under which a .keras file stores operations such as `x / 2`.
_OPERATION_MODULES = ("keras.src.ops.numpy", "keras.src.ops.nn", "keras.src.ops.core")
_TENSORFLOW_LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")
_ARITHMETIC = {
    **dict.fromkeys(("add", "addv2", "bias_add", "biasadd"), "Add"),
    **dict.fromkeys(("subtract", "sub"), "Subtract"),
    **dict.fromkeys(("multiply", "mul"), "Multiply"),
    **dict.fromkeys(("truediv", "divide", "realdiv"), "TrueDivide"),
    "getitem": "GetItem",
}


def entries(entry: Entry) -> Iterator[Entry]:
    """Yield a model and all that is in it, at any depth."""
    yield entry
    for inner in entry["config"].get("layers", ()):
        yield from entries(inner)


def modernise(model: Entry, keras2_h5: bool) -> None:
    if keras2_h5:
        _from_keras2(model)
    for entry in entries(model):
        config = entry["config"]
        if "trainable" in config or entry["class_name"] == "InputLayer":
            config["dtype"] = "float32"
        elif "module" not in entry and "layers" not in config:
            _restore_operation(entry)
        if "layers" in config:
            config.pop("dtype", None)
        if entry["class_name"].startswith("SpatialDropout"):
            # These layers refuse arguments that they have written themselves.
            entry["config"] = {key: config[key] for key in config.keys() - {"trainable", "noise_shape"}}
        if "input_layers" in config and config.get("trainable"):
            # It would thaw the frozen layers inside, and an .h5 file stores those layers' weights last.
            del config["trainable"]
        if entry["class_name"] == "Sequential" and "module" in entry:
            # After a bare build(), no shape is stored here, and Keras would load an unbuilt model.
            shape = config["layers"][0]["config"].get("batch_shape")
            entry |= {"build_config": {"input_shape": shape}} if shape else {}


def _restore_operation(entry: Entry) -> None:
    """An .h5 file gives only a class name, which Keras looks for among its layers."""
    for module in _OPERATION_MODULES:
        if isinstance(getattr(import_module(module), entry["class_name"], None), type):
            entry["module"] = module
            break
    for call in entry["inbound_nodes"] if entry["class_name"] == "GetItem" else ():
        tensor, index = call["args"] + list(call["kwargs"].values())
        parts = index if isinstance(index, list) else []
        for at, part in enumerate(parts):
            # Keras cannot read the dots of x[..., 0] from an .h5 file.
            if isinstance(part, dict) and part["class_name"] == "__ellipsis__":
                parts[at : at + 1] = [_index({})] * (len(tensor["config"]["shape"]) - len(parts) + 1)
                break


def _from_keras2(entry: Entry) -> None:
    if isinstance(entry["config"], list):
        entry["config"] = {"name": "sequential", "layers": entry["config"]}
    config = entry["config"]
    # From 2.13 on, the layers of a nested model name modules that Keras 3 does not have.
    for key in ("module", "registered_name", "build_config"):
        entry.pop(key, None)
    if entry["class_name"] in _TENSORFLOW_LAYERS:
        _as_operation(entry)
        return
    for key in [key for key in config if key.endswith("_initializer")]:
        del config[key]
    keep_keras2_meaning(entry)
    if "layers" not in config:
        entry["config"].setdefault("trainable", True)
    if entry["class_name"] == "InputLayer":
        del config["trainable"]
    else:
        config.pop("batch_input_shape", None)
    if "input_layers" in config:
        _relink(config)
    elif layers := config.get("layers"):
        first = layers[0]["config"]
        if layers[0]["class_name"] != "InputLayer" and "batch_input_shape" in first:
            start = {"name": f"{first['name']}_input", "batch_input_shape": first["batch_input_shape"]}
            layers.insert(0, {"class_name": "InputLayer", "config": start})
    for inner in config.get("layers", ()):
        _from_keras2(inner)
    for named in (entry, entry["config"]):
        if "name" in named:
            named["name"] = _legal(named["name"])


def keep_keras2_meaning(entry: Entry) -> None:
    """Keras 3 lacks these layers, or computes something else under the same name."""
    kind, config = entry["class_name"], entry["config"]
    if kind in ("RandomHeight", "RandomWidth"):
        entry |= {"class_name": "Identity", "config": {"name": config["name"]}}
    if kind == "RandomCrop":
        # Outside training, Keras 2 shrinks the whole image, where Keras 3 cuts out its middle.
        kept = {key: config[key] for key in ("name", "height", "width")}
        entry |= {"class_name": "Resizing", "config": kept | {"crop_to_aspect_ratio": True}}
    if config.get("activation") == "hard_sigmoid":
        config["activation"] = "keras2_hard_sigmoid"


def _legal(name: str) -> str:
    return name.replace("/", "__")


def _is_link(value: Any) -> bool:
    """A link is [layer's name, which call of it, which output], and then perhaps keyword arguments."""
    return isinstance(value, list) and [type(part) for part in value[:3]] == [str, int, int]


def _links(value: Any) -> Iterator[list[Any]]:
    if _is_link(value):
        yield value
    if isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _links(inner)


def _relink(config: Entry) -> None:
    """Keras 2 often counted a nested model's calls from 1. Keras 3 does so only in `output_layers`."""
    inbound = list(_links([layer["inbound_nodes"] for layer in config["layers"]]))
    outputs, calls = list(_links(config["output_layers"])), defaultdict(list)
    for link in (*inbound, *outputs):
        calls[link[0]].append(link[1])
    nested = {layer["name"]: layer for layer in config["layers"] if "layers" in layer["config"]}
    for link in (*inbound, *outputs):
        link[1] -= min(calls[link[0]]) if link[0] in nested else 0
    for link in outputs:
        link[1] += link[0] in nested and nested[link[0]]["class_name"] != "Sequential"
    for link in (*inbound, *outputs, *_links(config["input_layers"])):
        link[0] = _legal(link[0])
    for key in ("input_layers", "output_layers"):
        # Keras 3 would hand the next layer a list of one tensor.
        if isinstance(config[key], list) and len(config[key]) == 1:
            (config[key],) = config[key]


def _as_operation(entry: Entry) -> None:
    """Keras 2 stored arithmetic on tensors, as in `preprocess_input`, as calls to TensorFlow."""
    config, (call, *_) = entry["config"], entry["inbound_nodes"]
    if "node_def" in config:
        function, arguments = config["node_def"]["op"], [link[:3] for link in call]
        for at, value in sorted(config["constants"].items()):
            arguments.insert(int(at), value)
        masks = {key: int(value.get("i", 0)) for key, value in config["node_def"]["attr"].items()}
        ends = [masks.get(f"{key}_mask") for key in ("ellipsis", "begin", "end")]
        if function == "StridedSlice" and ends == [1, 2, 2] and arguments[3][1:] == [-1]:
            function, arguments = "getitem", [arguments[0], [{"class_name": "__ellipsis__"}, {"step": -1}]]
    else:
        function, options = config["function"], call[3] if len(call) > 3 else {}
        arguments = [call[2] if call[0] == "_CONSTANT_VALUE" else call[:3]]
        arguments += [options[key] for key in ("y", "bias", "slice_spec") if key in options]
        if function == "cast" and str(options.get("dtype")).startswith("float"):
            # Every input becomes float32 anyway.
            function, arguments = "multiply", [*arguments, 1.0]
    kind = _ARITHMETIC.get(function.rpartition(".")[2].lower())
    if not kind:
        raise OfframpError(f"it calls TensorFlow's {function} outside a layer. Export it as a SavedModel.")
    name = _legal(entry["name"])
    entry |= {"class_name": kind, "name": name, "config": {"name": name}}
    first, second = arguments
    second = _index(second) if kind == "GetItem" else _operand(second)
    entry["inbound_nodes"] = [{"args": [_operand(first), second], "kwargs": {}}]


def _operand(value: Any) -> Any:
    if _is_link(value):
        # Keras 2 stored no shape. It matters only for slicing, which is done to batches of images.
        about = {"shape": [None] * 4, "dtype": "float32", "keras_history": value[:3]}
        return {"class_name": "__keras_tensor__", "config": about}
    if isinstance(value, list):
        return {"class_name": "__numpy__", "config": {"value": value, "dtype": "float32"}}
    return value


def _index(value: Any) -> Any:
    if isinstance(value, list):
        return [_index(part) for part in value]
    if not isinstance(value, dict) or value.get("class_name") == "__ellipsis__":
        return value
    if "items" in value:
        return _index(value["items"])
    return {"class_name": "__slice__", "config": {key: value.get(key) for key in ("start", "stop", "step")}}
