"""What to do about throttling: wait for it to pass, or measure a board that keeps throttling as it is."""

import time
from collections.abc import Callable
from typing import Any

from offramp.agent.throttling import UNDER_VOLTAGE
from offramp.config.device import Timing
from offramp.errors import OfframpError
from offramp.progress import note

Window = dict[str, Any]
PAUSES = 2
SETTLED_RATIO, SETTLED_RISE_C, MOST_SETTLING_WINDOWS = 1.03, 1, 30


class SteadyState:
    def __init__(self, name: str, timing: Timing) -> None:
        self._name, self._timing, self._pauses_left = name, timing, PAUSES
        self.reached = False
        """Whether the board has been warmed up, and throttled windows count."""
        self.causes: set[str] = set()
        """What has throttled it since."""

    def window(self, take: Callable[[], Window], run_for: Callable[[float], Window]) -> Window:
        """Take a window that can be used. `run_for` runs the same loop for some seconds, with no meter."""
        under_volted = 0
        while (window := take())["throttled"]:
            causes = " and ".join(window["throttled"])
            if UNDER_VOLTAGE in window["throttled"]:
                # No board is designed for this, and it has no steady state.
                if (under_volted := under_volted + 1) > PAUSES:
                    raise OfframpError(
                        f"{UNDER_VOLTAGE} slowed {under_volted} tries in a row. Use a stronger supply, and a "
                        "short, thick cable."
                    )
            elif self.reached:
                self.causes.update(window["throttled"])
                break
            elif self._pauses_left:
                self._pauses_left -= 1
            else:
                note("%s: %s again. Warming it up, to measure its steady state.", self._name, causes)
                self._settle(run_for)
                self.causes.update(window["throttled"])
                self.reached = True
                continue
            note("%s: %s. Cooling down for %g s.", self._name, causes, self._timing.cool_down_s)
            time.sleep(self._timing.cool_down_s)
        return window

    def _settle(self, run_for: Callable[[float], Window]) -> None:
        """Keep the board busy until it gets neither slower nor hotter."""
        seconds = max(self._timing.cool_down_s / 6, self._timing.seconds)
        before = run_for(seconds)
        for _ in range(MOST_SETTLING_WINDOWS):
            after = run_for(seconds)
            rise_c = (after["temperature_c"] or 0) - (before["temperature_c"] or 0)
            if _rate(before) <= SETTLED_RATIO * _rate(after) and rise_c < SETTLED_RISE_C:
                return
            before = after


def _rate(window: Window) -> float:
    return sum(step["images"] for step in window["exits"].values()) / window["wall_s"]
