"""Find a runtime by the name that a config gives it."""

from offramp.runtimes import litert, ncnn, onnxruntime, opencv, openvino
from offramp.runtimes.interface import Runtime
from offramp.runtimes.own import OwnRuntime

BUILT_IN = {module.RUNTIME.name: module.RUNTIME for module in (onnxruntime, opencv, litert, openvino, ncnn)}


def runtime_of(name: str) -> Runtime:
    return BUILT_IN.get(name) or OwnRuntime(name)
