"""Hardkernel's SmartPower3, by USB serial."""

import re
from functools import reduce
from operator import xor

from offramp.config.meter import Meter
from offramp.devices.meters import MeterFault
from offramp.devices.meters.serial_port import serial_port

WHY_SILENT = "Choose a logging interval on the SmartPower3, and set baud to its rate"
_OUTPUT = rb"\d+,\d+,(\d+),([0-3]),[0-9a-f]+"
_SAMPLE = re.compile(rb"\d+,\d+,\d+,\d+,[01],%s,%s(?:,([0-9a-f]{2}),([0-9a-f]{2}))?" % (_OUTPUT, _OUTPUT))

connect = serial_port


def covers(meter: Meter) -> str:
    return "the board's whole supply"


def watts(line: bytes, meter: Meter) -> float | None:
    if not (sample := _SAMPLE.fullmatch(line.strip(b"\0"))):
        return None
    *outputs, negated_sum, exclusive_or = sample.groups()
    body = sample[0][:-5]
    # Firmware before 1.7 sends no checksums.
    if negated_sum and (-sum(body) % 256, reduce(xor, body)) != (int(negated_sum, 16), int(exclusive_or, 16)):
        return None
    milliwatts, state = outputs[2 * meter.channel : 2 * meter.channel + 2]
    if state != b"1":
        raise MeterFault(
            f"output {meter.channel} is off. Turn it on, or set channel to the one that feeds the board"
        )
    return int(milliwatts) / 1000
