"""Check that a device is ready to be measured."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from offramp.config.device import Device
from offramp.config.load import load_settings, read_yaml
from offramp.devices.board import Board
from offramp.devices.locks import meter_lock
from offramp.devices.protocols import MeterFault
from offramp.errors import OfframpError

MIN_FREE_MB = 100


@dataclass(frozen=True)
class Finding:
    device: str
    check: str
    ok: bool
    text: str

    def __str__(self) -> str:
        return f"{'ok  ' if self.ok else 'FAIL'} {self.device}: {self.check}: {self.text}"


def examine(name: str, device: Device) -> Iterator[Finding]:
    def finding(check: str, look: Callable[[], str]) -> Finding:
        try:
            return Finding(name, check, True, look())
        except (OfframpError, MeterFault) as fault:
            return Finding(name, check, False, str(fault).rstrip(".") + ".")

    try:
        with closing(Board(name, device, io.StringIO())) as board:
            board.connect()
            facts = board.about["facts"]
            yield Finding(
                name, "connection", True, f"{facts['board']}, {facts['bits']}-bit, Python {facts['python']}"
            )
            for runtime in device.runtimes:
                yield finding(runtime, lambda: board.runtime_version(runtime))  # noqa: B023
            yield finding("disk", lambda: _disk(board))
            yield finding("meter", lambda: _meter(board))
    except OfframpError as error:
        yield Finding(name, "connection", False, str(error))


def _disk(board: Board) -> str:
    free = f"{board.about['free_mb']:.0f} MB free in {board.device.workdir}"
    if board.about["free_mb"] < MIN_FREE_MB:
        raise OfframpError(f"only {free}. Free {MIN_FREE_MB} MB or more, or set workdir.")
    return free


def _meter(board: Board) -> str:
    if not board.recording:
        return "none, so power will be estimated"
    try:
        with meter_lock(board.device.meter, wait=False), ExitStack() as stack:
            board.start_sensor()
            board.start_meter(stack)
    except Timeout:
        return "in use by another run, which this one will wait for"
    return f"{board.recording.samples[-1][1]:.2f} W, for {board.covers}"


def doctor(config: Path) -> int:
    """Print what is found on each device, and return an exit status."""
    status = 0
    for name, device in load_settings(read_yaml(config)).measured_devices.items():
        for finding in examine(name, device):
            print(finding, flush=True)
            status |= not finding.ok
    return status
