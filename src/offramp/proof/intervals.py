"""95% intervals for figures on the test images. `images` counts independent ones, and need not be whole."""

from scipy.special import betaincinv

from offramp.proof.paired_bound import loss_bound

TAIL = 0.025


def top1_interval(top1: float, images: float) -> tuple[float, float]:
    """Return the Clopper-Pearson interval."""
    right, wrong = top1 * images, (1 - top1) * images
    low = float(betaincinv(right, wrong + 1, TAIL)) if right else 0.0
    return low, float(betaincinv(right + 1, wrong, 1 - TAIL)) if wrong else 1.0


def loss_interval(lost_rate: float, gained_rate: float, images: float) -> tuple[float, float]:
    lost, gained = lost_rate * images, gained_rate * images
    return -loss_bound(gained, lost, images, 1 - TAIL), loss_bound(lost, gained, images, 1 - TAIL)
