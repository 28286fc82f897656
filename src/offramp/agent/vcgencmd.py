"""Ask a Raspberry Pi's firmware."""

import re
import shutil
import subprocess


class NoAnswer(Exception):
    """Its message gives the cause and the remedy."""


def vcgencmd(command: str) -> str:
    if not shutil.which("vcgencmd"):
        raise NoAnswer(
            "vcgencmd is missing. On the board: sudo apt install raspi-utils || sudo apt install "
            "libraspberrypi-bin"
        )
    try:
        done = subprocess.run(["vcgencmd", command], capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"vcgencmd does not answer ({error}). Restart the board") from error
    # The firmware's own refusal, whatever the exit status, is not for want of access.
    if refusal := re.search(r'error_msg="(.*)"', done.stdout + done.stderr):
        raise NoAnswer(f"this board's firmware refuses vcgencmd {command} ({refusal[1]})")
    if done.returncode:
        said = (done.stdout + done.stderr).strip().partition("\n")[0]
        raise NoAnswer(f"vcgencmd {command} fails ({said}). On the board: sudo usermod -aG video $USER")
    return done.stdout
