"""Turn arrays as people save them into uint8 images and class numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.data.collection import Collection
from offramp.data.prepared import SPLITS
from offramp.errors import OfframpError

MAX_CLASSES = 100_000


def as_images(key: str, array: NDArray[Any]) -> NDArray[np.uint8]:
    """Accept [N, H, W], channels first or last, alpha, whole numbers to 255, and floats from 0 to 1."""
    if array.ndim == 3:
        array = array[..., None]
    if array.ndim == 4 and array.shape[3] not in (1, 3, 4) and array.shape[1] in (1, 3, 4):
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] not in (1, 3, 4) or array.size == 0:
        raise OfframpError(
            f"{key} has shape {array.shape}. Save one or more images as [N, H, W] or [N, H, W, 1 or 3]."
        )
    array = array[..., :3]
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "biuf":
        raise OfframpError(f"{key} holds {array.dtype}. Save pixels as uint8.")
    low, high = float(array.min()), float(array.max())
    if not 0 <= low <= high <= 255 or (array.dtype.kind == "f" and 1 < high < 16):
        raise OfframpError(
            f"{key} ranges from {low:.3g} to {high:.3g}. Save raw pixels, 0 to 255 or 0 to 1, "
            "and state any normalisation under the model's preprocess."
        )
    scale = 255 if array.dtype.kind in "bf" and high <= 1 else 1
    return np.rint(array * np.float32(scale)).astype(np.uint8)


def _as_vector(key: str, array: NDArray[Any], names: list[str]) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind in "SU" and array.ndim == 1:
        text = np.char.strip(np.char.decode(array) if array.dtype.kind == "S" else array)
        are_numbers = np.char.isdecimal(text).all() and not np.isin(text, names).all()
        return text.astype(np.int64) if are_numbers else text
    if array.dtype.kind in "biuf":
        if array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
            return array.argmax(axis=1)
        if array.ndim == 1 and ((array >= 0) & (array < MAX_CLASSES) & (array == array.round())).all():
            return array.astype(np.int64)
    raise OfframpError(
        f"{key} must give one class an image: a whole number from 0 to {MAX_CLASSES - 1}, a name, "
        f"or a one-hot row. It has shape {array.shape} and type {array.dtype}."
    )


def as_labels(
    arrays: dict[str, NDArray[Any]], classes: NDArray[Any] | None
) -> tuple[dict[str, NDArray[np.int64]], list[str]]:
    """Return class numbers for each array, and the class names.

    Numbers are never renumbered, because an imported model's outputs are in their order.
    """
    given = [] if classes is None else classes.ravel().tolist()
    names = [(name.decode() if isinstance(name, bytes) else str(name)).strip() for name in given]
    vectors = {key: _as_vector(key, array, names) for key, array in arrays.items()}
    if len({vector.dtype.kind for vector in vectors.values()}) > 1:
        raise OfframpError("some labels are names and some are numbers. Use one kind in every split.")
    seen = np.unique(np.concatenate(list(vectors.values())))
    if seen.dtype.kind == "U":
        names = names or seen.tolist()
        number = {name: index for index, name in enumerate(names)}
        if unknown := [name for name in seen.tolist() if name not in number]:
            raise OfframpError(f"the label {unknown[0]!r} is not in classes.")
        return {key: np.array([number[n] for n in v], np.int64) for key, v in vectors.items()}, names
    if names and seen[-1] >= len(names):
        raise OfframpError(
            f"a label is {seen[-1]}, but classes has only {len(names)} names. Labels count from 0."
        )
    return vectors, names or [str(index) for index in range(seen[-1] + 1)]


def as_collection(arrays: dict[str, NDArray[Any]]) -> Collection:
    """`arrays` has `x_` and `y_` for each split, and perhaps `classes`."""
    images = {s: as_images(f"x_{s}", arrays[f"x_{s}"]) for s in SPLITS if f"x_{s}" in arrays}
    labels, classes = as_labels({f"y_{s}": arrays[f"y_{s}"] for s in images}, arrays.get("classes"))
    for split, x in images.items():
        if len(x) != (count := len(labels[f"y_{split}"])):
            raise OfframpError(f"x_{split} has {len(x)} images, but y_{split} has {count} labels.")
        if x.shape[1:] != (shape := images[first := next(iter(images))].shape[1:]):
            raise OfframpError(
                f"x_{split} has images of {x.shape[1:]}, and x_{first} of {shape}. Use one size."
            )
    places = [(split, index) for split, x in images.items() for index in range(len(x))]
    owners = np.array([split for split, _ in places])

    def image(row: int) -> NDArray[np.uint8]:
        return images[places[row][0]][places[row][1]]

    return Collection(
        classes,
        np.concatenate(list(labels.values())),
        {split: np.flatnonzero(owners == split) for split in images},
        image,
        lambda row: hash(image(row).tobytes()),
        lambda row: "x_{}[{}]".format(*places[row]),
    )
