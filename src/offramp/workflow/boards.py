"""What the scheduler needs to know about devices."""

import hashlib
from collections.abc import Iterable, Mapping

from offramp.config.device import Device
from offramp.config.settings import Settings
from offramp.runtimes.table import runtime_of

_USUAL_EXITS = {"auto": 5, "blocks": 3, "none": 0}
_START_S, _WARM_UP = 2, 1.15
_DEPLOY_METERED, _DEPLOY_TIMED = 5, 30
"""Deploying measures about five bundles. Without a meter it adds the anchor, for five times the rounds."""


def board_resource(device: Device) -> str:
    """Name the board as a Snakemake resource. Entries that differ only in threads or the like share it."""
    return "board_" + hashlib.sha256(repr((device.ssh, device.ssh_options)).encode()).hexdigest()[:8]


def runtime_packages(device: Device, runtime: str) -> list[str]:
    """Return the packages of this environment that a device's figures depend on."""
    return [] if device.ssh or device.python else list(runtime_of(runtime).packages)


def expected_seconds(settings: Settings, device: Device, jobs: Iterable[Mapping[str, str]]) -> float:
    """Estimate how long the measuring jobs with these wildcards will take, at a meter's usual rate."""
    timing, meter = device.timing, device.meter
    timed_s = figure_s = _WARM_UP * timing.seconds * timing.windows(metered=False)
    if meter:
        period_s = 1 if meter.kind in ("smartpower2", "command") else 0.1
        window_s = max(timing.seconds, meter.samples * period_s, 4 * meter.trim_s)
        figure_s = _WARM_UP * window_s * timing.windows(metered=True)
    total = 0.0
    for job in jobs:
        if "model" in job:
            model = settings.models[job["model"]]
            exits = (
                len(model.chosen_exits)
                if isinstance(model.chosen_exits, list)
                else _USUAL_EXITS[model.chosen_exits]
            )
            total += (exits + len(model.chosen_scouts.sizes) + 1) * (
                figure_s + timed_s * bool(meter)
            ) + exits * timed_s
        elif "lam" in job:
            total += figure_s * len(device.runtimes) * len(settings.precisions)
        else:
            total += figure_s * (_DEPLOY_METERED if meter else _DEPLOY_TIMED)
        total += _START_S + bool(meter) * figure_s / 6
    return total
