"""An ONNX graph as a PyTorch module."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from onnx import ModelProto, NodeProto, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from offramp.errors import Unsupported
from offramp.graphs.edit import LAYERS, first_layer, settings_of
from offramp.training.operators import OPERATORS

_LEARNING = (*LAYERS, "BatchNormalization", "LayerNormalization")
_ON_BATCHES = ("BatchNormalization", "Dropout")
_ACTIVATIONS = ("Relu", "HardSwish", "Clip")
_MOMENTUM = 0.1
"""The weight that each training batch gets in the stored means and variances."""


def require_trainable(model: ModelProto) -> None:
    if unknown := sorted({node.op_type for node in model.graph.node} - {*OPERATORS, *_ON_BATCHES}):
        raise Unsupported(f"it uses {', '.join(unknown)}, which offramp cannot train")


class TorchGraph(nn.Module):
    """The graph takes one image, and the module a batch: every tensor gets one more axis in front."""

    def __init__(self, model: ModelProto) -> None:
        super().__init__()
        require_trainable(model)
        self._model, self._momentum, nodes = model, _MOMENTUM, model.graph.node
        self._steps = [(node, settings_of(node) | {"outputs": len(node.output)}) for node in nodes]
        self._last_use = {name: at for at, node in enumerate(nodes) for name in node.input}
        # What comes before the first real layer is preprocessing, and stays as it is.
        trained = {
            name
            for node in nodes[first_layer(model) :]
            if node.op_type in _LEARNING
            for name in node.input[:3]
        }
        self.values: dict[str, Tensor] = {}
        for index, tensor in enumerate(model.graph.initializer):
            value = torch.tensor(numpy_helper.to_array(tensor))
            if value.ndim == 4:
                value = value.to(memory_format=torch.channels_last)
            if tensor.name in trained and value.is_floating_point():
                self.register_parameter(f"w{index}", value := nn.Parameter(value))
            else:
                self.register_buffer(f"w{index}", value)
            self.values[tensor.name] = value

    def forward(self, batch: Tensor, watch: Callable[[NodeProto, Tensor], None] | None = None) -> Tensor:
        """Return the last output. `watch` sees each node's first result, and may change it in place."""
        graph = self._model.graph
        tensors, fixed = {graph.input[0].name: batch[:, None]}, dict(self.values)
        for at, (node, attributes) in enumerate(self._steps):
            inputs = [tensors.get(name, fixed.get(name)) for name in node.input]
            axes = tuple(0 if name in tensors else None for name in node.input)
            if node.op_type == "BatchNormalization":
                results = self._normalised(attributes, *inputs)
            elif node.op_type == "Dropout":
                results = self._dropped(*inputs)
            else:
                operator = partial(OPERATORS[node.op_type], attributes)
                results = (torch.vmap(operator, axes) if 0 in axes else operator)(*inputs)
            results = results if isinstance(results, tuple) else [results]
            if node.op_type in _ACTIVATIONS and results[0].requires_grad and results[0].ndim == 5:
                results[0].register_hook(_channels_last)
            if watch:
                watch(node, results[0])
            (tensors if 0 in axes else fixed).update(zip(node.output, results, strict=False))
            for name in node.input:
                if self._last_use[name] == at and name != graph.output[-1].name:
                    tensors.pop(name, None)
        return tensors[graph.output[-1].name].squeeze(1)

    @torch.no_grad()
    def fix_statistics(self, batch: Tensor) -> None:
        """Give every batch normalisation the means and variances of these inputs, and keep them so."""
        self._momentum = 1
        self.train()(batch)
        self.eval()

    def to_onnx(self) -> ModelProto:
        model = ModelProto()
        model.CopyFrom(self._model)
        for tensor in model.graph.initializer:
            tensor.CopyFrom(numpy_helper.from_array(self.values[tensor.name].numpy(force=True), tensor.name))
        return model

    def _dropped(self, x: Any, share: Any = 0.5, _: Any = None) -> Tensor:
        return functional.dropout(x, float(share), self.training)

    def _normalised(self, attributes: dict[str, Any], x: Any, *constants: Any) -> Tensor:
        scale, bias, mean, variance = constants
        how = self.training, self._momentum, attributes.get("epsilon", 1e-5)
        return functional.batch_norm(x.squeeze(1), mean, variance, scale, bias, *how)[:, None]


def _channels_last(gradient: Tensor) -> Tensor:
    """Pooling gives gradients with the channels first, and kernels that get both layouts are slow."""
    return gradient.squeeze(1).contiguous(memory_format=torch.channels_last)[:, None]
