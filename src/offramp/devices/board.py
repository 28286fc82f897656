"""A device held for measuring: locked, metered, and reconnected when the link drops."""

import base64
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from offramp.agent.run import read_manifest
from offramp.agent.sensors import SENSORS
from offramp.config.device import Device, runtime_file, runtime_name
from offramp.devices.link import Link, LinkLost
from offramp.devices.meters import MeterFault
from offramp.devices.recording import Recording
from offramp.digests import file_digest
from offramp.errors import OfframpError, about
from offramp.progress import note
from offramp.runtimes.table import runtime_of

RETRY_PAUSES_S = (1, 5, 20)
CHUNK_BYTES = 2**20
log = logging.getLogger(__name__)


class Board:
    def __init__(self, name: str, device: Device, meter_log: TextIO) -> None:
        self.name, self.device = name, device
        self.recording = Recording(device.meter, meter_log) if device.meter else None
        self.covers = self.recording.covers if self.recording else "an estimate from CPU time"
        self.edges: dict[str, float] = {}
        """When the last window started and stopped, by the host's clock. The board's is never used."""
        self._digest = cache(file_digest)
        self.link: Link
        self._open = False

    def close(self) -> None:
        if self._open:
            self.link.close()
        self._open = False

    def connect(self) -> None:
        self.link, self._open = Link(self.device, self._on_event), True
        self.about: dict[str, Any] = self.link.call("hello", affinity=self.device.affinity)

    def claim(self) -> None:
        if not self.link.call("claim"):
            note("Waiting for %s: another job is measuring on it.", self.name)
            while not self.link.call("claim"):
                time.sleep(0.5)
        self.start_sensor()

    def start_sensor(self) -> None:
        if (meter := self.device.meter) and meter.kind in SENSORS:
            self.covers = self.link.call("sense", kind=meter.kind, rails=meter.rails)

    def start_meter(self, stack: ExitStack) -> None:
        if self.recording:
            if self.recording.meter.kind not in SENSORS:
                stack.enter_context(self.recording.reading())
            self.recording.wait_for(2)

    def _on_event(self, arrival: float, message: dict[str, Any]) -> None:
        if "edge" in message:
            self.edges[message["edge"]] = arrival
        elif self.recording:
            self.recording.add(arrival, message["sensor"].encode())

    def retrying[T](self, step: Callable[[], T]) -> T:
        """Run a step with the board held, and after a lost link run it again on a new agent."""
        pauses = iter(RETRY_PAUSES_S)
        while True:
            try:
                if not self._open:
                    self.connect()
                    self.claim()
                return step()
            except LinkLost as lost:
                self.close()
                if (pause := next(pauses, None)) is None:
                    raise
                note("%s: %s Trying again in %d s.", self.name, lost, pause)
                time.sleep(pause)

    def runtime_version(self, runtime: str) -> str:
        """Check that the host can compile for a runtime, and that the device has it."""
        (known := runtime_of(runtime)).check_host()
        found = self.retrying(lambda: self.link.call("runtime", name=self._placed_runtime(runtime, Path())))
        if "missing" in found:
            raise OfframpError(
                f"{runtime_name(runtime)} is missing ({found['missing']}). {known.remedy(self.device)}"
            )
        if runtime == "onnxruntime" and self.device.provider not in found["providers"]:
            raise OfframpError(f"provider must be one of {', '.join(found['providers'])}.")
        return found["version"]

    def place(self, path: Path) -> str:
        """Return where the device finds a file, and upload it unless it is there already."""
        if not self.device.ssh:
            return str(path.absolute())
        name, size = self._digest(path) + path.suffix, path.stat().st_size
        if self.link.call("missing", sizes={name: size}):
            log.info("Uploading %s, %d bytes.", path.name, size)
            with path.open("rb") as file:
                for offset in range(0, size, CHUNK_BYTES):
                    data = base64.b64encode(file.read(CHUNK_BYTES)).decode()
                    self.link.call(
                        "put", name=name, offset=offset, data=data, last=offset + CHUNK_BYTES >= size
                    )
        return f"{self.about['store']}/{name}"

    def place_bundle(self, folder: Path) -> dict[str, Any]:
        """Return a bundle's manifest, with the device's paths for the files that its runtime opens."""
        manifest = read_manifest(folder)
        manifest["runtime"] = self._placed_runtime(manifest["runtime"], folder)
        for entry in [manifest] if manifest["runtime"] == "onnxruntime" else manifest["stages"]:
            if "compiled" in entry:
                entry["compiled"] = [self.place(folder / name) for name in entry["compiled"]]
            else:
                entry["file"] = self.place(folder / entry["file"])
        return manifest

    def _placed_runtime(self, runtime: str, folder: Path) -> str:
        file = runtime_file(runtime)
        return f"{self.place(folder / file)}:{runtime_name(runtime)}" if file else runtime


@contextmanager
def named_faults(name: str) -> Iterator[None]:
    try:
        with about(f"devices.{name}"):
            yield
    except MeterFault as fault:
        raise OfframpError(f"devices.{name}.meter: {fault}.") from fault
