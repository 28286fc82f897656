"""What the sources that PyTorch runs have in common: its ONNX exporter, checked against the model.

Import it before timm or transformers.
"""

import logging
import os
import warnings
from typing import Any

import numpy as np
import torch
from onnx import ModelProto

from offramp.errors import OfframpError
from offramp.graphs.inference import Runner, require_same

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1", USE_HUB_KERNELS="0")


def torch_to_onnx(model: Any, shape: tuple[int, ...]) -> ModelProto:
    """Take a module or an exported program, and the shape of its one input."""
    noise = np.random.default_rng(0).random((2, *shape), np.float32)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            exported = torch.onnx.export(model, (torch.from_numpy(noise[0]),), verbose=False).model_proto
        except torch.onnx.OnnxExporterError as error:
            raise OfframpError(f"PyTorch cannot export it to ONNX: {error.__cause__ or error}") from error
    # These hold stack traces, with this machine's paths.
    for node in exported.graph.node:
        del node.metadata_props[:]
    if shape[0] == 1:
        call = model.module() if isinstance(model, torch.export.ExportedProgram) else model
        with torch.no_grad():
            expected = [torch.utils._pytree.tree_leaves(call(torch.from_numpy(x)))[0] for x in noise]
        require_same("its ONNX export", Runner(exported)(noise[:, 0])[0], np.concatenate(expected))
    return exported
