"""A machine to measure on."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt

from offramp.config.meter import Meter
from offramp.config.section import DISTINCT, ONE_OR_MORE, Section, suggest

BuiltIn = Literal["onnxruntime", "opencv", "litert", "openvino", "ncnn"]
"""Each has an entry in `runtimes/table.py`, and a loader in run.py."""


def runtime_name(runtime: str) -> str:
    """Return what folders and the report call it: of `FILE.py:NAME`, the NAME."""
    return runtime.rpartition(":")[2]


def runtime_file(runtime: str) -> Path | None:
    file, colon, _ = runtime.rpartition(":")
    return Path(file).expanduser() if colon else None


def _runtime(value: Any) -> str:
    if isinstance(value, dict) and len(value) == 1:
        # This is what YAML makes of a space after the colon.
        value = "{}:{}".format(*next(iter(value.items())))
    text, names = str(value).strip(), get_args(BuiltIn)
    if text.lower() in names:
        return text.lower()
    if not (own := re.fullmatch(r"(.+\.py):\s*(\w+)", text)):
        raise ValueError(f"{value!r} is not known. {suggest(text, names)} Or give your own FILE.py:NAME")
    if not Path(own[1]).expanduser().is_file():
        raise ValueError(f"there is no file {own[1]}. Paths start at {Path.cwd()}")
    if own[2].lower() in names:
        raise ValueError(f"{own[2]} is the name of a built-in runtime. Rename your class")
    return f"{own[1]}:{own[2]}"


def _named_apart(runtimes: list[str]) -> list[str]:
    if len({runtime_name(runtime).lower() for runtime in runtimes}) < len(runtimes):
        raise ValueError("two of them have the same NAME. Rename one class")
    return runtimes


Runtime = Annotated[BuiltIn | str, BeforeValidator(_runtime)]
Runtimes = Annotated[list[Runtime], ONE_OR_MORE, DISTINCT, AfterValidator(_named_apart)]
Threads = Annotated[int, Field(ge=1, le=1024)]


class Estimate(Section):
    idle_w: float = Field(2.7, ge=0)
    """Watts with nothing running. The defaults are near an ODROID-XU4's."""
    core_w: float = Field(2.0, gt=0)
    """Watts added by each busy core."""


class Timing(Section):
    seconds: float = Field(0.1, gt=0, le=3600)
    """The shortest window. A meter lengthens it."""
    repeats: int | None = Field(None, ge=2, le=100)
    """Windows for each figure, taken in turns. Default: 7, or 3 with a meter."""
    cool_down_s: float = Field(60, ge=0)
    """The pause before a throttled window is tried again."""

    def windows(self, metered: bool) -> int:
        return self.repeats or (3 if metered else 7)


class Device(Section):
    ssh: str | None = Field(None, pattern=r"^[^-\s]\S*$")
    """`user@host`, or an alias from `~/.ssh/config`. Default: this machine."""
    ssh_options: list[str] = Field([])
    """More arguments for `ssh`, such as `["-p", "2222"]`."""
    python: str | None = None
    """The interpreter on the device. Default: `python3`, or offramp's own on this machine."""
    workdir: str = "~/.cache/offramp"
    """Where the device keeps uploaded files."""
    threads: Annotated[list[Threads], ONE_OR_MORE, DISTINCT, Field(min_length=1)] = Field([1])
    """Threads for the runtime. A list makes one device for each count, named like `pi-4t`."""
    affinity: Annotated[list[NonNegativeInt], ONE_OR_MORE] = Field([])
    """The CPUs to run on, such as `[4, 5, 6, 7]` for an XU4's big cores. Default: all."""
    runtimes: Runtimes = Field([])
    """The runtimes to compare on this device, or your own `FILE.py:NAME`. Default: those at the top level."""
    provider: str = "CPUExecutionProvider"
    """ONNX Runtime's execution provider."""
    meter: Meter | None = None
    """Without one, power is estimated."""
    estimate: Estimate = Estimate()
    """The stated watts behind estimated power."""
    timing: Timing = Timing()
    """How long and how often each figure is measured."""
    revision: int = 0
    """Change this number to measure the device again."""
