"""LiteRT, once TensorFlow Lite, whose XNNPACK kernels run both precisions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from offramp.errors import Unsupported
from offramp.runtimes.interface import Int8Choices, Runtime


class LiteRt(Runtime):
    def int8_choices(self, provider: str) -> Int8Choices:
        # Its activations are always signed, and its sums exact.
        return Int8Choices()

    def compile(self, stages: list[Path], precision: str, images: Callable[[], Any]) -> list[dict[str, Any]]:
        import onnx

        from offramp.runtimes import onnx2tf
        from offramp.runtimes.tflite_operators import as_tflite

        try:
            for file in stages:
                file.with_suffix(".tflite").write_bytes(as_tflite(onnx.load(file)))
        except Unsupported:
            # onnx2tf knows many more operators, but imitates INT8 ones in float. It gets all the stages,
            # since it hands features on in another layout.
            if precision != "fp32":
                raise
            onnx2tf.convert(stages)
        return [{"compiled": [file.with_suffix(".tflite").name]} for file in stages]


RUNTIME = LiteRt(
    "litert",
    ("ai-edge-litert",),
    'On 32-bit ARM, install tflite-runtime and "numpy<2" instead, which need Python 3.11 or older.',
)
