"""Read a meter's USB serial port, and never write to it."""

from collections.abc import Iterator
from contextlib import contextmanager

import serial

from offramp.config.meter import Meter
from offramp.devices.meters import WAIT_S, MeterFault, Read


@contextmanager
def serial_port(meter: Meter) -> Iterator[Read]:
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
