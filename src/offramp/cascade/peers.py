"""The static models that a recommendation is compared with."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.tables import Pair

MOST_TIMED, TABLE_ERROR = 3, 1.25


def static_peers(
    pairs: Mapping[tuple[str, str], Pair], suffices: Callable[[NDArray[np.intp]], bool]
) -> list[Choice]:
    """Return the levels alone that may be the fastest whose answers on test suffice, on any pair.

    The cost table cannot tell close ones apart, so several are timed.
    """
    seconds = {}
    for key, pair in pairs.items():
        scores = pair.scores("test")
        for name, cost in pair.table.costs.items():
            is_twin = name.endswith(FLOAT_TWIN)
            if not is_twin and suffices(scores.logits[name].argmax(axis=1)):
                seconds[Choice(*key, Plan.alone(name))] = cost.alone_s
    fastest = sorted(seconds, key=seconds.__getitem__)[:MOST_TIMED]
    return [choice for choice in fastest if seconds[choice] <= TABLE_ERROR * seconds[fastest[0]]]
