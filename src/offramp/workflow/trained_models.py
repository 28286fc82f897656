"""When a trained base model stays valid: while its training images are the same ones.

The data job keeps those out of the held-out splits, so a kept model has seen none of the held-out images.
"""

from pathlib import Path
from typing import Any

import numpy as np

from offramp.config.dataset import Source
from offramp.digests import file_digest
from offramp.stored import read_json
from offramp.workflow.publishing import RECORD, read_record, write_record
from offramp.workflow.reuse import Folders, Record, Reuse, digest_of, rebuild_command

COMPARED_IMAGES = 512


class TrainedModel(Reuse):
    def basis(self, inputs: Folders) -> Record:
        return _training_images(inputs["data"][0])

    def carried_over(self, folder: Path, earlier: Record, basis: Any) -> Record | None:
        resized = (
            f"The model {folder.parent.name} was trained on the same photos as now, but they were resized "
            f"or decoded in another way. To train it again: {rebuild_command(folder)}"
        )
        before, warnings = earlier["basis"], [text for text in earlier["warnings"] if text != resized]
        if before["pixels"] == basis["pixels"]:
            return {"warnings": warnings}
        if before["source"] == basis["source"] and _same_photos(before["centres"], basis["centres"]):
            return {"warnings": [*warnings, resized], "basis": before}
        return None


def _training_images(data: Path) -> Record:
    """Identify them by their stored pixels, and by what picked them from the user's files."""
    record, about = read_record(data), read_json(data / "dataset.json")
    labels = [record["outputs"]["train.labels.npy"], about["classes"]]
    source = Source.model_validate(record["settings"]["source"]).model_dump(
        mode="json", exclude_defaults=True
    )
    drawn_from = None if about["came_split"] else sum(about["images"].values())
    images = np.load(data / "train.images.npy", mmap_mode="r")
    rows, columns = (slice(side * 7 // 16, side - side * 7 // 16) for side in images.shape[1:3])
    compared = images[:: len(images) // COMPARED_IMAGES + 1, rows, columns]
    return {
        "pixels": digest_of([labels, record["outputs"]["train.images.npy"]]),
        "source": digest_of([labels, source, record["files"], record["settings"]["seed"], drawn_from]),
        "centres": compared.mean(axis=(1, 2, 3)).astype(np.uint8).tobytes().hex(),
    }


def _same_photos(before: str, now: str) -> bool:
    """Check that the same files and seed did pick the same photos, by the brightness at each one's centre.

    Resizing and cropping hardly change that. Another pick would change it as much as from photo to photo.
    """
    old, new = (np.frombuffer(bytes.fromhex(text), np.uint8).astype(int) for text in (before, now))
    return len(old) > 1 and bool(np.median(abs(old - new)) < np.median(abs(np.diff(old))) / 3)


def identify_training_images(data: Path) -> None:
    """Before a data set is replaced, complete the records of its models that were written without a basis."""
    for path in data.parents[2].glob(f"models/*/trained/{RECORD}") if read_record(data) else ():
        record = read_record(path.parent)
        if "basis" not in record and record.get("inputs") == {str(data): file_digest(data / RECORD)}:
            more = {"libraries": {}, "revision": 0, "warnings": [], "basis": _training_images(data)}
            write_record(path.parent, more | record)
