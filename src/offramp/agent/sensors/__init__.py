"""Meters on the board itself. Each is a module, named for its kind, with a function `find`."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Callable, NamedTuple

SENSORS = {module.name for module in iter_modules(__path__)}


class SensorError(Exception):
    """The sensor is missing or unreadable."""


class Sensor(NamedTuple):
    watts: Callable[[], float]
    period_s: float
    covers: str


def find_sensor(kind: str, sysfs: Path, rails: list[str]) -> Sensor:
    return import_module(f"{__name__}.{kind}").find(sysfs, rails)
