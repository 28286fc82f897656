"""What the search minimises, and how."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from offramp.config.section import ANY_CASE, Section

Rule = Literal["max_probability", "margin", "entropy"]
Cost = Literal["edp", "energy", "latency"]


class Search(Section):
    evaluations: int = Field(45, ge=5, le=100)
    """Plans that GP-UCB tries for each λ, its 5 random starts included."""
    evaluate: Annotated[Literal["table", "device"], ANY_CASE] = "table"
    """`device` runs each of those plans on the device instead of looking up its cost."""


class Objective(Section):
    cost: Annotated[Cost, ANY_CASE] = "edp"
    """What to save. `edp` is the mean over images of power times latency squared."""
    confidence: Annotated[Rule, ANY_CASE] = "max_probability"
    """How a level's confidence is read from its probabilities."""
    mixing: bool = True
    """Calibrate each level and add in the earlier levels' logits. The papers do neither."""
    frame_rate: PositiveFloat | None = None
    """Images a second from a camera. Plans are then ranked by average watts, idle time included."""
