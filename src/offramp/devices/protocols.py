"""What one line from each meter means: watts, or None for a line that is not a whole sample."""

import re
from functools import reduce
from operator import xor


class MeterFault(Exception):
    """The readings can no longer be trusted."""


class Booting(MeterFault):
    """Harmless before the first sample."""


_SP2_SAMPLE = re.compile(rb"(\d{1,2}\.\d{3}),(\d\.\d{3}),(\d{1,2}\.\d{3}),\d+\.\d{3}")
_SP3_OUTPUT = rb"\d+,\d+,(\d+),([0-3]),[0-9a-f]+"
_SP3_SAMPLE = re.compile(
    rb"\d+,\d+,\d+,\d+,[01],%s,%s(?:,([0-9a-f]{2}),([0-9a-f]{2}))?" % (2 * (_SP3_OUTPUT,))
)


def smartpower2(line: bytes) -> float | None:
    if b"BOOT WAIT" in line:
        raise Booting("the meter rebooted, which cuts the board's power. Turn on Auto Run, or use telnet")
    if not (sample := _SP2_SAMPLE.fullmatch(line)):
        return None
    volts, amps, watts = map(float, sample.groups())
    # The three are read at slightly different times. A gross mismatch is two cut lines that met.
    return watts if abs(watts - volts * amps) <= max(watts, volts * amps) / 2 else None


def smartpower3(line: bytes, channel: int) -> float | None:
    if not (sample := _SP3_SAMPLE.fullmatch(line.strip(b"\0"))):
        return None
    *outputs, negated_sum, exclusive_or = sample.groups()
    body = sample[0][:-5]
    # Firmware before 1.7 sends no checksums.
    if negated_sum and (-sum(body) % 256, reduce(xor, body)) != (int(negated_sum, 16), int(exclusive_or, 16)):
        return None
    milliwatts, state = outputs[2 * channel : 2 * channel + 2]
    if state != b"1":
        raise MeterFault(
            f"output {channel} is off. Turn it on, or set channel to the one that feeds the board"
        )
    return int(milliwatts) / 1000


def plain_watts(line: bytes) -> float | None:
    if line.startswith(b"fault: "):
        raise MeterFault(line.removeprefix(b"fault: ").decode(errors="replace"))
    return float(line) if re.fullmatch(rb"\s*\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?\s*", line) else None
