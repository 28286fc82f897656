"""Power sensors on the board itself."""

from __future__ import annotations

import re
import time
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

from .board import text_of, vcgencmd

# The rails that add up to the whole of each Jetson. The first set that is all there counts.
_JETSON_TOTALS = (
    ("POM_5V_IN",),
    ("VDD_IN", "VDD_MUX"),
    ("VDD_IN",),
    ("VIN",),
    ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"),
    ("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"),
)


class SensorError(Exception):
    """The sensor is missing or unreadable."""


class Sensor(NamedTuple):
    watts: Callable[[], float]
    period_s: float
    covers: str


def _product(scale: float, *files: Path) -> float:
    for file in files:
        scale *= float(file.read_text())
    return scale


def _rails(sysfs: Path) -> dict[str, Callable[[], float]]:
    found: dict[str, tuple[float, list[Path]]] = {}
    for chip in sorted(sysfs.glob("class/hwmon/hwmon*")):
        name = text_of(chip / "name")
        if name == "ina3221":
            for n in (1, 2, 3):
                label = text_of(chip / f"in{n}_label") or f"{chip.name}.in{n}"
                found[label] = (1e-6, [chip / f"in{n}_input", chip / f"curr{n}_input"])
        elif name.startswith("ina"):
            found[text_of(chip / "label") or chip.name] = (1e-6, [chip / "power1_input"])
    for label_file in sorted(sysfs.glob("bus/i2c/drivers/ina3221x/*/iio*device*/rail_name_*")):
        found[text_of(label_file)] = (1e-3, [label_file.with_name(f"in_power{label_file.name[-1]}_input")])
    return {
        label: partial(_product, scale, *files)
        for label, (scale, files) in found.items()
        if label != "NC" and all(map(text_of, files))
    }


def _hwmon(sysfs: Path, wanted: list[str]) -> Sensor:
    rails = _rails(sysfs)
    if not rails:
        raise SensorError(
            f"no readable INA sensor under {sysfs}. Check the driver and the files' permissions"
        )
    totals = (list(total) for total in _JETSON_TOTALS if set(total) <= set(rails))
    chosen = wanted or next(totals, list(rails) if len(rails) == 1 else [])
    if not chosen or not set(chosen) <= set(rails):
        raise SensorError(f"set rails to those that add up to the board, from: {', '.join(rails)}")
    return Sensor(lambda: sum(rails[name]() for name in chosen), 0.1, f"the rails {' + '.join(chosen)}")


def _rapl(sysfs: Path, _: list[str]) -> Sensor:
    zones = [
        z for z in sysfs.glob("class/powercap/intel-rapl:*") if text_of(z / "name").startswith("package")
    ]
    if not zones or not all(text_of(zone / "energy_uj") for zone in zones):
        raise SensorError(
            f"no readable RAPL package under {sysfs}/class/powercap. Since Linux 5.10, energy_uj is for root "
            "alone until you change its mode"
        )
    ranges = [int(text_of(zone / "max_energy_range_uj")) for zone in zones]

    def counters() -> tuple[float, list[int]]:
        return time.monotonic(), [int((zone / "energy_uj").read_text()) for zone in zones]

    last = counters()

    def watts() -> float:
        nonlocal last
        (then, before), last = last, counters()
        spent = sum((new - old) % span for old, new, span in zip(before, last[1], ranges))
        return spent / 1e6 / (last[0] - then)

    return Sensor(watts, 0.1, "the CPU packages only")


def pmic_watts(reading: str) -> float:
    """Add up `vcgencmd pmic_read_adc`. A rail's two lines share its name, but not their index."""
    amps, volts = (dict(re.findall(rf"(\w+)_{unit} \w+\(\d+\)=([\d.]+){unit}", reading)) for unit in "AV")
    if not amps or not set(amps) <= set(volts):
        raise SensorError(
            "vcgencmd pmic_read_adc gives no rails. It needs a Pi 5, and a user in the video group"
        )
    return sum(float(amps[rail]) * float(volts[rail]) for rail in amps)


def _pi5(_sysfs: Path, _wanted: list[str]) -> Sensor:
    covers = "the PMIC's rails, without 5 V loads such as USB, HATs and NVMe"
    return Sensor(lambda: pmic_watts(vcgencmd("pmic_read_adc")), 0.25, covers)


SENSORS = {"hwmon": _hwmon, "rapl": _rapl, "pi5": _pi5}
