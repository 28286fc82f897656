"""Build a `.tflite` file, with LiteRT's own schema. Tensors keep track of how their axes are ordered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

Scaling = tuple[float, int]
"""An INT8 tensor's scale and zero point."""
Order = tuple[int, ...]
CHANNELS_LAST = (0, 2, 3, 1)


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]
    """As ONNX sees it."""
    order: Order
    """The ONNX axis that each stored axis is. An ONNX `Transpose` changes only this."""
    scaling: Scaling | None = None

    @property
    def stored_shape(self) -> list[int]:
        return [self.shape[axis] for axis in self.order]

    def transposed(self, permutation: Sequence[int]) -> Tensor:
        shape = tuple(self.shape[axis] for axis in permutation)
        return replace(self, shape=shape, order=tuple(list(permutation).index(axis) for axis in self.order))


def plain(rank: int) -> Order:
    return tuple(range(rank))


class TfliteFile:
    def __init__(self) -> None:
        # The schema lets every list be None.
        self._graph: Any = schema.SubGraphT(tensors=[], operators=[])
        self._buffers: list[Any] = [schema.BufferT()]
        self._codes: list[int] = []
        self._converted: dict[tuple[Tensor, Any], Tensor] = {}

    def _declared(
        self, shape: Sequence[int], kind: str, scale: Any = None, zero: Any = 0, axis: int = 0
    ) -> int:
        tensor = schema.TensorT(
            list(shape), getattr(schema.TensorType, kind), name=f"t{len(self._graph.tensors)}"
        )
        if scale is not None:
            scales = np.ravel(scale).astype(np.float32)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(len(scales), zero, np.int64), quantizedDimension=axis
            )
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1

    def tensor(self, shape: Sequence[int], order: Order, scaling: Scaling | None = None) -> Tensor:
        stored = [shape[axis] for axis in order]
        index = self._declared(stored, "INT8", *scaling) if scaling else self._declared(stored, "FLOAT32")
        return Tensor(index, tuple(shape), order, scaling)

    def constant(self, value: ArrayLike, dtype: Any = np.float32, *scaling: Any) -> int:
        """`scaling` is the scale or scales, the zero point, and the axis along which scales vary."""
        array = np.asarray(value, dtype)
        index = self._declared(array.shape, array.dtype.name.upper(), *scaling)
        self._graph.tensors[index].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return index

    def add(self, name: str, inputs: Sequence[Tensor | int], result: Tensor, options: Any = None) -> Tensor:
        if (code := getattr(schema.BuiltinOperator, name)) not in self._codes:
            self._codes.append(code)
        indices = [each.index if isinstance(each, Tensor) else each for each in inputs]
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        operator = schema.OperatorT(self._codes.index(code), indices, [result.index], kind, options)
        self._graph.operators.append(operator)
        return result

    def like(self, x: Tensor) -> Tensor:
        return self.tensor(x.shape, x.order, x.scaling)

    def scaled(self, x: Tensor, scaling: Scaling | None) -> Tensor:
        """Return a tensor in INT8 with this scaling, or with None in float."""
        if x.scaling != scaling and (x, scaling) not in self._converted:
            result = self.tensor(x.shape, x.order, scaling)
            self._converted[x, scaling] = self.add("QUANTIZE" if scaling else "DEQUANTIZE", [x], result)
        return self._converted.get((x, scaling), x)

    def ordered(self, x: Tensor, order: Order) -> Tensor:
        if x.order == order:
            return x
        result = self.tensor(x.shape, order, x.scaling)
        if _moves_no_data(x, order):
            return self._relabelled(x, result)
        return self.add("TRANSPOSE", [x, self.constant([x.order.index(a) for a in order], np.int32)], result)

    def reshaped(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        x = x if _moves_no_data(x, plain(len(x.shape))) else self.ordered(x, plain(len(x.shape)))
        return self._relabelled(x, self.tensor(shape, plain(len(shape)), x.scaling))

    def _relabelled(self, x: Tensor, result: Tensor) -> Tensor:
        return self.add("RESHAPE", [x, self.constant(result.stored_shape, np.int32)], result)

    def packed(self, inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> bytes:
        graph = self._graph
        graph.inputs, graph.outputs = [], []
        for indices, tensors in ((graph.inputs, inputs), (graph.outputs, outputs)):
            for name, x in tensors.items():
                # A tensor has one name, so a second use as an end needs a copy.
                is_taken = x.index in (*graph.inputs, *graph.outputs)
                indices.append(self._relabelled(x, self.like(x)).index if is_taken else x.index)
                graph.tensors[indices[-1]].name = name
        codes = [schema.OperatorCodeT(min(code, 127), builtinCode=code) for code in self._codes]
        builder = flatbuffers.Builder(1024 + sum(len(buffer.data) for buffer in self._buffers[1:]))
        builder.Finish(schema.ModelT(3, codes, [graph], "offramp", self._buffers).Pack(builder), b"TFL3")
        return bytes(builder.Output())


def _moves_no_data(x: Tensor, order: Order) -> bool:
    return [a for a in x.order if x.shape[a] > 1] == [a for a in order if x.shape[a] > 1]
