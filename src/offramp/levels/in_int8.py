"""A model's levels in INT8."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.cascade.levels import FLOAT_TWIN, Level
from offramp.graphs.shrinking import input_size, shrunk
from offramp.int8.quantiser import quantised

GOOD_ERROR, WORST_ERROR, MOST_CHANGED = 0.15, 0.5, 0.1
log = logging.getLogger(__name__)


def in_int8(
    trunks: dict[str, ModelProto], levels: list[Level], images: NDArray[np.uint8]
) -> tuple[dict[str, ModelProto], dict[str, ModelProto], list[Level], dict[str, Any]]:
    """Return the trunks, those with 7-bit weights, the levels, and what each trunk's quantising gave.

    One that is `refused` is never measured or deployed.

    A net that INT8 changes much also gets a twin that stays in float. The search then chooses between the
    two by their measured costs and their answers, so one chain can mix precisions.
    """
    integer, narrow, twins, about = {}, {}, [], dict[str, Any]()
    for name, graph in trunks.items():
        result = quantised(graph, shrunk(images, input_size(graph)))
        full, errors = result.full, {"error": result.full.error, "narrow_error": result.narrow.error}
        log.info("%s in INT8, with %s: %s", name, result.variant, errors)
        integer[name], narrow[name] = full.model, result.narrow.model
        about[name] = {"variant": result.variant} | errors
        # Clipping can move the scores of unlikely classes far, and leave the answers as they were.
        if full.error > WORST_ERROR and full.changed >= MOST_CHANGED:
            about[name]["refused"] = f"its logits differ from the float model's by {full.error:.0%}"
        # A device may take either graph.
        if max(errors.values()) > GOOD_ERROR:
            integer[twin := name + FLOAT_TWIN] = graph
            last = next(level for level in levels if level.name == name)
            twins.append(replace(last, name=twin, trunk=twin, kind="scout"))
    return integer, narrow, levels + twins, about
