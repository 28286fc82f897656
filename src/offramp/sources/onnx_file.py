"""An ONNX file, which needs no converting."""

from offramp.importers.onnx_file import load_onnx
from offramp.sources.convert import Converted, Origin


def convert(origin: Origin) -> Converted:
    return Converted(load_onnx(origin.file))
