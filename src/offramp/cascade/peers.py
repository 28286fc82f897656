"""The static models that a recommendation is compared with."""

from collections.abc import Mapping

from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import Choice, Plan
from offramp.cascade.tables import Pair

MOST_TIMED, TABLE_ERROR = 3, 1.25


def static_peers(pairs: Mapping[tuple[str, str], Pair], least_top1: float) -> list[Choice]:
    """Return the levels alone that may be the fastest with this top-1 on test, in any runtime and precision.

    The cost table cannot tell close ones apart, so several are timed.
    """
    seconds = {}
    for key, pair in pairs.items():
        scores = pair.scores("test")
        for name, cost in pair.table.costs.items():
            is_twin = name.endswith(FLOAT_TWIN)
            if not is_twin and 1 - scores.wrong(name).mean() >= least_top1 - 1e-9:
                seconds[Choice(*key, Plan.alone(name))] = cost.alone_s
    fastest = sorted(seconds, key=seconds.__getitem__)[:MOST_TIMED]
    return [choice for choice in fastest if seconds[choice] <= TABLE_ERROR * seconds[fastest[0]]]
