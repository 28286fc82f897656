"""Answer the host's requests, one at a time, for as long as the host is there."""

from __future__ import annotations

import errno
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Queue
from typing import Any, Iterator

from . import board
from .channel import Channel, received
from .layers import layer_times
from .pace import slowdown, sum_seconds
from .run import import_runtime
from .sensors import Sensor, SensorError, find_sensor
from .store import Store
from .throttling import ThrottleWatch
from .timing import AnchorLoop, Loop, keep_busy

BOARD_LOCK = Path("/tmp/offramp-board.lock")
BEAT_S, HOST_SILENCE_BEATS = 1, 30


class Agent:
    """Each public method is a request."""

    def __init__(self, channel: Channel, workdir: Path, sysfs: str) -> None:
        self._channel, self._sysfs, self._workdir = channel, Path(sysfs), workdir
        self._store = Store(workdir / "files")
        self.missing, self.put = self._store.missing, self._store.put
        self._loops: dict[str, Loop] = {}
        self._lock, self._rest = -1, threading.Event()

    def hello(self, affinity: list[int]) -> dict[str, Any]:
        if affinity:
            if not set(affinity) <= os.sched_getaffinity(0):
                raise ValueError(f"affinity must be among the CPUs {sorted(os.sched_getaffinity(0))}")
            os.sched_setaffinity(0, affinity)
        free_mb = shutil.disk_usage(self._store.folder).free / 2**20
        return {"store": str(self._store.folder), "free_mb": free_mb, "facts": board.facts(self._sysfs)}

    def claim(self) -> bool:
        """Try to take the board, against every other run, user and host. It is free again when we end."""
        if self._lock < 0:
            with suppress(FileExistsError):
                BOARD_LOCK.touch(exist_ok=False)
                BOARD_LOCK.chmod(0o444)
            self._lock = os.open(BOARD_LOCK, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def runtime(self, name: str) -> dict[str, Any]:
        try:
            module = import_runtime(name)
        except ImportError as error:
            return {"missing": str(error)}
        version = sys.modules[module.__name__.partition(".")[0]].__version__
        return {"version": version, "providers": getattr(module, "get_available_providers", list)()}

    def sense(self, kind: str, rails: list[str]) -> str:
        """Start sending a sensor's watts, and return what it covers."""
        sensor = find_sensor(kind, self._sysfs, rails)
        threading.Thread(target=self._stream, args=[sensor], daemon=True).start()
        return sensor.covers

    def _stream(self, sensor: Sensor) -> None:
        try:
            while True:
                time.sleep(sensor.period_s)
                self._channel.send(sensor=f"{sensor.watts():.6f}")
        except (OSError, ValueError, SensorError) as error:
            self._channel.send(sensor=f"fault: {error}")

    def load(self, busy: bool) -> None:
        """Keep every CPU busy, or let them rest again."""
        self._rest.set()
        self._rest = threading.Event()
        for _ in os.sched_getaffinity(0) if busy else ():
            threading.Thread(target=keep_busy, args=[self._rest], daemon=True).start()

    @contextmanager
    def _building(self) -> Iterator[None]:
        """Tell the host to expect no heartbeat: a runtime may hold the GIL while it builds a session."""
        self._channel.send(building=True)
        try:
            yield
        finally:
            self._channel.send(building=False)

    def layers(self, **request: Any) -> list[dict[str, Any]]:
        with self._building():
            return layer_times(**request)

    def trial(self, **request: Any) -> dict[str, Any]:
        start = (
            f"import runpy, sys; sys.path.insert(0, sys.argv[1]); runpy.run_module('{__package__}.trial', "
            f"{{}}, '__main__')"
        )
        command = [sys.executable, "-c", start, str(Path(__file__).parents[1])]
        done = subprocess.run(command, input=json.dumps(request).encode(), capture_output=True)
        if done.returncode == -signal.SIGKILL:
            raise MemoryError("the runtime was killed, perhaps for lack of memory")
        said = done.stderr.decode(errors="replace").strip()[-300:]
        return received(done.stdout) or {"unsupported": f"it crashed with status {done.returncode}. {said}"}

    def window(self, seconds: float, revision: int, **loop: Any) -> dict[str, Any]:
        """Time the bundle that `loop` names, or else the anchor."""
        key = json.dumps(loop, sort_keys=True)
        if key not in self._loops:
            total, free = (board.memory_mb("/proc/meminfo", field) for field in ("MemTotal", "MemAvailable"))
            if len(self._loops) > 64 or (total and free and free < total / 3):
                self._loops.clear()
            with self._building():
                self._loops[key] = Loop(**loop) if loop else AnchorLoop()
        with ThrottleWatch(self._sysfs) as watch:
            # The first sum wakes an idle core.
            paces = [min(sum_seconds(), sum_seconds())]
            result = self._loops[key].window(seconds, lambda edge: self._channel.send(edge=edge))
            paces.append(sum_seconds())
        return {
            **result,
            "slowdown": slowdown(paces, self._workdir, revision),
            "throttled": sorted(watch.causes),
            "temperature_c": board.temperature_c(self._sysfs),
        }


def serve(workdir: Path, sysfs: str) -> None:
    with suppress(PermissionError):
        # A session's leader is refused, and has a group of its own already.
        os.setpgid(0, 0)
    channel = Channel()
    requests: Queue[dict[str, Any]] = Queue()
    heard = threading.Event()

    def listen() -> None:
        for line in sys.stdin.buffer:
            heard.set()
            if line.strip() and line.endswith(b"\n"):
                requests.put(json.loads(line))

    def beat() -> None:
        silent = 0
        while silent < HOST_SILENCE_BEATS:
            time.sleep(BEAT_S)
            silent = 0 if heard.is_set() else silent + 1
            heard.clear()
            channel.send()

    def then_end(watch: Any) -> None:
        try:
            watch()
        finally:
            os.killpg(0, signal.SIGKILL)

    agent = Agent(channel, workdir, sysfs)
    for watch in (listen, beat):
        threading.Thread(target=then_end, args=[watch], daemon=True).start()
    while True:
        request = requests.get()
        try:
            channel.send(result=getattr(agent, request.pop("call"))(**request))
        except Exception as error:
            full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            channel.send(
                error=f"the disk under {workdir} is full. Free space or set workdir" if full else str(error)
            )
