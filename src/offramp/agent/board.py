"""What the board is, and whether it is being held back."""

from __future__ import annotations

import platform
import shutil
import struct
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

_PI_FLAGS = ("under-voltage", "a frequency cap", "throttling", "the soft temperature limit")


def text_of(path: Path) -> str:
    """Return a sysfs file's text, or nothing: which files exist and answer differs from board to board."""
    try:
        return path.read_text(errors="replace").strip("\0 \n")
    except OSError:
        return ""


def vcgencmd(*arguments: str) -> str:
    if not shutil.which("vcgencmd"):
        return ""
    return subprocess.run(["vcgencmd", *arguments], capture_output=True, text=True, timeout=10).stdout


def temperature_c(sysfs: Path) -> float | None:
    readings = (text_of(zone) for zone in sysfs.glob("class/thermal/thermal_zone*/temp"))
    return max((int(text) / 1000 for text in readings if text.isdigit()), default=None)


def facts(sysfs: Path) -> dict[str, Any]:
    cpus = [line for line in text_of(Path("/proc/cpuinfo")).splitlines() if line.startswith("model name")]
    policies = sorted(sysfs.glob("devices/system/cpu/cpufreq/policy*"))
    files = ("related_cpus", "scaling_governor", "scaling_cur_freq", "scaling_max_freq")
    return {
        "board": text_of(sysfs / "firmware/devicetree/base/model")
        or (cpus[0].partition(":")[2].strip() if cpus else platform.machine()),
        "os": platform.platform(),
        "bits": 8 * struct.calcsize("P"),
        "python": sys.version.split()[0],
        "clocks": [{name: text_of(policy / name) for name in files} for policy in policies],
        "temperature_c": temperature_c(sysfs),
    }


def memory_mb(file: str, field: str) -> float | None:
    lines = (line.split() for line in text_of(Path(file)).splitlines())
    return next((int(words[1]) / 1024 for words in lines if words[0] == f"{field}:"), None)


class ThrottleWatch:
    """After its `with` block, `causes` names what held the CPU back during it."""

    def __init__(self, sysfs: Path) -> None:
        self.causes: set[str] = set()
        devices = sysfs.glob("class/thermal/cooling_device*")
        self._coolers = [device for device in devices if "cpufreq" in text_of(device / "type")]
        self._before = self._pi_flags()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> ThrottleWatch:
        self._look()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._look()

    def _poll(self) -> None:
        while not self._done.wait(1):
            self._look()

    @staticmethod
    def _pi_flags() -> int:
        key, _, value = vcgencmd("get_throttled").partition("=")
        return int(value, 16) if key == "throttled" else 0

    def _look(self) -> None:
        # A Pi's firmware throttles without telling the kernel. Bits 0-3 mean now, and 16-19 since boot.
        flags = self._pi_flags()
        seen = flags | (flags & ~self._before) >> 16
        self.causes.update(cause for bit, cause in enumerate(_PI_FLAGS) if seen >> bit & 1)
        if any(text_of(cooler / "cur_state") not in ("", "0") for cooler in self._coolers):
            self.causes.add("thermal throttling")
