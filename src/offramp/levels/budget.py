"""How long a scout for photos is fine-tuned. It is apart from the training, so that it loads no torch."""

from offramp.config.coarse import Effort

EPOCHS, MOST_IMAGES, MOST_WORK, LEAST_STEPS = 12, 40_000, 2.3e12, 50
"""With `effort: quick`, training ends at the first of these: after at most five minutes of one core."""
LONGER = {"quick": 1, "full": 4}
BATCH_SIZE = 32


def tuning_steps(work: float, photos: int, effort: Effort) -> int:
    images = LONGER[effort] * min(EPOCHS * photos, MOST_IMAGES, MOST_WORK / work)
    return max(int(images) // BATCH_SIZE, LEAST_STEPS)
