"""A model's levels in INT8."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.cascade.levels import FLOAT_TWIN, Level, Quantisation
from offramp.graphs.shrinking import input_size, shrunk
from offramp.int8.quantiser import quantised

GOOD_ERROR, WORST_ERROR, MOST_CHANGED = 0.15, 0.5, 0.1
log = logging.getLogger(__name__)


def in_int8(
    trunks: dict[str, ModelProto], levels: list[Level], images: NDArray[np.uint8]
) -> tuple[dict[str, ModelProto], dict[str, ModelProto], list[Level], dict[str, Quantisation]]:
    """Return the trunks, those with 7-bit weights, the levels, and what each trunk's quantising gave.

    A net that INT8 changes much also gets a twin that stays in float. The search then chooses between the
    two by their measured costs and their answers, so one chain can mix precisions.
    """
    integer, narrow, twins, about = {}, {}, [], {}
    for name, graph in trunks.items():
        result = quantised(graph, shrunk(images, input_size(graph)))
        full, refused = result.full, None
        # Clipping can move the scores of unlikely classes far, and leave the answers as they were.
        if full.error > WORST_ERROR and full.changed >= MOST_CHANGED:
            refused = f"its logits differ from the float model's by {full.error:.0%}"
        integer[name], narrow[name] = full.model, result.narrow.model
        about[name] = Quantisation(result.variant, full.error, result.narrow.error, refused)
        log.info("%s in INT8: %s", name, about[name])
        # A device may take either graph.
        if max(full.error, result.narrow.error) > GOOD_ERROR:
            integer[twin := name + FLOAT_TWIN] = graph
            last = next(level for level in levels if level.name == name)
            twins.append(replace(last, name=twin, trunk=twin, kind="scout"))
    return integer, narrow, levels + twins, about
