"""Hardkernel's SmartPower2, by USB serial or telnet."""

import re
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from offramp.config.meter import Meter
from offramp.devices.meters import Booting, MeterFault, Read, waiting_bytes
from offramp.devices.meters.serial_port import serial_port

WHY_SILENT = "The SmartPower2 is silent while its output is off, and on serial before firmware 1.4"
_SAMPLE = re.compile(rb"(\d{1,2}\.\d{3}),(\d\.\d{3}),(\d{1,2}\.\d{3}),\d+\.\d{3}")


def covers(meter: Meter) -> str:
    return "the board's whole supply"


def connect(meter: Meter) -> AbstractContextManager[Read]:
    return serial_port(meter) if meter.port else _telnet(meter)


@contextmanager
def _telnet(meter: Meter) -> Iterator[Read]:
    try:
        connection = socket.create_connection((meter.host, meter.tcp_port), meter.silence_s)
    except OSError as error:
        raise MeterFault(f"cannot reach {meter.host}:{meter.tcp_port} ({error}). Join its network") from error
    with connection:
        yield lambda: waiting_bytes(
            connection.fileno(), "the meter hung up. It serves one telnet client at a time"
        )


def watts(line: bytes, meter: Meter) -> float | None:
    if b"BOOT WAIT" in line:
        raise Booting("the meter rebooted, which cuts the board's power. Turn on Auto Run, or use telnet")
    if not (sample := _SAMPLE.fullmatch(line)):
        return None
    volts, amps, power = map(float, sample.groups())
    # The three are read at slightly different times. A gross mismatch is two cut lines that met.
    return power if abs(power - volts * amps) <= max(power, volts * amps) / 2 else None
