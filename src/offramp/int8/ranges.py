"""Choose each tensor's range. A wide one rounds coarsely, and a narrow one clips."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto

from offramp.errors import Unsupported
from offramp.graphs.edit import tensor_types
from offramp.graphs.statistics import extremes
from offramp.training.torch_graph import TorchGraph

RANGE_QUANTILE = 0.9
"""Unless its harm is weighed, a tensor's range holds all of its values for this share of images."""
BINS, BATCH_VALUES = 48, 2**19
NEGLIGIBLE = 1e-3
"""A range may be wider than the best, for images not yet seen, while that adds this share of all the harm."""
Range = tuple[float, float]


def ranges_of(model: ModelProto, images: NDArray[np.uint8], floors: Mapping[str, float]) -> dict[str, Range]:
    """`floors` has tensors whose lower values all have the same effect, and so need no range."""
    types = tensor_types(model)
    floats = [name for name, info in types.items() if info.type.tensor_type.elem_type == TensorProto.FLOAT]
    usual, widest = {}, {}
    for name, (lows, highs) in extremes(model, floats, images).items():
        lows, highs = np.maximum(lows.min(axis=1), floors.get(name, -np.inf)), highs.max(axis=1)
        usual[name] = float(np.quantile(lows, 1 - RANGE_QUANTILE)), float(np.quantile(highs, RANGE_QUANTILE))
        widest[name] = min(float(lows.min()), 0), max(float(highs.max()), 0)
    if not floors:
        # Weighing the harm helps nets with hard swish. A ResNet-18 lost two points with it.
        return usual
    with suppress(Unsupported):
        harms = _harms(model, images[::2], widest)
        tables = {name: harm.table(name in floors) for name, harm in harms.items()}
        allowance = NEGLIGIBLE * sum(table.min() for table in tables.values())
        usual |= {name: harms[name].widest_within(tables[name], allowance) for name in tables}
    return usual


class _Harm:
    """The squared change in the logits that quantising one tensor would make, to first order."""

    def __init__(self, low: float, high: float) -> None:
        self.edges = np.linspace(low, high, BINS + 1)
        self._below, self._above, self._per_squared_error = np.zeros(BINS + 1), np.zeros(BINS + 1), 0.0

    def add(self, values: torch.Tensor, gradient: torch.Tensor) -> None:
        # Zero is never rounded. Clipping moves a channel's values the same way, so their effects add up.
        self._per_squared_error += float((gradient * (values != 0)).square().sum())
        rows = values.shape[0] * (values.shape[2] if values.ndim == 5 else 1)
        low, high = self.edges[[0, -1]]
        values, gradient = values.reshape(rows, -1).clamp(low, high), gradient.reshape(rows, -1)
        bins = ((values - low) * (BINS / (high - low))).long().clamp_(0, BINS - 1) + 1
        count, moment = (
            torch.zeros(rows, BINS + 1).scatter_add_(1, bins, weights).numpy().cumsum(axis=1, dtype=float)
            for weights in (gradient, gradient * values)
        )
        raised = self.edges * count - moment
        self._below += np.square(raised).sum(axis=0)
        self._above += np.square(self.edges * count[:, -1:] - moment[:, -1:] - raised).sum(axis=0)

    def table(self, keep_low: bool) -> NDArray[np.float64]:
        """Return the harm for each [low edge, high edge]. A range must hold zero."""
        low, high = self.edges[:, None], self.edges
        harm = self._below[:, None] + self._above + self._per_squared_error * ((high - low) / 255) ** 2 / 12
        return np.where((low <= (low[0] if keep_low else 0)) & (high >= 0) & (high > low), harm, np.inf)

    def widest_within(self, table: NDArray[np.float64], allowance: float) -> Range:
        widths = np.where(table <= table.min() + allowance, self.edges - self.edges[:, None], -1)
        low, high = self.edges[list(np.unravel_index(widths.argmax(), widths.shape))]
        return float(low), float(high)


def _harms(model: ModelProto, images: NDArray[Any], widest: Mapping[str, Range]) -> dict[str, _Harm]:
    net, harms = TorchGraph(model).eval().requires_grad_(False), dict[str, _Harm]()
    outputs, logits = {output.name for output in model.graph.output}, list[torch.Tensor]()
    # The quantiser gives these the range of the `Relu` or `Clip` that follows.
    skipped = {node.input[0] for node in model.graph.node if node.op_type in ("Relu", "Clip")}

    def watch(node: NodeProto, result: torch.Tensor) -> None:
        low, high = widest.get(name := node.output[0], (0, 0))
        if name in outputs:
            logits.append(result)
        elif result.requires_grad and name not in skipped and 0 < high - low < np.inf:
            result.register_hook(partial(harms.setdefault(name, _Harm(low, high)).add, result.detach()))

    random, size = torch.Generator().manual_seed(0), max(BATCH_VALUES // images[0].size, 1)
    for start in range(0, len(images), size):
        logits.clear()
        net(torch.from_numpy(images[start : start + size].astype(np.float32)).requires_grad_(), watch)
        # One random mix of an image's logits stands for all of them, most of all for its likely classes.
        mixes = [torch.randn(z.shape, generator=random) * (z.detach() / 2).softmax(-1).sqrt() for z in logits]
        torch.autograd.backward([z.log_softmax(-1) for z in logits], mixes)
    return harms
