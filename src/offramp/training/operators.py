"""ONNX operators in PyTorch, for one image. Each takes a node's attributes and then its inputs."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

Attributes = dict[str, Any]


def _padded(a: Attributes, x: Tensor, kernel: list[int], fill: float = 0) -> tuple[Tensor, list[int]]:
    """PyTorch's layers pad both sides alike, so uneven padding is done first."""
    pads = a.get("pads", [0] * 4)
    if a.get("auto_pad", b"").startswith(b"SAME"):
        sides = zip(x.shape[2:], kernel, a.get("strides", [1, 1]), a.get("dilations", [1, 1]), strict=True)
        gaps = [max(step * (size - 1) - (side - 1) % stride, 0) for side, size, stride, step in sides]
        less, more = [gap // 2 for gap in gaps], [gap - gap // 2 for gap in gaps]
        pads = less + more if a["auto_pad"] == b"SAME_UPPER" else more + less
    top, left, bottom, right = pads
    if (top, left) == (bottom, right):
        return x, [top, left]
    return functional.pad(x, [left, right, top, bottom], value=fill), [0, 0]


def _conv(a: Attributes, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    x, pads = _padded(a, x, list(weights.shape[2:]))
    # Both special cases give the same result, and their gradients take a half to a third of the time.
    if min(x.shape[2:]) < min(weights.shape[2:]):
        x, pads = functional.pad(x, [pads[1], pads[1], pads[0], pads[0]]), [0, 0]
    if x.shape[1:] == weights.shape[1:] and pads == [0, 0]:
        return functional.linear(x.flatten(1), weights.flatten(1), bias)[..., None, None]
    return functional.conv2d(
        x, weights, bias, a.get("strides", 1), pads, a.get("dilations", 1), a.get("group", 1)
    )


def _max_pool(a: Attributes, x: Tensor) -> Tensor:
    x, pads = _padded(a, x, a["kernel_shape"], -math.inf)
    return functional.max_pool2d(
        x, a["kernel_shape"], a.get("strides", 1), pads, a.get("dilations", 1), bool(a.get("ceil_mode"))
    )


def _average_pool(a: Attributes, x: Tensor) -> Tensor:
    def pooled(values: Tensor) -> Tensor:
        values, pads = _padded(a, values, a["kernel_shape"])
        return functional.avg_pool2d(
            values, a["kernel_shape"], a.get("strides", 1), pads, bool(a.get("ceil_mode"))
        )

    return pooled(x) if a.get("count_include_pad") else pooled(x) / pooled(torch.ones(1, 1, *x.shape[2:]))


def _gemm(a: Attributes, x: Tensor, weights: Tensor, bias: Tensor | float = 0) -> Tensor:
    product = (x.T if a.get("transA") else x) @ (weights.T if a.get("transB") else weights)
    return a.get("alpha", 1) * product + a.get("beta", 1) * bias


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduced(a: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
        chosen = a.get("axes", list(range(x.ndim))) if axes is None else axes.tolist()
        return function(x, chosen, keepdim=bool(a.get("keepdims", 1)))

    return reduced


def _slice(_: Attributes, x: Tensor, starts: Tensor, ends: Tensor, *more: Tensor | None) -> Tensor:
    axes, steps = (*more, None, None)[:2]
    for at, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        kept = range(x.shape[axis])[int(starts[at]) : int(ends[at]) : 1 if steps is None else int(steps[at])]
        x = x.index_select(axis, torch.tensor(kept))
    return x


def _pad(a: Attributes, x: Tensor, pads: Tensor, fill: Tensor | None = None) -> Tensor:
    last_axis_first = pads.reshape(2, -1).T.flip(0).flatten().tolist()
    if (mode := a.get("mode", b"constant")) == b"constant":
        return functional.pad(x, last_axis_first, value=0 if fill is None else float(fill))
    return functional.pad(x, last_axis_first[:4], "reflect" if mode == b"reflect" else "replicate")


def _resize(a: Attributes, x: Tensor, _: Any, scales: Tensor | None, sizes: Tensor | None = None) -> Tensor:
    """Close enough to train with: the stored graph keeps the node's own rounding and filter."""
    wanted = (torch.tensor(x.shape) * scales).long() if sizes is None else sizes
    order = [0, 1, 2, 3] if wanted[1] == x.shape[1] else [0, 3, 1, 2]
    mode = {b"linear": "bilinear", b"cubic": "bicubic"}.get(a.get("mode", b""), "nearest")
    resized = functional.interpolate(
        x.permute(order), wanted[order[2:]].tolist(), mode=mode, antialias=bool(a.get("antialias"))
    )
    return resized.permute([order.index(axis) for axis in range(4)])


def _split(a: Attributes, x: Tensor, sizes: Tensor | None = None) -> tuple[Tensor, ...]:
    axis = a.get("axis", 0)
    return x.chunk(a["outputs"], axis) if sizes is None else x.split(sizes.tolist(), axis)


def _gather(a: Attributes, x: Tensor, indices: Tensor) -> Tensor:
    return x[(slice(None),) * (a.get("axis", 0) % x.ndim) + (indices,)]


def _clip(_: Attributes, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return functional.hardtanh(
        x, -math.inf if low is None else float(low), math.inf if high is None else float(high)
    )


def _layer_norm(a: Attributes, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.layer_norm(x, x.shape[a.get("axis", -1) :], scale, bias, a.get("epsilon", 1e-5))


def _along(a: Attributes, values: Tensor, x: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (x.ndim - 1 - a.get("axis", 1))) if values.numel() > 1 else values


def _quantise(a: Attributes, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    limits = torch.iinfo(zero.dtype)
    return (x / _along(a, scale, x)).round().add(_along(a, zero, x)).clamp(limits.min, limits.max)


def _dequantise(a: Attributes, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return (x.float() - (0 if zero is None else _along(a, zero, x))) * _along(a, scale, x)


def _plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *inputs: function(*inputs)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: _plain(getattr(torch, name.lower())) for name in ("Add", "Sub", "Mul", "Div", "Pow", "MatMul")},
    **{name: _plain(getattr(torch, name.lower())) for name in ("Relu", "Sigmoid", "Tanh", "Erf", "Sqrt")},
    **{name: _plain(getattr(torch, name.lower())) for name in ("Abs", "Neg", "Exp", "Log", "Reciprocal")},
    **{name: _plain(getattr(torch, name.lower())) for name in ("IsNaN", "Where")},
    **{name: _plain(getattr(functional, name.lower())) for name in ("HardSwish", "Softplus", "Mish")},
    "AveragePool": _average_pool,
    "Cast": lambda a, x: x.to(torch.float32 if a["to"] == TensorProto.FLOAT else torch.int64),
    "Clip": _clip,
    "Concat": lambda a, *parts: torch.cat(parts, a["axis"]),
    "Conv": _conv,
    "DequantizeLinear": _dequantise,
    "Elu": lambda a, x: functional.elu(x, a.get("alpha", 1.0)),
    "Flatten": lambda a, x: x.reshape(math.prod(x.shape[: a.get("axis", 1)]), -1),
    "Gather": _gather,
    "Gelu": lambda a, x: functional.gelu(x, approximate=a.get("approximate", b"none").decode()),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda _, x: x.amax(list(range(2, x.ndim)), keepdim=True),
    "HardSigmoid": lambda a, x: functional.hardtanh(a.get("alpha", 0.2) * x + a.get("beta", 0.5), 0, 1),
    "Identity": lambda _, x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda a, x: functional.leaky_relu(x, a.get("alpha", 0.01)),
    "Max": lambda _, *inputs: reduce(torch.maximum, inputs),
    "MaxPool": _max_pool,
    "Min": lambda _, *inputs: reduce(torch.minimum, inputs),
    "PRelu": lambda _, x, slope: torch.where(x < 0, slope * x, x),
    "Pad": _pad,
    "QuantizeLinear": _quantise,
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda _, x, shape: x.reshape([n or x.shape[at] for at, n in enumerate(shape.tolist())]),
    "Resize": _resize,
    "Slice": _slice,
    "Softmax": lambda a, x: x.softmax(a.get("axis", -1)),
    "Split": _split,
    "Squeeze": lambda _, x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Transpose": lambda a, x: x.permute(a.get("perm") or list(reversed(range(x.ndim)))),
    "Unsqueeze": lambda _, x, axes: reduce(
        torch.unsqueeze, sorted(axis % (x.ndim + len(axes)) for axis in axes.tolist()), x
    ),
}
