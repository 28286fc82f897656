"""The nets that scouts for photos can start from, each at the sizes where it might pay."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto

from offramp.errors import OfframpError
from offramp.graphs.edit import first_layer, tensor_shapes, work_of
from offramp.levels import mobilenets
from offramp.levels.copies import at_size, size_near
from offramp.levels.ladder import DEAREST_SHARE
from offramp.levels.pretrained import NETS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    net: str
    """Empty for the model itself."""
    graph: ModelProto
    sizes: list[tuple[int, int]]
    credit: str = ""

    def level(self, size: tuple[int, int]) -> str:
        return f"{self.net}-{size[0]}px".lstrip("-")


def own_start(model: ModelProto, resolutions: Sequence[float], image_shape: tuple[int, ...]) -> Start:
    taken = tensor_shapes(model).get(model.graph.node[first_layer(model)].input[0], ())
    side = math.sqrt(math.prod(taken[2:] if len(taken) == 4 else image_shape[:2]))
    return Start("", model, _sizes([share * side for share in resolutions], image_shape))


def pretrained_starts(
    model: ModelProto, folder: Path | None, image_shape: tuple[int, ...]
) -> Iterator[Start]:
    """A net that is too dear at every size is not even downloaded."""
    affordable = DEAREST_SHARE * work_of(model) * mobilenets.SIDE**2
    for name, net in NETS.items():
        sizes = [size for size in _sizes(net.sides, image_shape) if net.work * math.prod(size) < affordable]
        try:
            if sizes:
                graph = at_size(net.graph(folder, image_shape[2]), size_near(mobilenets.SIDE, image_shape))
                yield Start(name, graph, sizes, net.credit)
        except OfframpError as error:
            log.warning("No scout starts from %s, so plans may be slower: %s", name, error)


def _sizes(sides: Sequence[float], image_shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Each has a height of its own, which names it."""
    sizes = (size_near(side, image_shape) for side in sides)
    return list({size[0]: size for size in sizes}.values())
