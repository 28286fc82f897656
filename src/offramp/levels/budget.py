"""How many steps each kind of level trains for. It is apart from the training, so that it loads no torch."""

from offramp.config.coarse import Effort
from offramp.training.recipes import FROM_SCRATCH

EPOCHS, MOST_IMAGES, MOST_WORK, LEAST_STEPS = 12, 40_000, 2.3e12, 50
"""With `effort: quick`, fine-tuning ends at the first of these: after at most five minutes of one core."""
LONGER = {"quick": 1, "full": 4}
BATCH_SIZE = 32
_SCOUT_LIMITS = {"quick": (3000, 12), "full": (16_000, 100)}
_HEAD_LIMITS = {"quick": (1500, 2), "full": (4000, 8)}
"""The most steps, and the most epochs."""


def tuning_steps(work: float, photos: int, effort: Effort) -> int:
    images = LONGER[effort] * min(EPOCHS * photos, MOST_IMAGES, MOST_WORK / work)
    return max(int(images) // BATCH_SIZE, LEAST_STEPS)


def scout_steps(images: int, effort: Effort) -> int:
    return steps_within(*_SCOUT_LIMITS[effort], images)


def head_steps(views: int, effort: Effort) -> int:
    return steps_within(*_HEAD_LIMITS[effort], views)


def steps_within(most_steps: int, most_epochs: int, examples: int) -> int:
    return max(min(most_steps, most_epochs * examples // FROM_SCRATCH.batch_size), 100)
