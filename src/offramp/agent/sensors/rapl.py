"""The energy counters of an x86 CPU."""

from __future__ import annotations

import time
from pathlib import Path

from ..sysfs import read, text_of
from . import Sensor, SensorError


def find(sysfs: Path, _: list[str]) -> Sensor:
    zones = [
        z for z in sysfs.glob("class/powercap/intel-rapl:*") if text_of(z / "name").startswith("package")
    ]
    if not zones or not all(text_of(zone / "energy_uj") for zone in zones):
        raise SensorError(
            f"no readable RAPL package under {sysfs}/class/powercap. Since Linux 5.10, energy_uj is for root "
            "alone until you change its mode"
        )
    ranges = [int(read(zone / "max_energy_range_uj")) for zone in zones]

    def counters() -> tuple[float, list[int]]:
        return time.monotonic(), [int(read(zone / "energy_uj")) for zone in zones]

    last = counters()

    def watts() -> float:
        nonlocal last
        (then, before), last = last, counters()
        spent = sum((new - old) % span for old, new, span in zip(before, last[1], ranges))
        return spent / 1e6 / (last[0] - then)

    return Sensor(watts, 0.1, "the CPU packages only")
