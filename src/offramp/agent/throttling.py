"""Whether the board is being held back."""

from __future__ import annotations

import re
import shutil
import threading
from pathlib import Path

from .sysfs import text_of
from .vcgencmd import NoAnswer, vcgencmd

UNDER_VOLTAGE = "under-voltage"
_PI_FLAGS = (UNDER_VOLTAGE, "a frequency cap", "throttling", "the soft temperature limit")
# Cooling devices that lower a clock, unlike fans and alerts. Tegra's end in -balanced.
_SLOWING_COOLER = re.compile(r"cpufreq|devfreq|[cg]pu-balanced")


def why_unwatched(board: str) -> str:
    """Return why a Pi's throttling cannot be seen, with the remedy. Only its firmware knows of it."""
    if board.startswith("Raspberry Pi") or shutil.which("vcgencmd"):
        try:
            _pi_flags()
        except NoAnswer as reason:
            return str(reason)
    return ""


def _pi_flags() -> int:
    answer = vcgencmd("get_throttled").strip()
    if not (flags := re.fullmatch(r"throttled=(0x[0-9a-fA-F]+)", answer)):
        raise NoAnswer(f"vcgencmd get_throttled gives {answer[:80]!r}, and no flags")
    return int(flags[1], 16)


def _pi_flags_if_any() -> int | None:
    try:
        return _pi_flags()
    except NoAnswer:
        return None


class ThrottleWatch:
    """After its `with` block, `causes` names what held the board back during it."""

    def __init__(self, sysfs: Path) -> None:
        self.causes: set[str] = set()
        devices = sysfs.glob("class/thermal/cooling_device*")
        self._coolers = [device for device in devices if _SLOWING_COOLER.search(text_of(device / "type"))]
        self._over_current = {file: text_of(file) for file in sysfs.glob("class/hwmon/*/oc?_event_cnt")}
        self._flags_before = _pi_flags_if_any()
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
        if any(before and text_of(file) not in ("", before) for file, before in self._over_current.items()):
            self.causes.add("over-current throttling")

    def _poll(self) -> None:
        while not self._done.wait(1):
            self._look()

    def _look(self) -> None:
        if self._flags_before is not None and (flags := _pi_flags_if_any()):
            # Bits 0-3 mean now, and 16-19 since boot.
            seen = flags | (flags & ~self._flags_before) >> 16
            self.causes.update(cause for bit, cause in enumerate(_PI_FLAGS) if seen >> bit & 1)
        if any(text_of(cooler / "cur_state") not in ("", "0") for cooler in self._coolers):
            self.causes.add("thermal throttling")
