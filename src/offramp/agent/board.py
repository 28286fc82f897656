"""What the board is."""

from __future__ import annotations

import os
import platform
import struct
import sys
from pathlib import Path
from typing import Any

from .sysfs import text_of
from .throttling import why_unwatched

# On a Jetson Nano or Xavier NX it always reads 100 °C.
_CONSTANT_ZONE = "PMIC-Die"


def temperature_c(sysfs: Path) -> float | None:
    zones = sysfs.glob("class/thermal/thermal_zone*")
    readings = (text_of(zone / "temp") for zone in zones if text_of(zone / "type") != _CONSTANT_ZONE)
    return max((int(text) / 1000 for text in readings if text.isdigit()), default=None)


def emulator() -> str:
    """Name the QEMU that runs this process, if one does. It fakes /proc/self/exe, but not a thread's."""
    program = Path(f"/proc/self/task/{os.getpid()}/exe").resolve().name
    return program if program.startswith("qemu") else ""


def _name(sysfs: Path) -> str:
    if emulator():
        return f"emulated {platform.machine()}"
    cpus = [line for line in text_of(Path("/proc/cpuinfo")).splitlines() if line.startswith("model name")]
    return text_of(sysfs / "firmware/devicetree/base/model") or (
        cpus[0].partition(":")[2].strip() if cpus else platform.machine()
    )


def facts(sysfs: Path) -> dict[str, Any]:
    policies, name = sorted(sysfs.glob("devices/system/cpu/cpufreq/policy*")), _name(sysfs)
    files = ("related_cpus", "scaling_governor", "scaling_cur_freq", "scaling_max_freq")
    return {
        "board": name,
        "emulator": emulator(),
        "os": platform.platform(),
        "bits": 8 * struct.calcsize("P"),
        "python": sys.version.split()[0],
        "clocks": [{file: text_of(policy / file) for file in files} for policy in policies],
        "temperature_c": temperature_c(sysfs),
        "throttling_unwatched": why_unwatched(name),
    }


def memory_mb(file: str, field: str) -> float | None:
    lines = (line.split() for line in text_of(Path(file)).splitlines())
    return next((int(words[1]) / 1024 for words in lines if words[0] == f"{field}:"), None)
