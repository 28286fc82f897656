"""A finished run's model with no gate: as offramp builds it for each runtime, and as their own tools do."""

import subprocess
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.tools.onnx_model_utils import fix_output_shapes, make_input_shape_fixed
from peers import OFFSET, SCALE, normalised, peers_of
from turns import Classifier

from offramp.agent.run import RUNTIMES
from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Plan
from offramp.config.load import load_settings, read_yaml
from offramp.data.prepared import open_prepared
from offramp.graphs.for_opencv import respelled
from offramp.int8.forms import Form
from offramp.jobs.levels.make_levels import make_levels
from offramp.runtimes import ncnn

_ONNX2TF = "import onnx2tf; onnx2tf.convert('plain.onnx', output_folder_path='.', verbosity='error')"
_AI_EDGE_QUANTIZER = """
import numpy
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe
(signature, ends), = Interpreter("plain_float32.tflite").get_signature_list().items()
tool = quantizer.Quantizer("plain_float32.tflite", recipe.static_wi8_ai8())
feeds = [{ends["inputs"][0]: image[None]} for image in numpy.load("calibration.npy")]
tool.quantize(tool.calibrate({signature: feeds})).export_model("plain_int8.tflite")
"""


def parser(description: str) -> ArgumentParser:
    made = ArgumentParser(description=description)
    made.add_argument("project", type=Path, help="a finished run. Its model takes ImageNet's mean and std")
    made.add_argument("work", type=Path, help="converted files are kept here, and used again")
    made.add_argument("--model", help="default: the config's first")
    made.add_argument("--onnx2tf", metavar="PYTHON", help="a Python that has envs/litert.txt installed")
    made.add_argument("--quantizer", metavar="PYTHON", help="one that has ai-edge-quantizer")
    return made


class StaticModel:
    def __init__(self, given: Namespace) -> None:
        models = load_settings(read_yaml(given.project / "config.yaml")).models
        self.name, self.work, self._given = given.model or next(iter(models)), given.work, given
        self.dataset, self._file = models[self.name].dataset, given.project / models[self.name].file
        self._data = given.project / "results/datasets" / self.dataset / "data"
        self.data = open_prepared(self._data)
        self._calibration = self.data.examples.spread(128).images
        self.work.mkdir(parents=True, exist_ok=True)
        plain = onnx.load(self._file)
        make_input_shape_fixed(plain.graph, plain.graph.input[0].name, normalised(self._calibration[0]).shape)
        fix_output_shapes(plain)
        onnx.save(plain, self.work / "plain.onnx")

    def library(self, precision: str) -> Library:
        if not (self.work / precision / "levels.json").exists():
            (self.work / precision).mkdir(exist_ok=True)
            imported = self._given.project / "results/models" / self.name / "onnx"
            make_levels(self.work / precision, self._data, imported, self.name, precision, [])
        return Library([self.work / precision], precision)

    def bundle(self, runtime: str, precision: str, form: Form = ()) -> Path:
        folder, target = self.work / f"{runtime}-{precision}", Target(runtime, forms={self.name: form})
        write_bundle(folder, Plan.alone(self.name), self.library(precision), target)
        return folder

    def by_litert_tools(self) -> Iterator[tuple[str, Classifier]]:
        """Yield each precision whose tool was given."""
        # Whole arrays, since NumPy is slow to repeat three values along the last axis.
        shape = self._calibration.shape[1:]
        scale, offset = (np.broadcast_to(x.ravel(), shape).copy() for x in (SCALE, OFFSET))
        np.save(self.work / "calibration.npy", self._calibration * scale + offset)
        for precision, python, code, file in [
            ("fp32", self._given.onnx2tf, _ONNX2TF, self.work / "plain_float32.tflite"),
            ("int8", self._given.quantizer, _AI_EDGE_QUANTIZER, self.work / "plain_int8.tflite"),
        ]:
            if python and not file.exists():
                done = subprocess.run(
                    [python, "-I", "-c", code], cwd=self.work, capture_output=True, text=True
                )
                if done.returncode:
                    print(f"LiteRT's own tool fails in {precision}: {done.stderr.splitlines()[-1]}")
            if file.exists():
                yield precision, _on_litert(file, scale, offset)

    def by_their_own_tools(self) -> Iterator[tuple[str, str, Classifier]]:
        """Yield runtime, precision and classifier. ONNX Runtime's INT8 comes with 8-bit and 7-bit weights."""
        for name, classify in peers_of(plain := self.work / "plain.onnx", self._calibration, self.work):
            yield (
                "openvino" if "OpenVINO" in name else "onnxruntime",
                "int8" if "INT8" in name else "fp32",
                classify,
            )
        for precision, classify in self.by_litert_tools():
            yield "litert", precision, classify
        graph = (mended := onnx.load(plain)).graph
        for node in graph.node:
            node.CopyFrom(respelled(node))
        onnx.save(mended, self.work / "mended.onnx")
        ends = [graph.input[0].name], [graph.output[0].name]
        # OpenCV has no quantiser. Its documentation uses ONNX Runtime's.
        for runtime, precision, files in [
            ("opencv", "fp32", [plain]),
            ("opencv", "fp32", [self.work / "mended.onnx"]),
            ("opencv", "int8", [self.work / "plain.7.onnx"]),
            ("ncnn", "fp32", ncnn.by_pnnx(plain)),
        ]:
            yield runtime, precision, _loaded(runtime, files, *ends)


def _loaded(runtime: str, files: list[Path], inputs: list[str], outputs: list[str]) -> Classifier:
    stage = []

    def classify(image):
        # Loading late lets the caller treat a refusal like any other failure.
        stage[:] = stage or [RUNTIMES[runtime](list(map(str, files)), inputs, outputs, 1, "")]
        return stage[0]({inputs[0]: normalised(image)})[0]

    return classify


def _on_litert(file: Path, scale: np.ndarray, offset: np.ndarray) -> Classifier:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(file), num_threads=1)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    step, zero = source["quantization"]
    if step:
        scale, offset = scale / np.float32(step), offset / np.float32(step) + np.float32(zero)

    def classify(image):
        x = (image * scale + offset)[None]
        interpreter.set_tensor(source["index"], np.rint(x).clip(-128, 127).astype(np.int8) if step else x)
        interpreter.invoke()
        return interpreter.get_tensor(result["index"])

    return classify
