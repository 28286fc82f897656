"""What people run instead of a cascade: the model as it came, and each runtime's own static INT8."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from turns import Classifier

from offramp.agent.run import import_runtime, onnxruntime_session

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
SCALE, OFFSET = (1 / (255 * STD))[:, None, None], (-MEAN / STD)[:, None, None]


def normalised(image: Any) -> Any:
    return (np.ascontiguousarray(image.transpose(2, 0, 1)) * SCALE + OFFSET)[None]


def on_onnxruntime(path: Path) -> Classifier:
    session = onnxruntime_session(str(path), 1, "CPUExecutionProvider")
    name = session.get_inputs()[0].name
    return lambda image: session.run(None, {name: normalised(image)})[0]


def on_openvino(model: Any) -> Classifier:
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = import_runtime("openvino").Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda image: request.infer(normalised(image))[0]


class _Feeds(CalibrationDataReader):
    def __init__(self, name: str, images: Any) -> None:
        self._feeds = ({name: normalised(image)} for image in images)

    def get_next(self) -> Any:
        return next(self._feeds, None)


def peers_of(file: Path, calibration: Any, folder: Path) -> Iterator[tuple[str, Classifier]]:
    yield f"{file.stem} as it came, FP32", on_onnxruntime(file)
    ready, name = (
        folder / f"{file.stem}.ready.onnx",
        onnxruntime_session(str(file), 1, "CPUExecutionProvider").get_inputs()[0].name,
    )
    quant_pre_process(file, ready, skip_symbolic_shape=True)
    for bits in (8, 7):
        result = folder / f"{file.stem}.{bits}.onnx"
        quantize_static(
            ready,
            result,
            _Feeds(name, calibration),
            per_channel=True,
            activation_type=QuantType.QUInt8,
            reduce_range=bits == 7,
        )
        yield f"{file.stem}, ONNX Runtime's INT8, {bits}-bit weights", on_onnxruntime(result)

    model = import_runtime("openvino").Core().read_model(file)
    model.reshape(normalised(calibration[0]).shape)
    yield f"{file.stem} on OpenVINO, FP32", on_openvino(model)
    import nncf

    yield (
        f"{file.stem} on OpenVINO, NNCF's INT8",
        on_openvino(nncf.quantize(model, nncf.Dataset(list(calibration), normalised))),
    )
