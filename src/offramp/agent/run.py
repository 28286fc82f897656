#!/usr/bin/env python3
"""Run an offramp bundle: `python3 run.py IMAGE...`, or `from run import Cascade`.

Needs Python 3.8, NumPy and one runtime. Reading image files needs OpenCV.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Callable, Dict, List, NamedTuple

import numpy as np

FORMAT_VERSION = 1
MAX_MEGAPIXELS = 250
Stage = Callable[[Dict[str, Any]], List[Any]]
"""Takes tensors by name; gives the stage's outputs in the manifest's order."""


class BundleError(Exception):
    """The bundle, the runtime or the image is not usable."""


class Answer(NamedTuple):
    probabilities: Any
    level: int


def confidence(probabilities: Any, rule: str) -> Any:
    """Reduce the last axis to one number from 0 to 1. Higher is surer under every rule."""
    if rule == "max_probability":
        return probabilities.max(axis=-1)
    if rule == "margin":
        top = np.partition(probabilities, -2, axis=-1)
        return top[..., -1] - top[..., -2]
    spread = (probabilities * np.log(probabilities + np.float32(1e-20))).sum(axis=-1)
    return 1 + spread / np.float32(np.log(probabilities.shape[-1]))


def is_sure(scores: Any, rule: str, threshold: float) -> bool:
    if rule == "one_class":
        return np.count_nonzero(scores >= threshold) == 1
    return confidence(scores, rule) >= threshold


def import_runtime(runtime: str) -> Any:
    if runtime == "openvino":
        # OpenVINO reports usage when it can import this module, and uses a stub when it cannot.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    if runtime == "litert":
        package = "tflite_runtime" if find_spec("tflite_runtime") else "ai_edge_litert"
        return import_module(f"{package}.interpreter")
    return import_module("cv2" if runtime == "opencv" else runtime)


def onnxruntime_session(path: str, threads: int, provider: str, profile: str = "") -> Any:
    onnxruntime = import_runtime("onnxruntime")
    if provider not in onnxruntime.get_available_providers():
        raise BundleError(f"{provider} is not among {', '.join(onnxruntime.get_available_providers())}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_profiling, options.profile_file_prefix = bool(profile), profile
    # Otherwise the threads of a finished stage keep spinning, against the next one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=[provider])
    if provider not in session.get_providers():
        raise BundleError(f"{provider} is installed but did not start")
    return session


def _onnxruntime(path: str, inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    session = onnxruntime_session(path, threads, provider)
    return lambda tensors: session.run(outputs, {name: tensors[name] for name in inputs})


def _opencv(path: str, inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    cv2 = import_runtime("opencv")
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(path)

    def run(tensors: dict[str, Any]) -> list[Any]:
        for name in inputs:
            net.setInput(tensors[name], name)
        return list(net.forward(outputs))

    return run


def _openvino(path: str, inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    openvino = import_runtime("openvino")
    # Left alone, it would pick bfloat16 or float16 on CPUs that have them.
    settings: dict[str, Any] = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "NUM_STREAMS": 1,
    }
    if inputs != ["pixels"]:
        # Its generated kernels can crash on the few operators that mix in an earlier stage's logits.
        settings["SNIPPETS_MODE"] = "DISABLE"
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    sources = [(name, request.get_tensor(name).data) for name in inputs]
    results = [request.get_tensor(name) for name in outputs]

    def run(tensors: dict[str, Any]) -> list[Any]:
        for name, buffer in sources:
            buffer[...] = tensors[name]
        request.infer(share_outputs=True)
        return [result.data.copy() for result in results]

    return run


def _litert(path: str, inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    interpreter = import_runtime("litert").Interpreter(model_path=path, num_threads=threads)
    interpreter.allocate_tensors()
    ends = interpreter.get_input_details() + interpreter.get_output_details()
    index = {end["name"]: end["index"] for end in ends}

    def run(tensors: dict[str, Any]) -> list[Any]:
        for name in inputs:
            interpreter.set_tensor(index[name], tensors[name])
        interpreter.invoke()
        return [interpreter.get_tensor(index[name]) for name in outputs]

    return run


def _one_file(path: str, shape: tuple[int, ...], threads: int, provider: str) -> Callable[[Any], Answer]:
    """Run `cascade.onnx` on buffers that are set up once, which saves a fifth of a small level's time."""
    session = onnxruntime_session(path, threads, provider)
    wrap, binding = import_runtime("onnxruntime").OrtValue.ortvalue_from_numpy, session.io_binding()
    pixels, level = np.zeros((1, *shape), np.uint8), np.zeros(1, np.int64)
    probabilities = np.zeros(session.get_outputs()[0].shape, np.float32)
    source, first_row = wrap(pixels), probabilities[0]
    binding.bind_ortvalue_output("probabilities", wrap(probabilities))
    binding.bind_ortvalue_output("level", wrap(level))

    def run(image: Any) -> Answer:
        pixels[0] = image
        # On an accelerator, binding is what copies the image there.
        binding.bind_ortvalue_input("image", source)
        session.run_with_iobinding(binding)
        return Answer(first_row.copy(), level.item())

    return run


RUNTIMES = {"onnxruntime": _onnxruntime, "opencv": _opencv, "openvino": _openvino, "litert": _litert}


class Cascade:
    """Call it with a uint8 RGB or grey image, [H, W, C], of the size in `manifest["input"]`.

    It takes one image at a time: calls from several threads wait their turn.
    """

    def __init__(
        self,
        folder: str | Path = Path(__file__).parent,
        runtime: str | None = None,
        threads: int | None = None,
        staged: bool = False,
        manifest: dict[str, Any] | None = None,
    ) -> None:
        """ONNX Runtime runs `cascade.onnx` unless `staged` is set; the others run the stage files."""
        self.manifest = manifest = manifest or read_manifest(Path(folder))
        runtime = runtime or manifest["runtime"]
        self.shape = tuple(manifest["input"]["shape"][1:])
        settings = threads or manifest["threads"], manifest["provider"]
        self._whole, self._stages, self._turn = None, [], threading.Lock()
        if runtime == "onnxruntime" and not staged:
            self._whole = _one_file(str(Path(folder, manifest["file"])), self.shape, *settings)
            return
        for stage in manifest["stages"]:
            file = stage.get("litert_file" if runtime == "litert" else "file")
            if not file:
                raise BundleError("this bundle was not built for litert. Ask for a litert row's bundle")
            run = RUNTIMES[runtime](str(Path(folder, file)), stage["inputs"], stage["outputs"], *settings)
            self._stages.append((run, stage))

    def __call__(self, image: Any) -> Answer:
        if image.shape != self.shape or image.dtype != np.uint8:
            raise BundleError(f"expected uint8 {self.shape}, but got {image.dtype} {image.shape}")
        with self._turn:
            return self._whole(image) if self._whole else self._in_stages(image)

    def _in_stages(self, image: Any) -> Answer:
        tensors = {"pixels": image[None].astype(np.float32)}
        for level, (run, stage) in enumerate(self._stages):
            results = run(tensors)
            probabilities, threshold = results[0].reshape(-1), stage["threshold"]
            if threshold is None or is_sure(probabilities, self.manifest["rule"], threshold):
                return Answer(probabilities, level)
            tensors.update(zip(stage["outputs"], results))
        raise BundleError("the last stage has a threshold")


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
    except (OSError, ValueError) as error:
        raise BundleError(f"{folder} is not a bundle: cannot read its manifest.json ({error})") from error
    if manifest["format_version"] > FORMAT_VERSION:
        raise BundleError(
            f"{folder} has format version {manifest['format_version']}, and this program reads up to "
            f"{FORMAT_VERSION}. Use the run.py inside it"
        )
    return manifest


def read_image(path: str | Path, shape: tuple[int, ...]) -> Any:
    """Return a file as uint8 RGB or grey, turned upright and resized to [H, W, C]."""
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_MEGAPIXELS * 10**6))
    import cv2

    height, width, channels = shape
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from error
    except cv2.error:
        image = None
    if image is None:
        raise BundleError(
            f"{path} is not an image that OpenCV can read, of at most {MAX_MEGAPIXELS} megapixels"
        )
    image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_BGR2RGB)
    shrinks = image.shape[0] > height or image.shape[1] > width
    image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return image.reshape(shape)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--runtime", choices=list(RUNTIMES), help="default: the one it was tuned on")
    parser.add_argument("--threads", type=int, help="default: the number it was measured with")


def predict(folder: Path, images: list[str], runtime: str | None, threads: int | None) -> int:
    """Print file, class, confidence and level for each image, and return an exit status."""
    try:
        cascade = Cascade(folder, runtime, threads)
    except (BundleError, ImportError) as error:
        print(f"Cannot load the bundle: {error}.", file=sys.stderr)
        return 1
    status, manifest = 0, cascade.manifest
    for path in images:
        try:
            probabilities, level = cascade(read_image(path, cascade.shape))
        except BundleError as error:
            print(f"{error}.", file=sys.stderr)
            status = 1
            continue
        name, where = manifest["classes"][probabilities.argmax()], manifest["stages"][level]["level"]
        print(f"{path}\t{name}\t{probabilities.max():.4f}\tlevel {level} ({where})")
    return status


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    command = argparse.ArgumentParser(description="Print each image's class, confidence and level.")
    add_arguments(command)
    sys.exit(predict(Path(__file__).parent, **vars(command.parse_args())))
