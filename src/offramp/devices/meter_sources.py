"""Open a meter that the host reads. Each source gives a function that waits briefly for more bytes."""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import serial

from offramp.config.meter import Meter
from offramp.devices.protocols import MeterFault

Read = Callable[[], bytes]
WAIT_S = 0.1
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


def open_source(meter: Meter) -> AbstractContextManager[Read]:
    return _serial(meter) if meter.port else _telnet(meter) if meter.host else _program(meter)


@contextmanager
def _serial(meter: Meter) -> Iterator[Read]:
    # A default open moves DTR and RTS together. Setting either one resets the meter, and the board with it.
    try:
        port = serial.Serial(meter.port, meter.baud, timeout=WAIT_S, exclusive=True)
    except serial.SerialException as error:
        raise MeterFault(
            f"cannot open {meter.port} ({error}). Check the cable, that no other program reads it, and that "
            "you are in the dialout group"
        ) from error
    with port:
        yield lambda: port.read(port.in_waiting or 1)


@contextmanager
def _telnet(meter: Meter) -> Iterator[Read]:
    try:
        connection = socket.create_connection((meter.host, meter.tcp_port), meter.silence_s)
    except OSError as error:
        raise MeterFault(f"cannot reach {meter.host}:{meter.tcp_port} ({error}). Join its network") from error
    with connection:
        yield lambda: _waiting(
            connection.fileno(), "the meter hung up. It serves one telnet client at a time"
        )


@contextmanager
def _program(meter: Meter) -> Iterator[Read]:
    # A terminal makes programs print each line at once, where a pipe would let them hold it back.
    ours, theirs = os.openpty()
    command = [sys.executable, "-I", "-c", "import sys; sys.tracebacklimit = 0" + _GUARD, *meter.command]
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=theirs, start_new_session=True):
            os.close(theirs)
            yield lambda: _waiting(ours, f"{meter.command[0]} ended. It must keep running and print watts")
    finally:
        os.close(ours)


def _waiting(descriptor: int, when_closed: str) -> bytes:
    if not select.select([descriptor], [], [], WAIT_S)[0]:
        return b""
    with suppress(OSError):
        if data := os.read(descriptor, 4096):
            return data
    raise MeterFault(when_closed)
