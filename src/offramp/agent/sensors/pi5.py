"""The power management chip of a Raspberry Pi 5."""

from __future__ import annotations

import re
from pathlib import Path

from ..vcgencmd import NoAnswer, vcgencmd
from . import Sensor, SensorError


def pmic_watts(reading: str) -> float:
    """Add up `vcgencmd pmic_read_adc`. A rail's two lines share its name, but not their index."""
    amps, volts = (dict(re.findall(rf"(\w+)_{unit} \w+\(\d+\)=([\d.]+){unit}", reading)) for unit in "AV")
    if not amps or not set(amps) <= set(volts):
        raise SensorError("vcgencmd pmic_read_adc gives no rails. It needs a Pi 5")
    return sum(float(amps[rail]) * float(volts[rail]) for rail in amps)


def _watts() -> float:
    try:
        return pmic_watts(vcgencmd("pmic_read_adc"))
    except NoAnswer as reason:
        raise SensorError(f"it needs a Pi 5, and {reason}") from reason


def find(_sysfs: Path, _wanted: list[str]) -> Sensor:
    return Sensor(_watts, 0.25, "the PMIC's rails, without 5 V loads such as USB, HATs and NVMe")
