"""Read the unit that follows a column's name, as in `power (mW)` or `throughput_fps`."""

import re
from typing import NamedTuple

from offramp.errors import OfframpError
from offramp.tabular import plain_heading

_PREFIXES = {"": 1, "k": 1e3, "kilo": 1e3, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "μ": 1e-6, "micro": 1e-6}
_PREFIX = f"({'|'.join(_PREFIXES)})"
_IMAGES = r"(?:(?:image|img|im|frame|inference|inf|sample|item|it|request|req)s?|queries|query|1)"
_SECONDS = {f"{prefix}(?:s|secs?|seconds?)": size for prefix, size in _PREFIXES.items()} | {
    "min(?:ute)?s?": 60,
    "h|hrs?|hours?": 3600,
}
_REMARKS = r"\b(?:in|avg|average|mean|median|total|peak|max|measured|batch(?: size)?[ =]*\d+)\b|[()\[\],;:.-]"


class Unit(NamedTuple):
    """A value in watts, or in images a second, is `(factor * cell) ** exponent`."""

    factor: float = 1
    exponent: int = 1


def _written(heading: str, name: str) -> str:
    rest = re.sub(_REMARKS, " ", plain_heading(heading).removeprefix(name))
    return re.sub(r"\s", "", re.sub(r"\b(per|a|an)\b(?= +\w)", "/", rest))


def power_unit(heading: str) -> Unit:
    if match := re.fullmatch(f"/?(?:{_PREFIX}(?:w|watts?))?", _written(heading, "power")):
        return Unit(_PREFIXES[match[1] or ""])
    raise OfframpError(f"the column {heading} has no unit of power that is known. Use W, mW, µW or kW.")


def throughput_unit(heading: str) -> Unit:
    written = _written(heading, "throughput")
    if match := re.fullmatch("(?:/?(k?)(?:[fiq]ps|hz))?", written):
        return Unit(_PREFIXES[match[1] or ""])
    for time, seconds in _SECONDS.items():
        # "throughput/ms" could be in milliseconds or for each of them.
        if re.fullmatch(f"{_IMAGES}{'?' * (seconds == 1)}/(?:{time})", written):
            return Unit(1 / seconds)
        # With a batch, a time could be the batch's or an image's.
        if re.fullmatch(f"(?:{time})(?:/{_IMAGES}){'?' * ('batch' not in heading.lower())}", written):
            return Unit(seconds, -1)
    raise OfframpError(
        f"the column {heading} has no unit of throughput that is known. Use a rate such as images/s, "
        "or a time such as ms/image."
    )
