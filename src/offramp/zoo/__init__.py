"""The papers' nets, those of `keras.applications`, and the recipes that train them."""

import os
from pathlib import Path

# TensorFlow writes a banner as it loads, before it reads its log level. A failed import still raises.
with Path(os.devnull).open("wb") as _nowhere, os.fdopen(os.dup(2), "wb") as _terminal:
    os.dup2(_nowhere.fileno(), 2)
    try:
        import keras  # noqa: F401
    finally:
        os.dup2(_terminal.fileno(), 2)
