"""Which scouts for photos are worth fine-tuning, judged by a cheap probe of each."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

DEAREST_SHARE = 0.6
"""A scout with more than this share of its model's work cannot pay."""
_KEPT_ACCURACY = 0.92
"""A smaller size must keep this share of the accuracy of the net's best. Fine-tuning narrows the gap."""
_CLEARLY_WORSE, _FAR_CHEAPER = 1.3, 4
_FRONT_SHARE = 0.45
"""The work of the first rung, as a share of that of the second."""


@dataclass(frozen=True)
class Probe:
    """A net at one size, with only its last layer fitted."""

    name: str
    net: str
    share: float
    """Its work, as a share of the model's."""
    error: float
    credit: str = ""
    """Whose weights it starts from, if not the user's."""


def ladder(probes: Sequence[Probe], model_error: float, most: int) -> list[Probe]:
    """Return the rungs, cheapest first.

    Different nets err on different photos, so each net gets a rung, at the smallest size that serves. The
    cheapest also gets a smaller one in front, for the easy photos.
    """

    def can_win(probe: Probe) -> bool:
        beaten = any(p.share < probe.share and _CLEARLY_WORSE * p.error < probe.error for p in probes)
        return not beaten and 1 - probe.error > (1 - model_error) / 3

    left = sorted(filter(can_win, probes), key=_share)
    nets = {probe.net: [other for other in left if other.net == probe.net] for probe in left}
    if not (serving := sorted(map(_smallest_that_serves, nets.values()), key=_share)):
        return []
    cheapest, best = serving[0], min(serving, key=lambda probe: probe.error)
    smaller = [probe for probe in nets[cheapest.net] if probe.share < cheapest.share]
    smaller.sort(key=lambda probe: abs(math.log(probe.share / cheapest.share / _FRONT_SHARE)))
    by_need = [cheapest, best, *smaller[:1], *serving]
    if len(nets) == 1:
        by_need += reversed(left)
    return sorted(list(dict.fromkeys(by_need))[:most], key=_share)


def is_outdone(share: float, probes: Iterable[Probe], model_error: float) -> bool:
    """Whether a net of this work need not be probed: one with far less is already near the model."""
    return any(_FAR_CHEAPER * p.share < share and p.error <= _CLEARLY_WORSE * model_error for p in probes)


def _share(probe: Probe) -> float:
    return probe.share


def _smallest_that_serves(sizes: Sequence[Probe]) -> Probe:
    enough = _KEPT_ACCURACY * max(1 - probe.error for probe in sizes)
    return next(probe for probe in sizes if 1 - probe.error >= enough)
