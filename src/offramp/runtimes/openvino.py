"""OpenVINO, which reads the stage files as they are."""

from offramp.runtimes.interface import Runtime

RUNTIME = Runtime(
    "openvino", ("openvino",), "32-bit ARM has no build of it: use opencv, litert or ncnn there."
)
