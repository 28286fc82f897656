"""A network of timm, with its published weights or the user's own."""

import difflib
import math
from importlib import import_module
from pathlib import Path
from typing import Any

from offramp.errors import OfframpError
from offramp.sources.convert import Converted, Origin
from offramp.sources.pytorch import torch_to_onnx

timm = import_module("timm")
_INTERPOLATIONS = {"bicubic": "cubic", "nearest": "nearest"}


def convert(origin: Origin) -> Converted:
    name = str(origin.file).removeprefix("timm:")
    if ":" not in name and not timm.is_model(name):
        near = difflib.get_close_matches(name.partition(".")[0], timm.list_models(), n=1, cutoff=0)
        raise OfframpError(f"timm has no {name}. Did you mean {near[0]}?")
    try:
        net = _with_weights(name, origin.weights) if origin.weights else timm.create_model(name, True)
    except OfframpError:
        raise
    except Exception as error:  # Those of timm, the hub and its HTTP client have no common base.
        raise OfframpError(f"timm cannot load {origin.weights or name}: {str(error)[:600]}") from error
    data = timm.data.resolve_model_data_config(net)
    channels, height, width = data["input_size"]
    resize = [math.floor(side / data["crop_pct"]) for side in (height, width)]
    preprocess = {
        "resize": resize if data["crop_mode"] == "squash" else min(resize),
        "crop": [height, width],
        "interpolation": _INTERPOLATIONS.get(data["interpolation"], "linear"),
        "mean": list(data["mean"]),
        "std": list(data["std"]),
    }
    model = torch_to_onnx(net.eval(), (1, channels, *(origin.size or (height, width))))
    return Converted(model, preprocess, None if origin.weights else _published_classes(net))


def _with_weights(name: str, file: Path) -> Any:
    """The weights say how many classes there are. Only tensors are unpickled."""
    weights = timm.models.load_state_dict(str(file), weights_only=True)
    last = timm.create_model(name).pretrained_cfg["classifier"]
    key = f"{last if isinstance(last, str) else last[0]}.weight"
    if key not in weights:
        raise OfframpError(
            f"{file} has no {key}, so it is not for timm's {name}. Save the state_dict() of the model that "
            "timm.create_model gave, or export your model to ONNX."
        )
    net = timm.create_model(name, num_classes=len(weights[key]))
    net.load_state_dict(weights)
    return net


def _published_classes(net: Any) -> list[str] | None:
    subset = timm.data.infer_imagenet_subset(net)
    names = net.pretrained_cfg.get("label_names")
    return names or (timm.data.ImageNetInfo(subset).label_names() if subset else None)
