"""What the offline pages share: their templates, and pictures that are part of the file."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

LOSSLESS_UP_TO = 64
"""Pictures of at most this many pixels a side are shown enlarged, where JPEG's blocks would hide them."""


def write_page(file: Path, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("offramp.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    file.write_text(templates.get_template(template).render(values), encoding="utf-8")


def data_uri(pixels: NDArray[np.uint8], longest_side: int) -> str:
    """`pixels` is [H, W, 1 or 3]. It is shrunk to `longest_side`, and never enlarged."""
    image, file = Image.fromarray(np.array(pixels[..., 0] if pixels.shape[2] == 1 else pixels)), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    kind = "png" if max(image.size) <= LOSSLESS_UP_TO else "jpeg"
    image.save(file, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
