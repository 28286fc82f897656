"""What the jobs that prepare levels store for those that train them."""

from dataclasses import dataclass

from offramp.levels.ladder import Probe


@dataclass(frozen=True)
class CachedExit:
    tensor: str
    share: float
    """That of the model's operations which lie before it."""
    pooling: float


@dataclass(frozen=True)
class Features:
    """features.json"""

    exits: list[CachedExit]
    views: int
    """How many of each training image were cached."""
    macs: int


@dataclass(frozen=True)
class Shortlist:
    """shortlist.json"""

    probes: list[Probe]
    rungs: list[Probe]
