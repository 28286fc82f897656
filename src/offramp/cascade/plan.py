"""Plans: chosen levels, a confidence rule and thresholds."""

from dataclasses import dataclass
from typing import Any

NEVER = 2.0
"""A threshold that no confidence reaches."""


@dataclass(frozen=True)
class Step:
    """Its logits are `weight` times the level's own plus `carry` times the step before's."""

    level: str
    threshold: float | None = None
    """The confidence that it needs to answer. The last step has none: it always answers."""
    weight: float = 1.0
    carry: float = 0.0


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    rule: str = "max_probability"

    @classmethod
    def alone(cls, level: str) -> Plan:
        return cls((Step(level),))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Plan:
        return cls(tuple(Step(**step) for step in record["steps"]), record["rule"])

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(step.level for step in self.steps)

    @property
    def thresholds(self) -> list[float]:
        return [step.threshold for step in self.steps if step.threshold is not None]


@dataclass(frozen=True)
class Choice:
    """A plan, and what it is to run on."""

    runtime: str
    precision: str
    plan: Plan

    def __str__(self) -> str:
        return f"{' → '.join(self.plan.levels)}, on {self.runtime} in {self.precision.upper()}"

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Choice:
        return cls(record["runtime"], record["precision"], Plan.from_record(record["plan"]))
