"""What the report shows."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat

from offramp.config.section import ANY_CASE, Section


def _summing_to_one(weights: tuple[float, float, float]) -> tuple[float, ...]:
    if not sum(weights):
        raise ValueError("at least one weight must be above zero")
    return tuple(weight / sum(weights) for weight in weights)


Weights = Annotated[
    tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat], AfterValidator(_summing_to_one)
]


class Report(Section):
    accuracy: Annotated[Literal["top1", "top5"], ANY_CASE] = "top1"
    """The accuracy in the Figure of Merit."""
    scenarios: dict[str, Weights] = Field({})
    """Named weights for accuracy, throughput and power, such as `battery: [0.35, 0.05, 0.60]`."""
