"""Boards for tests: a real sshd on loopback, and interpreters with quirks."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def sysfs(root, files):
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{value}\n")
    return root


@contextmanager
def asleep(file):
    """Make a file answer EAGAIN, as the sensors of a Jetson's powered-down engines do."""
    file.unlink()
    os.mkfifo(file)
    writer = os.open(file, os.O_RDWR)
    try:
        yield
    finally:
        os.close(writer)


def installed(variable):
    """Return the path of something that .ci/run installs."""
    if not os.environ.get(variable):
        pytest.skip(f"needs {variable}, as .ci/run sets it")
    return Path(os.environ[variable])


@contextmanager
def sshd(folder):
    """Yield the settings of a device that is this machine, reached with throw-away keys."""
    server = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not server:
        pytest.skip("needs sshd: apt install openssh-server")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
    }
    settings |= {"StrictModes": "no", "UsePAM": "no", "PidFile": "none", "PasswordAuthentication": "no"}
    (folder / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {folder / 'user'}\nIdentitiesOnly yes\nUserKnownHostsFile {folder / 'known'}\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen([server, "-D", "-E", folder / "log", "-f", folder / "sshd_config"]) as process:
        try:
            wait_until(lambda: (folder / "log").exists() and "listening" in (folder / "log").read_text())
            yield {
                "ssh": f"{getpass.getuser()}@127.0.0.1",
                "ssh_options": ["-F", str(folder / "ssh_config"), "-p", str(port)],
                "python": sys.executable,
            }
        finally:
            process.terminate()


class Interpreter:
    """A Python that notes its process id, and finds modules and programs in `folder` first."""

    def __init__(self, folder):
        self.folder = folder / "it's a; python"
        self.folder.mkdir()
        here = shlex.quote(str(self.folder))
        self.path = str(
            self.program(
                "python",
                f"echo $$ > {here}/pid\n"
                f'PYTHONPATH={here} PATH={here}:"$PATH" exec {shlex.quote(sys.executable)} "$@"',
            )
        )

    def program(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)
        return self.folder / name

    def delay(self, method, statement):
        """Run a statement before each call of a method of ONNX Runtime's sessions."""
        (self.folder / "sitecustomize.py").write_text(
            "import ctypes, os, time\nfrom onnxruntime import InferenceSession as Session\n"
            f"def delayed(*arguments, real=Session.{method}, **more):\n"
            f"    {statement}\n    return real(*arguments, **more)\n"
            f"Session.{method} = delayed\n"
        )

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())
