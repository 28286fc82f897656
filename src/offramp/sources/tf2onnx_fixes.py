"""Mend how tf2onnx converts some of LiteRT's operators. Importing this applies the fixes."""

from typing import Any

import numpy as np
from tf2onnx.handler import tfl_op
from tf2onnx.optimizer.transpose_optimizer import TransposeOptimizer
from tf2onnx.tflite_handlers.tfl_math import TflFullyConnectedOp
from tf2onnx.utils import make_name


@tfl_op(["TFL_FULLY_CONNECTED"])
class _FullyConnected(TflFullyConnectedOp):
    @classmethod
    def to_tf(cls, ctx: Any, node: Any, **options: Any) -> None:
        """It drops the bias where it flattens the input itself, so the input is flattened first."""
        features, weights = node.input[:2]
        if not node.attr["keep_num_dims"].i and ctx.get_rank(features) != 2:
            shape = [-1, ctx.get_shape(weights)[1]]
            inputs = [features, ctx.make_const(make_name("flat"), np.array(shape, np.int64)).output[0]]
            flat = ctx.make_node("Reshape", inputs, shapes=[shape], dtypes=[ctx.get_dtype(features)])
            flat.skip_conversion = True
            ctx.replace_input(node, features, flat.output[0], 0)
        super().to_tf(ctx, node, **options)


_CLIPPING = {"TFL_RELU_0_TO_1": (0, 1), "TFL_RELU_N1_TO_1": (-1, 1)}


@tfl_op(list(_CLIPPING))
class _Clipping:
    @classmethod
    def to_tf(cls, ctx: Any, node: Any, **_: Any) -> None:
        """It has no rule for these. The first is in every gate of a MobileNetV3."""
        limits = (
            ctx.make_const(make_name("limit"), np.array(end, np.float32)) for end in _CLIPPING[node.type]
        )
        ctx.replace_inputs(node, [node.input[0], *(limit.output[0] for limit in limits)])
        node.type, node.skip_conversion = "Clip", True


def _with_hard_swish(self: Any, usual: Any = TransposeOptimizer._initialize_handlers) -> None:
    """Otherwise each HardSwish keeps a Transpose on either side, which would slow the reference."""
    usual(self)
    self._handler_map["HardSwish"] = self._simple_through_handler


TransposeOptimizer._initialize_handlers = _with_hard_swish
