"""ONNX Runtime, which runs a whole plan as `cascade.onnx`."""

from offramp.runtimes.interface import Int8Choices, Runtime


class OnnxRuntime(Runtime):
    def int8_choices(self, provider: str) -> Int8Choices:
        if provider == "TensorrtExecutionProvider":
            return Int8Choices(always=("symmetric ranges",))
        return Int8Choices(if_closer=("7-bit weights",), if_faster=("wide stem", "signed activations"))


RUNTIME = OnnxRuntime(
    "onnxruntime", ("onnxruntime",), "32-bit ARM has no build of it: use opencv, litert or ncnn there."
)
