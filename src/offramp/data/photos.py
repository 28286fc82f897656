"""Which kinds of level suit a data set."""

from offramp.data.prepared import Prepared

LEAST_SIDE = 96
ENOUGH_FOR_SCRATCH = 20_000


def are_photos(data: Prepared) -> bool:
    """Whether the images are large enough for pretrained nets and smaller copies."""
    return min(data.image_shape[:2]) >= LEAST_SIDE


def are_few_photos(data: Prepared) -> bool:
    """Whether a net that starts from random weights would learn too little to pay beside those."""
    return are_photos(data) and len(data.train) < ENOUGH_FOR_SCRATCH
