"""What the search minimises, and how."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, model_validator

from offramp.config.section import ANY_CASE, Section

Rule = Literal["max_probability", "margin", "entropy", "one_class"]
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
    """How a level's confidence is read from its scores. Under `one_class`, the CDL paper's rule, a level
    answers if exactly one of its independent class scores reaches the threshold."""
    thresholds: Annotated[Literal["each", "one"], ANY_CASE] = "each"
    """A threshold for each level, or one for all. `one_class` always has one."""
    mixing: bool = True
    """Calibrate each level and add in the earlier levels' logits. The papers do neither, nor does
    `one_class`."""
    frame_rate: PositiveFloat | None = None
    """Images a second from a camera. Plans are then ranked by average watts, idle time included."""

    @model_validator(mode="before")
    @classmethod
    def _as_in_the_cdl_paper(cls, raw: Any) -> Any:
        if not isinstance(raw, dict) or str(raw.get("confidence")).strip().lower() != "one_class":
            return raw
        fixed = {"thresholds": "one", "mixing": False}
        if clash := [key for key in fixed if raw.get(key) not in (None, fixed[key])]:
            raise ValueError(f"confidence: one_class has one threshold and no mixing. Remove {clash[0]}")
        return raw | fixed

    @property
    def figure(self) -> str:
        """The measured figure that ranks plans. Average watts are idle watts plus the rate times the last."""
        if self.frame_rate:
            return "above_idle_j"
        return {"edp": "edp", "energy": "energy_j", "latency": "latency_s"}[self.cost]
