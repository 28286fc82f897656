"""AdamW, and Muon for the hidden layers of a new net. PyTorch's own Muon takes no convolution kernels."""

from collections.abc import Iterable

import torch
from torch import Tensor

from offramp.training.muon import LEAST_OUTPUTS, MOMENTUM, muon_step
from offramp.training.recipes import Recipe


def optimisers_for(weights: Iterable[Tensor], recipe: Recipe) -> list[torch.optim.Optimizer]:
    hidden, kernels, others = list[Tensor](), list[Tensor](), list[Tensor]()
    for weight in weights:
        is_hidden = recipe.from_scratch and len(weight) >= LEAST_OUTPUTS
        (others if weight.ndim < 2 else hidden if is_hidden else kernels).append(weight)
    decay = {"weight_decay": recipe.weight_decay}
    adam = torch.optim.AdamW([{"params": kernels} | decay, {"params": others, "weight_decay": 0}], fused=True)
    return [adam, Muon(hidden, decay)] if hidden else [adam]


class Muon(torch.optim.Optimizer):
    """Steps each kernel along its orthogonalised momentum. A kernel's first axis is that of its outputs."""

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.mul_(MOMENTUM).add_(kernel.grad)
            step = muon_step((kernel.grad + MOMENTUM * momentum).flatten(1), torch).reshape(kernel.shape)
            kernel.sub_(step + group["weight_decay"] * kernel, alpha=group["lr"])
