"""How much accuracy a plan may truly lose, given the images on which it and the reference differ."""

import math

from scipy.optimize import brentq
from scipy.special import ndtri

MOST_IMAGES = 10**9


def loss_bound(lost: float, gained: float, images: float, confidence: float) -> float:
    """Return an upper bound on the reference's accuracy less the plan's.

    `lost` counts images that only the reference gets right, and `gained` those that only the plan does. This
    is Tango's score bound for paired proportions, with a continuity correction that keeps it safe when the
    two rarely differ.
    """
    z, net = ndtri(confidence), lost - gained + 0.5

    def excess(loss: float) -> float:
        b = -lost - gained + (2 * images - lost + gained) * loss
        # The likeliest rate of gains, were this the true loss.
        gains = (math.sqrt(max(b * b + 8 * images * gained * loss * (1 - loss), 0)) - b) / (4 * images)
        return net - images * loss + z * math.sqrt(max(images * (2 * gains + loss * (1 - loss)), 0))

    return 1.0 if net >= images else float(brentq(excess, net / images, 1, xtol=1e-9))


def images_to_prove(lost_rate: float, gained_rate: float, budget: float, confidence: float) -> int | None:
    """Return how many images bring the bound within budget at these rates, or None if no number does."""

    def over(log_images: float) -> float:
        images = math.exp(log_images)
        return loss_bound(lost_rate * images, gained_rate * images, images, confidence) - budget

    if over(math.log(MOST_IMAGES)) > 0:
        return None
    return 1 if over(0) <= 0 else math.ceil(math.exp(brentq(over, 0, math.log(MOST_IMAGES))))
