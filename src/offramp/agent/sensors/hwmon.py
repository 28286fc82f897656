"""INA current sensors, as on a Jetson or an ODROID-XU3."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable

from ..sysfs import read, text_of
from . import Sensor, SensorError

# The rails that add up to the whole of each Jetson. The first set that is all there counts.
_JETSON_TOTALS = (
    ("POM_5V_IN",),
    ("VDD_IN", "VDD_MUX"),
    ("VDD_IN",),
    ("VIN",),
    ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"),
    ("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"),
)


def _product(scale: float, *files: Path) -> float:
    for file in files:
        scale *= float(read(file))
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


def find(sysfs: Path, wanted: list[str]) -> Sensor:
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
