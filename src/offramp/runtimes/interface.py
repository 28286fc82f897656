"""What offramp needs to know of a runtime. The Snakefile asks too, so methods import their own libraries."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from offramp.config.device import Device
from offramp.errors import OfframpError


@dataclass(frozen=True)
class Int8Choices:
    """Rewrites from `int8/forms.py`, by what it takes for a device to get them."""

    always: tuple[str, ...] = ()
    if_closer: tuple[str, ...] = ()
    """If they bring its answers closer to those of exact integer arithmetic."""
    if_faster: tuple[str, ...] = ()


@dataclass(frozen=True)
class Runtime:
    """As it stands, this is a runtime that reads the ONNX stage files."""

    name: str
    packages: tuple[str, ...] = ()
    """The first is the one to install on a device. Its costs depend on the versions of all."""
    elsewhere: str = ""
    """What to do on a board for which pip has no build of it."""
    precisions: tuple[str, ...] = ("fp32", "int8")
    compiler: str = ""
    """A package that the host needs."""

    def graph_precision(self, precision: str) -> str:
        """Return the precision of the stored levels that it takes."""
        return precision

    def int8_choices(self, provider: str) -> Int8Choices:
        return Int8Choices(if_closer=("7-bit weights",))

    def converted(self, stage: Path) -> list[Path]:
        """Write its own files, if it has any, beside one ONNX stage file."""
        return []

    def compile(self, stages: list[Path], precision: str, images: Callable[[], Any]) -> list[dict[str, Any]]:
        """Convert a plan's stages, and return what each one's entry in the manifest gains.

        `images` gives uint8 images to calibrate on.
        """
        names = ([file.name for file in self.converted(stage)] for stage in stages)
        return [{"compiled": files} if files else {} for files in names]

    def shipped(self, bundle: Path) -> str:
        """Give a bundle any code that it needs, and return its manifest's `runtime`."""
        return self.name

    def check_host(self) -> None:
        if self.compiler and not find_spec(self.compiler.replace("-", "_")):
            raise OfframpError(f"{self.name} needs {self.compiler} on this machine. {_here(self.compiler)}")

    def remedy(self, device: Device) -> str:
        if not (device.ssh or device.python):
            return _here(self.packages[0])
        return f"{venv_remedy(self.packages[0])} {self.elsewhere}".strip()


def venv_remedy(package: str, python: str = "python3") -> str:
    """Since Debian 12, pip refuses to install outside a virtual environment."""
    return (
        f"On the device: sudo apt install {python}-venv && {python} -m venv --system-site-packages ~/venv && "
        f"~/venv/bin/pip install --upgrade pip && ~/venv/bin/pip install {package}. Then give the device "
        "`python: ~/venv/bin/python`."
    )


def _here(package: str) -> str:
    return f"Run: {shlex.quote(sys.executable)} -m pip install {package}"
