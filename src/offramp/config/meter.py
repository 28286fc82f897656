"""Power meters."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from offramp.config.section import ANY_CASE, ONE_OR_MORE, Section


class Kind(NamedTuple):
    keys: set[str]
    """Those that apply to it, of the keys that differ between kinds."""
    period_s: float
    """The usual time between samples, for estimating how long a run will take."""
    needs: Mapping[str, str] = {}
    """Keys of which exactly one must be given, each with a hint."""


# Each has a module of the same name: in devices/meters/, or in agent/sensors/ if the board reads it.
KINDS = {
    "smartpower2": Kind({"port", "host", "tcp_port"}, 1, {"port": "USB serial", "host": "telnet"}),
    "smartpower3": Kind({"port", "baud", "channel"}, 0.1, {"port": "such as /dev/ttyUSB0"}),
    "hwmon": Kind({"rails", "sysfs"}, 0.1),
    "rapl": Kind({"sysfs"}, 0.1),
    "pi5": Kind(set(), 0.25),
    "command": Kind({"command"}, 1, {"command": "a list: the program, then its arguments"}),
}


class Meter(Section):
    kind: Annotated[Literal[*KINDS], ANY_CASE]  # type: ignore[valid-type]
    """`hwmon`, `rapl` and `pi5` are read on the board; the others on the machine that runs offramp."""
    port: str | None = None
    """The serial port of a SmartPower2 or SmartPower3."""
    host: str | None = None
    """A SmartPower2's address, to read it by telnet instead."""
    tcp_port: int = Field(23, ge=1, le=65535)
    """The telnet port."""
    baud: int = Field(115200, gt=0)
    """The rate set on a SmartPower3."""
    channel: Literal[0, 1] = 0
    """The SmartPower3 output that feeds the board: 0 is the first."""
    rails: Annotated[list[str], ONE_OR_MORE] = Field([])
    """The `hwmon` rails to add up. Default: a Jetson's total, or the only rail there is."""
    sysfs: str = "/sys"
    """Where the board's sysfs is mounted."""
    command: Annotated[list[str], ONE_OR_MORE] = Field([])
    """A program and its arguments. It keeps running, and prints watts, one number a line."""
    samples: int = Field(30, ge=10)
    """A window lasts long enough for this many samples, edges included."""
    trim_s: float = Field(1.5, ge=0)
    """Seconds dropped at each edge of a window, while the reading settles."""
    silence_s: float = Field(5, gt=0)
    """A meter that sends nothing for this long has failed."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        own, defaults = KINDS[self.kind], type(self).model_fields
        for key in sorted({key for kind in KINDS.values() for key in kind.keys} - own.keys):
            if getattr(self, key) != defaults[key].default:
                raise ValueError(f"{key} has no effect on a {self.kind} meter")
        if own.needs and sum(bool(getattr(self, key)) for key in own.needs) != 1:
            choices = " or ".join(f"{key} ({hint})" for key, hint in own.needs.items())
            raise ValueError(f"give {'either ' * (len(own.needs) > 1)}{choices}")
        return self
