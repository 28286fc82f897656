"""Power meters."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from offramp.config.section import ANY_CASE, ONE_OR_MORE, Section

MeterKind = Literal["smartpower2", "smartpower3", "hwmon", "rapl", "pi5", "command"]
_KEYS = {
    "smartpower2": {"port", "host", "tcp_port"},
    "smartpower3": {"port", "baud", "channel"},
    "hwmon": {"rails", "sysfs"},
    "rapl": {"sysfs"},
    "pi5": set(),
    "command": {"command"},
}


class Meter(Section):
    kind: Annotated[MeterKind, ANY_CASE]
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
        for key in sorted(set().union(*_KEYS.values()) - _KEYS[self.kind]):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} has no effect on a {self.kind} meter")
        if self.kind == "smartpower2" and (self.port is None) == (self.host is None):
            raise ValueError("give either port (USB serial) or host (telnet)")
        if self.kind == "smartpower3" and not self.port:
            raise ValueError("give port, such as /dev/ttyUSB0")
        if self.kind == "command" and not self.command:
            raise ValueError("give command, as a list: the program, then its arguments")
        return self
