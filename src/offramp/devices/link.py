"""Start the agent on a device, here or through OpenSSH, and talk to it."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import Any

from offramp.agent import serve
from offramp.agent.channel import received
from offramp.config.device import Device
from offramp.errors import OfframpError
from offramp.runtimes.interface import venv_remedy

AGENT_SILENCE_S, BUILDING_SILENCE_S = 120, 3600
# What `ssh -G` prints for a time limit that the user has not set, and the limit to use then.
_LIMITS = {"connecttimeout none": "ConnectTimeout=10", "serveraliveinterval 0": "ServerAliveInterval=5"}
# Runs under any Python 3. It unpacks the agent from its first line of input, and starts it.
_BOOTSTRAP = "; ".join(
    [
        "import json, sys",
        "start = json.loads(sys.stdin.buffer.readline().decode())",
        "exec(start['install'])",
    ]
)
_INSTALL = """
import os, pathlib
if sys.version_info < (3, 8):
    sys.exit("Python %d.%d is too old." % sys.version_info[:2])
workdir = pathlib.Path(start["workdir"]).expanduser().absolute()
package = workdir / "agents" / start["digest"] / "offramp_agent"
for name, source in start["sources"].items():
    if not (package / name).exists():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / str(os.getpid())).write_bytes(source.encode())
        (package / str(os.getpid())).replace(package / name)
sys.path[0] = str(package.parent)
# Idle BLAS threads spin, and would slow the window after the anchor's.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from offramp_agent.serve import serve
serve(workdir, start["sysfs"])
"""
_REMEDIES = {
    "Host key verification failed": "Connect once with ssh yourself, and check and accept the host's key.",
    "Permission denied (": "Set up a key with ssh-copy-id, and ssh-add it if it has a passphrase.",
    "Could not resolve": "Check the address under ssh.",
    "Connection refused": "Check that sshd runs on the board, and its port.",
    "timed out": "Check that the board is on, and on this network.",
    "is too old": "offramp needs 3.8 or later. " + venv_remedy("numpy", "python3.8"),
    "No module named 'numpy'": venv_remedy("numpy"),
    "[Errno 13]": "Set workdir to a folder that this user can write to.",
    "Read-only file system": "Set workdir to a folder that this user can write to.",
    "No space left": "The disk is full. Free space or set workdir.",
    "not found": "Set python to the interpreter's path on the device.",
    "No such file": "Set python to the interpreter's path on the device.",
}


class LinkLost(OfframpError):
    """The agent ended or went silent. A new one may do better."""


def agent_command(device: Device) -> list[str]:
    if not device.ssh:
        return [str(Path(device.python or sys.executable).expanduser()), "-c", _BOOTSTRAP]
    python = device.python or "python3"
    home = "~/" if python.startswith("~/") else ""
    remote = f"exec {home}{shlex.join([python.removeprefix(home), '-c', _BOOTSTRAP])}"
    asked = ["ssh", "-G", *device.ssh_options, "--", device.ssh]
    settings = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True).stdout.splitlines()
    limits = [limit for unset, limit in _LIMITS.items() if unset.encode() in settings]
    # OpenSSH keeps an option's first value, and the agent cannot start without these two.
    options = [f"-o{option}" for option in ("BatchMode=yes", "RemoteCommand=none", *limits)]
    return ["ssh", *options, *device.ssh_options, "-T", "--", device.ssh, remote]


class Link:
    """The agent ends when its input does, so nothing is left behind however this process ends."""

    def __init__(self, device: Device, on_event: Callable[[float, dict[str, Any]], None]) -> None:
        """`on_event` gets each message that is not an answer, with the host's clock at its arrival."""
        pipe = subprocess.PIPE
        try:
            # Without a terminal, not even a jump host's ssh can prompt.
            self._process = subprocess.Popen(
                agent_command(device),
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
                env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
            )
        except OSError as error:
            raise OfframpError(f"cannot start {error.filename}: {error.strerror}.") from error
        self._on_event = on_event
        self._answers: Queue[dict[str, Any] | None] = Queue()
        self._said: deque[bytes] = deque(maxlen=4)
        self._writing = threading.Lock()
        self._stderr = threading.Thread(target=self._said.extend, args=[self._process.stderr], daemon=True)
        self._stderr.start()
        threading.Thread(target=self._read, daemon=True).start()
        agent = Path(serve.__file__).parent
        sources = {
            str(path.relative_to(agent)): path.read_text("utf-8") for path in sorted(agent.rglob("*.py"))
        }
        start = {
            "install": _INSTALL,
            "sources": sources,
            "digest": hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16],
            "workdir": device.workdir,
            "sysfs": device.meter.sysfs if device.meter else "/sys",
        }
        self._write(json.dumps(start))
        threading.Thread(target=self._beat, daemon=True).start()

    def call(self, call: str, /, **arguments: Any) -> Any:
        self._write(json.dumps({"call": call, **arguments}))
        patience_s = AGENT_SILENCE_S
        while True:
            try:
                answer = self._answers.get(timeout=patience_s)
            except Empty:
                raise LinkLost(f"the agent has been silent for {patience_s} s.") from None
            if answer is None:
                self._stderr.join(2)
                said = " ".join(b"".join(list(self._said)).decode(errors="replace").split())[-400:]
                remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in said), "")
                raise LinkLost(f"the agent ended or the link dropped. {said} {remedy}".strip())
            if "error" in answer:
                raise OfframpError(f"{answer['error']}.")
            if "result" in answer:
                return answer["result"]
            if "building" in answer:
                patience_s = BUILDING_SILENCE_S if answer["building"] else AGENT_SILENCE_S

    def close(self) -> None:
        assert self._process.stdin
        if self._writing.acquire(timeout=2):
            with suppress(OSError):
                self._process.stdin.close()
            self._writing.release()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(3)
        self._process.kill()
        self._process.wait()

    def _write(self, line: str) -> None:
        assert self._process.stdin
        # If the pipe is broken, the reader reports it with the agent's last words.
        with self._writing, suppress(OSError, ValueError):
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def _beat(self) -> None:
        while self._process.poll() is None:
            time.sleep(serve.BEAT_S)
            self._write("")

    def _read(self) -> None:
        assert self._process.stdout
        try:
            for message in map(received, self._process.stdout):
                if message and not {"result", "error", "building"} & set(message):
                    self._on_event(time.monotonic(), message)
                elif message is not None:
                    self._answers.put(message)
        finally:
            self._answers.put(None)
