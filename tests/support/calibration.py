"""Images for ONNX Runtime's own calibration."""

import numpy as np
from onnxruntime.quantization import CalibrationDataReader

from offramp.graphs.edit import PIXELS


class Feeds(CalibrationDataReader):
    def __init__(self, images):
        self._feeds = ({PIXELS: image[None].astype(np.float32)} for image in images)

    def get_next(self):
        return next(self._feeds, None)
