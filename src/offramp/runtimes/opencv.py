"""OpenCV's `dnn` module, from version 4.6 on."""

from typing import TYPE_CHECKING

from offramp.runtimes.interface import Runtime

if TYPE_CHECKING:
    from onnx import ModelProto


class OpenCv(Runtime):
    def stage_graph(self, model: "ModelProto") -> "ModelProto":
        from offramp.graphs.for_opencv import for_opencv

        return for_opencv(model)


RUNTIME = OpenCv(
    "opencv",
    ("opencv-python-headless", "opencv-python"),
    "Or, as on 32-bit ARM, run only: sudo apt install python3-opencv",
)
