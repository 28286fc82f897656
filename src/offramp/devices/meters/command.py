"""Any meter, through a program of the user's that prints watts."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from offramp.config.meter import Meter
from offramp.devices.meters import Read, plain_watts, waiting_bytes

WHY_SILENT = "The program must print watts, one number a line"
# Runs the user's program in a process group that ends when this script's input does, however the host ends.
_GUARD = """
import os, signal, subprocess, sys, threading
def end(wait):
    wait()
    os.killpg(0, signal.SIGKILL)
program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
threading.Thread(target=end, args=[program.wait]).start()
end(sys.stdin.read)
"""


def covers(meter: Meter) -> str:
    return f"what {Path(meter.command[0]).name} reads"


@contextmanager
def connect(meter: Meter) -> Iterator[Read]:
    # A terminal makes programs print each line at once, where a pipe would let them hold it back.
    ours, theirs = os.openpty()
    command = [sys.executable, "-I", "-c", "import sys; sys.tracebacklimit = 0" + _GUARD, *meter.command]
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=theirs, start_new_session=True):
            os.close(theirs)
            ended = f"{meter.command[0]} ended. It must keep running and print watts"
            yield lambda: waiting_bytes(ours, ended)
    finally:
        os.close(ours)


def watts(line: bytes, meter: Meter) -> float | None:
    return plain_watts(line)
