"""OpenCV's `dnn` module, from version 4.6 on."""

from pathlib import Path

from offramp.runtimes.interface import Runtime


class OpenCv(Runtime):
    def converted(self, stage: Path) -> list[Path]:
        import onnx

        from offramp.graphs.for_opencv import for_opencv

        onnx.save(for_opencv(onnx.load(stage)), file := stage.with_suffix(".opencv.onnx"))
        return [file]


RUNTIME = OpenCv(
    "opencv",
    ("opencv-python-headless", "opencv-python"),
    "Or, as on 32-bit ARM, run only: sudo apt install python3-opencv",
)
