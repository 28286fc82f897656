"""A machine to measure on."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from offramp.config.meter import Meter
from offramp.config.section import ANY_CASE, DISTINCT, ONE_OR_MORE, Section

Runtime = Literal["onnxruntime", "opencv", "litert", "openvino"]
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
    runtimes: Annotated[list[Annotated[Runtime, ANY_CASE]], ONE_OR_MORE, DISTINCT] = Field([])
    """The runtimes to compare on this device. Default: those at the top level."""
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
