"""Check that a device is ready to be measured."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import Timeout

from offramp.config.device import Device
from offramp.config.load import load_settings, read_yaml
from offramp.devices.board import Board
from offramp.devices.locks import meter_lock
from offramp.devices.meter_check import check_response
from offramp.devices.meters import MeterFault
from offramp.errors import OfframpError
from offramp.progress import note

MIN_FREE_MB = 100


@dataclass(frozen=True)
class Finding:
    device: str
    check: str
    ok: bool
    text: str
    is_warning: bool = False

    def __str__(self) -> str:
        mark = "FAIL" if not self.ok else "warn" if self.is_warning else "ok  "
        return f"{mark} {self.device}: {self.check}: {self.text}"


def examine(name: str, device: Device, logs: Path | None = None) -> Iterator[Finding]:
    """Given a folder for its `logs`, also load the board to test the meter, which takes a while."""

    def finding(check: str, look: Callable[[], str]) -> Finding:
        try:
            return Finding(name, check, True, look())
        except (OfframpError, MeterFault) as fault:
            return Finding(name, check, False, str(fault).rstrip(".") + ".")

    lines = io.StringIO()
    try:
        with closing(Board(name, device, lines)) as board:
            board.connect()
            facts = board.about["facts"]
            yield Finding(
                name, "connection", True, f"{facts['board']}, {facts['bits']}-bit, Python {facts['python']}"
            )
            if emulator := facts["emulator"]:
                text = f"it runs under {emulator}, so its times and energy will not be a board's."
                yield Finding(name, "emulation", True, text, is_warning=True)
            if reason := facts["throttling_unwatched"]:
                yield Finding(name, "throttling", True, f"it cannot be watched: {reason}", is_warning=True)
            for runtime in device.runtimes:
                yield finding(runtime, lambda: board.runtime_version(runtime))  # noqa: B023
            yield finding("disk", lambda: _disk(board))
            yield (meter := finding("meter", lambda: _meter(board, with_load=bool(logs))))
            if logs and lines.getvalue():
                yield finding("meter log", lambda: _saved(logs, board, meter, lines.getvalue()))
    except OfframpError as error:
        yield Finding(name, "connection", False, str(error))


def _disk(board: Board) -> str:
    free = f"{board.about['free_mb']:.0f} MB free in {board.device.workdir}"
    if board.about["free_mb"] < MIN_FREE_MB:
        raise OfframpError(f"only {free}. Free {MIN_FREE_MB} MB or more, or set workdir.")
    return free


def _meter(board: Board, with_load: bool) -> str:
    if not board.recording:
        return "none, so power will be estimated"
    try:
        with meter_lock(board.device.meter, wait=False), ExitStack() as stack:
            board.start_sensor()
            board.start_meter(stack)
            reading = f"{board.recording.samples[-1][1]:.2f} W, for {board.covers}"
            if not with_load:
                return reading
            if not board.link.call("claim"):
                return f"{reading}. It was not tested under load, since another run is measuring on the board"
            note("%s: loading the board, to see that the meter follows.", board.name)
            return f"{check_response(board, board.recording)}, for {board.covers}"
    except Timeout:
        return "in use by another run, which this one will wait for"


def _saved(folder: Path, board: Board, meter: Finding, lines: str) -> str:
    assert board.device.meter
    # A command's arguments may hold a password, and this file is made to be shared.
    settings = board.device.meter.model_dump_json(exclude={"command"})
    header = [f"offramp {version('offramp')}", json.dumps(board.about["facts"]), settings, str(meter)]
    try:
        with NamedTemporaryFile(
            "w", encoding="utf-8", prefix=f"meter-{board.name}-", suffix=".log", dir=folder, delete=False
        ) as file:
            file.write("".join(f"# {line}\n" for line in header) + lines)
    except OSError as error:
        raise OfframpError(f"cannot save the raw lines in {folder.absolute()}: {error.strerror}") from error
    return f"the raw lines are in {file.name}. Attach it to a bug report"


def doctor(config: Path) -> int:
    """Print what is found on each device, and return an exit status."""
    status, tested = 0, []
    for name, device in load_settings(read_yaml(config)).measured_devices.items():
        # Entries that differ only in threads or the like share a board and a meter.
        wiring = (device.ssh, device.ssh_options, device.meter)
        for finding in examine(name, device, None if wiring in tested else Path()):
            print(finding, flush=True)
            status |= not finding.ok
        tested.append(wiring)
    return status
