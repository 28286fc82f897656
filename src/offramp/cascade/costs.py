"""Costs: what it takes to answer at each step of a chain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.levels import Level

LEAST_ABOVE_IDLE = 1e-6


@dataclass(frozen=True)
class LevelCost:
    alone_s: float
    """From the image to this level's answer, with no other head."""
    detour_s: float
    """What evaluating it adds for an image that goes on to a deeper level of the same trunk."""
    power_w: float
    memory_mb: float = 0.0
    """Peak memory above that of the bare runtime."""


@dataclass(frozen=True)
class ExitCosts:
    """For an image that is answered at each step, with every earlier head paid for."""

    latency_s: NDArray[np.float64]
    energy_j: NDArray[np.float64]

    @property
    def edp(self) -> NDArray[np.float64]:
        return self.energy_j * self.latency_s


@dataclass(frozen=True)
class CostTable:
    """The costs of some levels on one device, runtime and precision."""

    levels: Mapping[str, Level]
    costs: Mapping[str, LevelCost]
    idle_w: float = 0.0
    base_memory_mb: float = 0.0
    gate_s: float = 0.0
    """What a level pays to test its confidence and stop, over the same level with nothing behind it."""
    staged: bool = False
    """Going on to another trunk also pays the gate, unless one file for all stages saves a call in return."""

    def along(self, chain: Sequence[str]) -> ExitCosts:
        deepest: dict[str, LevelCost] = {}
        detours: list[tuple[float, float]] = []
        latency, energy = [], []
        for name in chain:
            trunk = self.levels[name].trunk
            if trunk in deepest:
                detours.append((deepest[trunk].detour_s, deepest[trunk].power_w))
            elif deepest and self.staged:
                detours.append((self.gate_s, self.costs[name].power_w))
            deepest[trunk] = self.costs[name]
            spent = detours + [(cost.alone_s, cost.power_w) for cost in deepest.values()]
            spent += [(self.gate_s, deepest[trunk].power_w)] * (name != chain[-1])
            latency.append(sum(seconds for seconds, _ in spent))
            energy.append(sum(seconds * watts for seconds, watts in spent))
        return ExitCosts(np.array(latency), np.array(energy))

    def per_exit(
        self, chain: Sequence[str], cost: str, frame_rate: float | None = None
    ) -> NDArray[np.float64]:
        """Return the figure whose mean over images is the plan's cost."""
        exits = self.along(chain)
        if frame_rate:
            # Average watts are idle watts plus the rate times this, so it ranks plans as they do.
            return np.maximum(
                exits.energy_j - self.idle_w * exits.latency_s, LEAST_ABOVE_IDLE * exits.energy_j
            )
        return {"latency": exits.latency_s, "energy": exits.energy_j, "edp": exits.edp}[cost]

    def operations(self, chain: Sequence[str]) -> NDArray[np.float64]:
        """Return the multiply-accumulates for an image that is answered at each step."""
        counted = {name: LevelCost(self.levels[name].macs, self.levels[name].head_macs, 0) for name in chain}
        return CostTable(self.levels, counted).along(chain).latency_s

    def memory_mb(self, chain: Sequence[str]) -> float:
        by_trunk = {self.levels[name].trunk: self.costs[name].memory_mb for name in chain}
        return self.base_memory_mb + sum(by_trunk.values())

    def order(self) -> list[str]:
        """Return the levels from cheapest to dearest, each trunk's in order of depth."""
        reached: dict[str, float] = {}
        rank = {}
        for level in sorted((self.levels[name] for name in self.costs), key=lambda level: level.depth):
            reached[level.trunk] = max(reached.get(level.trunk, 0), self.costs[level.name].alone_s)
            rank[level.name] = (reached[level.trunk], level.depth, level.name)
        return sorted(rank, key=rank.__getitem__)
