#!/usr/bin/env python3
"""Run an offramp bundle: `python3 run.py IMAGE...`, or `from run import Cascade`.

Needs Python 3.8, NumPy and one runtime. Reading image files needs OpenCV.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import struct
import sys
import threading
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Dict, List, NamedTuple

import numpy as np

FORMAT_VERSION = 1
MAX_MEGAPIXELS = 250
_BLOCK, _UNIT = 8, 2**15
_LUMA = np.array([19595, 38470, 7471], np.uint32)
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


def own_runtime(address: str) -> Any:
    """Return an instance of the class that `FILE.py:NAME` names."""
    file, _, name = address.rpartition(":")
    module = sys.modules["own_runtime"] = ModuleType("own_runtime")
    module.__file__ = file
    exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
    return getattr(module, name)()


def import_runtime(runtime: str) -> Any:
    if ":" in runtime:
        version = getattr(own_runtime(runtime), "version", lambda: "unknown")()
        vars(sys.modules["own_runtime"])["__version__"] = str(version)
        return sys.modules["own_runtime"]
    # ONNX Runtime reads this once, when it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if runtime == "openvino":
        # OpenVINO reports usage when it can import this module, and uses a stub when it cannot.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    if runtime == "litert":
        package = "tflite_runtime" if find_spec("tflite_runtime") else "ai_edge_litert"
        return import_module(f"{package}.interpreter")
    return import_module("cv2" if runtime == "opencv" else runtime)


def _providers(path: str, provider: str, available: list[str]) -> list[Any]:
    if provider != "TensorrtExecutionProvider":
        return [provider]
    # An engine takes minutes to build. TensorRT's own cache would not notice new weights under an old name.
    content = Path(path).read_bytes()
    engines = Path.home() / ".cache/offramp/engines" / hashlib.sha256(content).hexdigest()
    engines.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(engines),
        "trt_int8_enable": b"QuantizeLinear" in content,
    }
    # Without CUDA behind it, the nodes that TensorRT rejects would run on the CPU.
    return [(provider, options), *{"CUDAExecutionProvider"}.intersection(available)]


def onnxruntime_session(path: str, threads: int, provider: str, profile: str = "") -> Any:
    onnxruntime = import_runtime("onnxruntime")
    if provider not in (available := onnxruntime.get_available_providers()):
        raise BundleError(f"{provider} is not among {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_profiling, options.profile_file_prefix = bool(profile), profile
    # Otherwise the threads of a finished stage keep spinning, against the next one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options, providers=_providers(path, provider, available))
    if provider not in session.get_providers():
        raise BundleError(f"{provider} is installed but did not start")
    return session


def _onnxruntime(
    files: list[str], inputs: list[str], outputs: list[str], threads: int, provider: str
) -> Stage:
    session = onnxruntime_session(files[0], threads, provider)
    return lambda tensors: session.run(outputs, {name: tensors[name] for name in inputs})


def _opencv(files: list[str], inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    cv2 = import_runtime("opencv")
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(files[0])

    def run(tensors: dict[str, Any]) -> list[Any]:
        for name in inputs:
            net.setInput(tensors[name], name)
        return list(net.forward(outputs))

    return run


def _openvino(files: list[str], inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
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
    request = openvino.Core().compile_model(files[0], "CPU", settings).create_infer_request()
    sources = [(name, request.get_tensor(name).data) for name in inputs]
    results = [request.get_tensor(name) for name in outputs]

    def run(tensors: dict[str, Any]) -> list[Any]:
        for name, buffer in sources:
            buffer[...] = tensors[name]
        request.infer(share_outputs=True)
        return [result.data.copy() for result in results]

    return run


def _litert(files: list[str], inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    interpreter = import_runtime("litert").Interpreter(model_path=files[0], num_threads=threads)
    interpreter.allocate_tensors()
    ends = interpreter.get_input_details() + interpreter.get_output_details()
    index = {end["name"]: end["index"] for end in ends}

    def run(tensors: dict[str, Any]) -> list[Any]:
        for name in inputs:
            interpreter.set_tensor(index[name], tensors[name])
        interpreter.invoke()
        return [interpreter.get_tensor(index[name]) for name in outputs]

    return run


def _ncnn(files: list[str], inputs: list[str], outputs: list[str], threads: int, provider: str) -> Stage:
    ncnn = import_runtime("ncnn")
    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = threads, False
    # Left alone, it would use float16 on CPUs that have it.
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param(files[0]) or net.load_model(files[1]):
        raise BundleError(f"ncnn cannot load {Path(files[0]).name}, which may have a layer that it lacks")

    def run(tensors: dict[str, Any]) -> list[Any]:
        # Its tensors have no batch axis, and are named by their positions.
        with net.create_extractor() as extractor:
            for at, name in enumerate(inputs):
                extractor.input(f"in{at}", ncnn.Mat(tensors[name][0]).clone())
            results = [extractor.extract(f"out{at}") for at in range(len(outputs))]
            if any(status for status, _ in results):
                raise BundleError(f"ncnn cannot run {Path(files[0]).name}")
            return [np.array(result)[None] for _, result in results]

    return run


def _own(runtime: Any, files: list[str], inputs: list[str], _: list[str], threads: int, __: str) -> Stage:
    run = runtime.load(files, threads)
    # The copies outlive buffers that a runtime reuses.
    return lambda tensors: [np.array(result, np.float32) for result in run([tensors[n] for n in inputs])]


_PREPROCESSING: dict[str, Any] = {
    "transpose": np.transpose,
    "reshape": np.reshape,
    "slice": lambda x, bounds: x[tuple(slice(*pair) for pair in bounds)],
    "matmul": np.matmul,
    "matmul_from_left": lambda x, matrix: matrix @ x,
    "multiply": np.multiply,
    "divide": np.divide,
    "add": np.add,
    "subtract": np.subtract,
}


def preprocessor(steps: list[list[Any]]) -> Callable[[Any], Any]:
    """Return what does a stage's `preprocessing`, a list of [operation, operand], to `pixels`."""
    ready = [
        (_PREPROCESSING[name], operand if name in ("transpose", "reshape", "slice") else np.float32(operand))
        for name, operand in steps
    ]

    def prepared(x: Any) -> Any:
        for operation, operand in ready:
            x = np.ascontiguousarray(operation(x, operand))
        return x

    return prepared


def _behind(prepared: Callable[[Any], Any], run: Stage) -> Stage:
    return lambda tensors: run({**tensors, "pixels": prepared(tensors["pixels"])})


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


READ_ONNX = {"onnxruntime": _onnxruntime, "opencv": _opencv, "openvino": _openvino}
RUNTIMES = {**READ_ONNX, "litert": _litert, "ncnn": _ncnn}
"""Each takes the `compiled` files of a bundle that was built for it. Some can take any bundle's ONNX."""


def _stages(folder: Path, manifest: dict[str, Any], runtime: str, threads: int) -> list[Stage]:
    if runtime not in (*READ_ONNX, manifest["runtime"]):
        raise BundleError(f"this bundle was not built for {runtime}. Ask for the bundle of a {runtime} row")
    load, stages = RUNTIMES.get(runtime) or partial(_own, own_runtime(str(folder / runtime))), []
    for stage in manifest["stages"]:
        own = stage if runtime == manifest["runtime"] else {}
        files = [str(folder / name) for name in own.get("compiled", [own.get("litert_file", stage["file"])])]
        run = load(files, stage["inputs"], stage["outputs"], threads, manifest["provider"])
        stages.append(_behind(preprocessor(own["preprocessing"]), run) if "preprocessing" in own else run)
    return stages


class Cascade:
    """Call it with a uint8 RGB or grey frame of any size, [H, W, C]. OpenCV's frames need `bgr=True`.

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
        self.framing = manifest["input"].get("framing")
        threads, self._whole, self._turn = threads or manifest["threads"], None, threading.Lock()
        if runtime == "onnxruntime" and not staged:
            file = str(Path(folder, manifest["file"]))
            self._whole = _one_file(file, self.shape, threads, manifest["provider"])
        else:
            self._stages = list(zip(_stages(Path(folder), manifest, runtime, threads), manifest["stages"]))

    def fit(self, frame: Any, bgr: bool = False) -> Any:
        """Resize and crop a frame as the data set's photos were. One of `shape` counts as fitted already."""
        return fit_image(frame, self.shape, self.framing, bgr)

    def __call__(self, image: Any, bgr: bool = False) -> Answer:
        if bgr or getattr(image, "shape", None) != self.shape or image.dtype != np.uint8:
            image = self.fit(image, bgr)
        with self._turn:
            return self._whole(image) if self._whole else self._in_stages(image)

    def label(self, probabilities: Any) -> str | None:
        """Return the class's name, or None for "unknown": an answer less sure than almost all usual ones."""
        is_known = probabilities.max() >= self.manifest.get("unknown_below", 0)
        return self.manifest["classes"][probabilities.argmax()] if is_known else None

    def _in_stages(self, image: Any) -> Answer:
        tensors = {"pixels": image[None].astype(np.float32)}
        for level, (run, stage) in enumerate(self._stages):
            results = run(tensors)
            probabilities, threshold = results[0].reshape(-1), stage["threshold"]
            if threshold is None or is_sure(probabilities, self.manifest["rule"], threshold):
                return Answer(probabilities, level)
            tensors.update(zip(stage["outputs"], results))
        raise BundleError("the last stage has a threshold")


def signals(image: Any, answer: Answer) -> dict[str, float]:
    """Return what an audit compares. Swapped colours can change answers and leave them just as sure."""
    sample = image[::4, ::4].astype(np.float32)
    return {
        "level": answer.level,
        "confidence": float(answer.probabilities.max()),
        "red less blue": float((sample[..., 0] - sample[..., -1]).mean()),
    }


class Audit:
    """Call it in place of its cascade. It counts whether frames are like those that proved the promise."""

    def __init__(self, cascade: Cascade) -> None:
        if "usual" not in cascade.manifest:
            raise BundleError("only a recommended bundle can be audited. offramp run builds one")
        self.cascade, self.usual = cascade, cascade.manifest["usual"]
        self.reset()

    def reset(self) -> None:
        self.images = 0
        self.counts = {name: np.zeros(len(bins["shares"])) for name, bins in self.usual["signals"].items()}

    def __call__(self, frame: Any, bgr: bool = False) -> Answer:
        image = self.cascade.fit(frame, bgr)
        answer = self.cascade(image)
        self.images += 1
        for name, value in signals(image, answer).items():
            self.counts[name][np.searchsorted(self.usual["signals"][name]["edges"], value)] += 1
        return answer

    def unusual(self) -> list[str]:
        """Name the signals that differ by more than chance, by a Kolmogorov-Smirnov test at 1% each."""
        if not self.images:
            return []
        by_chance = 1.63 * (1 / self.images + 1 / self.usual["images"]) ** 0.5
        return [
            name
            for name, bins in self.usual["signals"].items()
            if np.abs(np.cumsum(self.counts[name] / self.images - bins["shares"])).max() > by_chance
        ]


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


def _exif_orientation(exif: bytes) -> int:
    start = re.search(rb"II\*\0|MM\0\*", exif)
    if not start:
        return 1
    tiff, order = exif[start.start() :], "<" if start.group().startswith(b"II") else ">"
    with suppress(struct.error):
        (table,) = struct.unpack_from(order + "I", tiff, 4)
        for entry in range(struct.unpack_from(order + "H", tiff, table)[0]):
            tag, _, _, value = struct.unpack_from(order + "HHIH", tiff, table + 2 + 12 * entry)
            if tag == 274:
                return value
    return 1


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """Return the chunks of a PNG or WebP file by name. Other files have none."""
    is_png, found = data.startswith(b"\x89PNG"), {}
    at = 8 if is_png else 12
    while (is_png or data[8:12] == b"WEBP") and at + 8 <= len(data):
        size, name = (
            struct.unpack_from(">I4s", data, at) if is_png else struct.unpack_from("<4sI", data, at)[::-1]
        )
        found[name] = data[at + 8 : at + 8 + size]
        at += 8 + size + (4 if is_png else size % 2)
    return found


def _upright(image: Any, data: bytes, chunks: dict[bytes, bytes]) -> Any:
    if data[4:8] == b"ftyp":
        # AVIF has a box for quarter turns and one for a mirror. Each is nine bytes long.
        header = data.partition(b"mdat")[0]
        turn, mirror = (header.partition(b"\0\0\0\t" + box)[2][:1] for box in (b"irot", b"imir"))
        image = np.rot90(image, turn[0] & 3) if turn else image
        return np.flip(image, mirror[0] & 1) if mirror else image
    orientation = _exif_orientation(chunks.get(b"eXIf") or chunks.get(b"EXIF", b""))
    image = np.rot90(image, {3: 2, 4: 2, 5: 3, 6: 3, 7: 1, 8: 1}.get(orientation, 0))
    return image[:, ::-1] if orientation in (2, 4, 5, 7) else image


def decode_image(path: str | Path) -> Any:
    """Return a file's pixels upright and at their own depth: [H, W, C], in grey, RGB or RGBA."""
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_MEGAPIXELS * 10**6))
    import cv2

    try:
        data = Path(path).read_bytes()
        # OpenCV turns JPEG and TIFF files itself. It keeps others' transparency only if it leaves them be.
        mode = cv2.IMREAD_ANYCOLOR if data.startswith(b"\xff\xd8") else cv2.IMREAD_UNCHANGED
        image = cv2.imdecode(np.frombuffer(data, np.uint8), mode)
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from error
    except cv2.error:
        image = None
    if image is None:
        raise BundleError(
            f"{path} is not an image that OpenCV can read, of at most {MAX_MEGAPIXELS} megapixels"
        )
    if image.dtype.kind == "f" and 0 <= image.min() <= image.max() <= 1:
        image = np.rint(image * 255).astype(np.uint8)
    if image.dtype not in (np.uint8, np.uint16):
        raise BundleError(f"{path} has {image.dtype} pixels, whose black and white are not known")
    image, chunks = np.atleast_3d(image), _chunks(data)
    if data[:2] in (b"II", b"MM") and image.dtype == np.uint8 and image[..., 3:].any():
        # These come with their colours multiplied by their opacity.
        image = cv2.add(image[..., :3].copy(), 255 - image[..., [3, 3, 3]].copy())
    if image.shape[2] > 2:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    elif image.shape[2] == 2:
        image = image[..., [0, 0, 0, 1]]
    elif b"tRNS" in chunks:
        # A grey PNG may name one value as transparent, which OpenCV passes over.
        white = 256**image.itemsize - 1
        clear = int.from_bytes(chunks[b"tRNS"], "big") * white // (2 ** chunks[b"IHDR"][8] - 1)
        image[image == clear] = white
    return _upright(image, data, chunks)


def opaque_8_bit(image: Any, bit_depth: int | None = None) -> Any:
    """Scale 16-bit pixels, of which `bit_depth` bits are in use, and put transparent ones on white."""
    colour, alpha = image[..., :3], image[..., 3:]
    if image.dtype == np.uint16:
        white = 2 ** (bit_depth or 16) - 1
        colour = ((np.minimum(colour, white).astype(np.uint32) * 255 + white // 2) // white).astype(np.uint8)
        alpha = alpha >> 8
    # Cameras and BMP files leave a fourth channel at zero where it is only padding.
    if alpha.any() and alpha.min() < 255:
        colour = (255 - ((255 - colour) * alpha.astype(np.uint16) + 127) // 255).astype(np.uint8)
    return colour


@lru_cache(maxsize=64)
def _filter(size: int, resized: int, kept: int, interpolation: str, antialias: bool) -> list[tuple[int, Any]]:
    """Return Pillow's weights for a side's middle `kept` pixels, in blocks of (first source, weights).

    They are multiples of 1 / _UNIT, so float32 sums are exact, and every machine makes the same pixels.
    """
    step, start, blocks = size / resized, round((resized - kept) / 2), []
    width = max(step, 1) if antialias else 1
    for block in range(0, kept, _BLOCK):
        centres = (start + np.arange(block, min(block + _BLOCK, kept)) + 0.5) * step
        reach = width * (2 if interpolation == "cubic" else 1)
        sources = np.arange(max(int(centres[0] - reach), 0), min(int(centres[-1] + reach) + 1, size))
        x = np.abs(sources[:, None] + 0.5 - centres) / width
        if interpolation == "nearest":
            weights = sources[:, None] == centres.astype(int)
        elif interpolation == "cubic":
            weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((5 - x) * x - 8) * x + 4) / 2 * (x < 2))
        elif interpolation == "area":
            weights = np.clip((width + 1) / 2 - x * width, 0, 1)
        else:
            weights = np.maximum(1 - x, 0)
        # Rounding the running total keeps each sum at exactly one.
        totals = weights.cumsum(axis=0)
        whole = np.diff(np.rint(totals / totals[-1] * _UNIT), axis=0, prepend=0)
        blocks.append((int(sources[0]), (whole / _UNIT).astype(np.float32)))
    return blocks


def _filtered(rows: Any, blocks: list[tuple[int, Any]], offset: int) -> Any:
    """Resize the first axis of a matrix whose first row is number `offset`, and make it the last."""
    parts = [
        weights.T @ rows[first - offset :][: len(weights)].astype(np.float32, copy=False)
        for first, weights in blocks
    ]
    result = np.concatenate(parts)
    return np.rint(result.clip(0, 255, out=result), out=result).T


def resized_and_cropped(image: Any, height: int, width: int, framing: dict[str, Any]) -> Any:
    (rows, columns, channels), resize = image.shape, framing.get("resize", (height, width))
    if isinstance(resize, int):
        shorter = min(rows, columns)
        # The result always covers the crop, whatever the two shapes are.
        resize = (
            max(resize * rows // shorter, height, width * rows // columns),
            max(resize * columns // shorter, width, height * columns // rows),
        )
    method = framing.get("interpolation", "area"), framing.get("antialias", True)
    down, across = _filter(rows, resize[0], height, *method), _filter(columns, resize[1], width, *method)
    left, right = across[0][0], across[-1][0] + len(across[-1][1])
    half_done = _filtered(image[:, left:right].reshape(rows, -1), down, 0)
    planes = _filtered(half_done.reshape(right - left, -1), across, left)
    return planes.astype(np.uint8).reshape(channels, height, width).transpose(1, 2, 0)


def fit_image(
    image: Any, shape: tuple[int, ...], framing: dict[str, Any] | None = None, bgr: bool = False
) -> Any:
    """Return any image as uint8 RGB or grey of `shape`, [H, W, C]. One of that size keeps its pixels.

    `framing["resize"]` is the shorter side or [height, width], and the middle is cropped after it.
    Without it, the image is stretched to `shape`, by averaging areas.
    """
    given, framing = np.asarray(image), framing or {}
    image = given[..., None] if given.ndim == 2 else given
    is_deep = image.dtype == np.uint16 and framing.get("bit_depth")
    if (
        image.ndim != 3
        or image.shape[2] not in (1, 3, 4)
        or not image.size
        or not (image.dtype == np.uint8 or is_deep)
    ):
        raise BundleError(
            f"expected uint8 pixels, [H, W] or [H, W, 1, 3 or 4], but got {given.dtype} {given.shape}"
        )
    image = opaque_8_bit(image, framing.get("bit_depth"))
    if image.shape[:2] != tuple(shape[:2]):
        image = resized_and_cropped(image, shape[0], shape[1], framing)
    if bgr:
        image = image[..., ::-1]
    if image.shape[2] > shape[2]:
        image = ((image @ _LUMA + 2**15) >> 16)[..., None]
    fitted = np.empty(shape, np.uint8)
    for channel in range(shape[2]):
        fitted[..., channel] = image[..., channel % image.shape[2]]
    return fitted


def read_image(path: str | Path, shape: tuple[int, ...], framing: dict[str, Any] | None = None) -> Any:
    """Return a file as `fit_image` gives it."""
    return fit_image(opaque_8_bit(decode_image(path), (framing or {}).get("bit_depth")), shape, framing)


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
            probabilities, level = cascade(read_image(path, cascade.shape, cascade.framing))
        except BundleError as error:
            print(f"{error}.", file=sys.stderr)
            status = 1
            continue
        name, where = cascade.label(probabilities), manifest["stages"][level]["level"]
        name = "unknown" if name is None else name
        print(f"{path}\t{name}\t{probabilities.max():.4f}\tlevel {level} ({where})")
    return status


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    command = argparse.ArgumentParser(description="Print each image's class, confidence and level.")
    add_arguments(command)
    sys.exit(predict(Path(__file__).parent, **vars(command.parse_args())))
