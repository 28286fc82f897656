"""A runtime of the user's own, `FILE.py:NAME`: a class that compiles on the host and loads on the board."""

import shutil
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.agent.run import onnxruntime_session, own_runtime, preprocessor
from offramp.config.device import Device, runtime_file, runtime_name
from offramp.errors import OfframpError, Unsupported
from offramp.runtimes.interface import Int8Choices, Runtime

SHIPPED = "runtime.py"
Tensors = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Stage:
    """What the user's `compile` is given."""

    file: Path
    """A float ONNX graph with fixed shapes, in a folder that is free to work in."""
    precision: str
    inputs: list[str]
    outputs: list[str]
    _calibration: Callable[[], list[Tensors]]

    @cached_property
    def calibration(self) -> list[Tensors]:
        """For each of some training images, the stage's inputs by name."""
        return self._calibration()


class OwnRuntime(Runtime):
    """The Snakefile does not run the user's file, so both precisions are tried."""

    def graph_precision(self, precision: str) -> str:
        return "fp32"

    def int8_choices(self, provider: str) -> Int8Choices:
        return Int8Choices()

    def check_host(self) -> None:
        _instance(self.name)

    def remedy(self, device: Device) -> str:
        return f"Install what {runtime_file(self.name)} imports on the device, or set the device's `python`."

    def shipped(self, bundle: Path) -> str:
        shutil.copyfile(str(runtime_file(self.name)), bundle / SHIPPED)
        return f"{SHIPPED}:{runtime_name(self.name)}"

    def compile(self, stages: list[Path], precision: str, images: Callable[[], Any]) -> list[dict[str, Any]]:
        if precision not in getattr(_instance(self.name), "precisions", self.precisions):
            raise Unsupported(f"its precisions do not include {precision}")

        @cache
        def before(index: int) -> list[Tensors]:
            """Return each image's tensors, as the float stages before this one leave them."""
            if not index:
                return [{"pixels": image[None].astype(np.float32)} for image in images()]
            session = onnxruntime_session(str(stages[index - 1]), 1, "CPUExecutionProvider")
            taken, given = (
                [end.name for end in ends] for ends in (session.get_inputs(), session.get_outputs())
            )
            return [
                known | dict(zip(given, session.run(given, {n: known[n] for n in taken}), strict=True))
                for known in before(index - 1)
            ]

        return [self._compiled(file, precision, partial(before, at)) for at, file in enumerate(stages)]

    def _compiled(self, file: Path, precision: str, tensors: Callable[[], list[Tensors]]) -> dict[str, Any]:
        import onnx

        from offramp.graphs.preprocessing_steps import without_preprocessing

        own, model, steps = _instance(self.name), onnx.load(file), list[list[Any]]()
        if getattr(own, "preprocessing_outside", False):
            model, steps = without_preprocessing(model)
        inputs, outputs = ([end.name for end in ends] for ends in (model.graph.input, model.graph.output))

        def calibration() -> list[Tensors]:
            prepared = preprocessor(steps)
            return [{n: prepared(t[n]) if n == "pixels" else t[n] for n in inputs} for t in tensors()]

        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, source := Path(folder, file.name))
            try:
                made = own.compile(Stage(source, precision, inputs, outputs, calibration))
            except NotImplementedError as reason:
                raise Unsupported(str(reason) or "its compile refused it") from reason
            except Exception as error:
                raise OfframpError(f"{self.name} failed to compile a stage:\n{_trace(error)}") from error
            paths = made if isinstance(made, list | tuple) else [made]
            if not paths or not all(isinstance(path, str | Path) and Path(path).is_file() for path in paths):
                raise OfframpError(f"{self.name}: compile must return the files that it made, not {made!r}.")
            names = [f"{file.stem}.compiled{at}{Path(path).suffix}" for at, path in enumerate(paths)]
            for path, name in zip(paths, names, strict=True):
                shutil.copyfile(path, file.with_name(name))
        return {"compiled": names} | ({"preprocessing": steps} if steps else {})


@cache
def _instance(address: str) -> Any:
    try:
        own = own_runtime(f"{runtime_file(address)}:{runtime_name(address)}")
    except Exception as error:
        raise OfframpError(f"cannot load {address}:\n{_trace(error)}") from error
    if lacking := [name for name in ("compile", "load") if not callable(getattr(own, name, None))]:
        raise OfframpError(f"{address} needs a method {lacking[0]}. docs/runtimes.md describes it.")
    return own


def _trace(error: Exception) -> str:
    return "".join(traceback.format_exception(error, limit=-3))
