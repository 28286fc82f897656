"""The two ways in which levels learn, and for how long. This loads no torch."""

from dataclasses import dataclass, replace

_LONG_RUN = 12_000


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    rate: float
    warm_up: float
    """The share of the steps over which the rate rises. It then falls to zero."""
    weight_decay: float
    teacher_share: float
    temperature: float | None
    """That of student and teacher. With none, only the teacher is softened, as far as it needs."""
    smoothing: float = 0
    from_scratch: bool = False
    """Hidden layers then step with Muon, and in bfloat16 on a CPU that has it."""
    independent: bool = False
    """Each class has a score of its own, under a sigmoid."""


def fine_tuning(steps: int, batch_size: int = 32, rate: float = 1e-3) -> Recipe:
    return Recipe(
        steps,
        batch_size,
        rate,
        warm_up=0.1,
        weight_decay=0.05,
        teacher_share=0.5,
        temperature=2,
        smoothing=0.1,
    )


FROM_SCRATCH = Recipe(
    _LONG_RUN,
    128,
    0.012,
    warm_up=0.05,
    weight_decay=0.1,
    teacher_share=0.7,
    temperature=None,
    from_scratch=True,
)


def from_scratch(steps: int, independent: bool = False) -> Recipe:
    """A short run does better with longer steps."""
    rate = FROM_SCRATCH.rate * min(max(_LONG_RUN / steps, 1), 8) ** (1 / 3)
    return replace(FROM_SCRATCH, steps=steps, rate=rate, independent=independent)
