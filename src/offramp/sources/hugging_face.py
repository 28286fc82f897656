"""An image classifier of the transformers library, by its name on the Hub or in a folder."""

from importlib import import_module
from typing import Any

import numpy as np
import torch
from PIL import Image

from offramp.agent.run import fit_image
from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.framing.views import USUAL_SIDE
from offramp.progress import note
from offramp.sources.convert import Converted, Origin
from offramp.sources.processor_config import preprocess_from
from offramp.sources.pytorch import torch_to_onnx

transformers = import_module("transformers")
_MOST_DIFFERENCE = 0.05
"""Between two preprocessings of a smooth picture, as a share of its spread."""


class _Logits(torch.nn.Module):
    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net = net

    def forward(self, pixels: Any) -> Any:
        return self.net(pixel_values=pixels).logits


def convert(origin: Origin) -> Converted:
    name, revision = str(origin.file), ""
    if not origin.file.is_dir():
        name, _, revision = name.removeprefix("hf:").partition("@")
    options = {"revision": revision or "main", "trust_remote_code": False}
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        net, loading = transformers.AutoModelForImageClassification.from_pretrained(
            name,
            # Left to config.json, this could name code to download.
            attn_implementation="eager",
            weights_only=True,
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # Those of transformers, the hub and its HTTP client have no common base.
        raise OfframpError(
            f"transformers cannot load {name} as an image classifier without running code of its own: "
            f"{str(error)[:400]}"
        ) from error
    if missing := sorted(loading["missing_keys"]):
        raise OfframpError(f"{name} has no weights for {missing[0]}. Name a trained image classifier.")
    preprocess = _preprocess(name, options)
    side = getattr(net.config, "image_size", USUAL_SIDE)
    size = origin.size or Preprocess(**preprocess).final_size or np.broadcast_to(side, 2).tolist()
    model = torch_to_onnx(_Logits(net).eval(), (1, getattr(net.config, "num_channels", 3), *size))
    return Converted(model, preprocess, [name for _, name in sorted(net.config.id2label.items())])


def _preprocess(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Some processors do more than their settings say, so what those say is tried on a picture."""
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
    except OSError, ValueError:
        return {}
    stated = preprocess_from(processor.to_dict())
    how = Preprocess(**stated)
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8))
    picture = coarse.resize((640, 480), Image.Resampling.BILINEAR)
    expected = processor(picture, return_tensors="pt")["pixel_values"][0].numpy().transpose(1, 2, 0)
    if expected.shape[:2] == how.final_size:
        framing = {"resize": how.resize if how.crop else how.final_size, "interpolation": how.interpolation}
        pixels = fit_image(np.asarray(picture), expected.shape, framing, bgr=how.channels == "bgr")
        if abs(pixels * how.scale + how.offset - expected).mean() < _MOST_DIFFERENCE * expected.std():
            return stated
    note("The image processor of %s does more than preprocess can state, so it is not used.", name)
    return {}
