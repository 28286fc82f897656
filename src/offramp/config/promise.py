"""What the recommendation must keep to."""

from pydantic import Field, PositiveFloat

from offramp.config.section import Section


class Limits(Section):
    latency_ms: PositiveFloat | None = None
    """The highest mean latency."""
    p95_ms: PositiveFloat | None = None
    """The highest 95th percentile of latency."""
    energy_mj: PositiveFloat | None = None
    """The most energy an image."""
    memory_mb: PositiveFloat | None = None
    """The highest peak memory of the whole process."""


class Promise(Section):
    max_accuracy_drop: float = Field(0.01, ge=0, lt=0.5)
    """The top-1 that the recommendation may lose against the reference, as a fraction: 0.01 is one point."""
    max_changed_answers: float | None = Field(None, gt=0, lt=0.5)
    """A second promise: the share of answers that may differ from the reference's. It needs no labels. For a
    data set with neither labels nor `answers`, it is also the default of `max_accuracy_drop`."""
    bound_confidence: float = Field(0.9, ge=0.8, le=0.9999)
    """How sure those promises are."""
    limits: Limits = Limits()
    """Hard limits on the recommendation."""

    def is_kept(self, loss_bound: float, changed_bound: float) -> bool:
        return loss_bound <= self.max_accuracy_drop and changed_bound <= (self.max_changed_answers or 1)
