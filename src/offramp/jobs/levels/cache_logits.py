"""Cache what scouts learn from: the whole model's logits for the training images."""

from pathlib import Path

import numpy as np
import onnx

from offramp.data.prepared import open_prepared
from offramp.graphs.edit import LOGITS, macs_to
from offramp.graphs.inference import Runner
from offramp.stored import write_json


def cache_logits(out: Path, data: Path, model: Path, name: str) -> None:
    whole = onnx.load(model / "model.onnx")
    np.save(out / "logits.npy", Runner(whole)(open_prepared(data).to_distil_from(name).images)[0])
    write_json(out / "teacher.json", {"macs": macs_to(whole, [LOGITS])[0]})
