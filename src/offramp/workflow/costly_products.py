"""When trained base models and measured costs stay valid, though their inputs were made again."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from offramp.config.dataset import Source
from offramp.config.device import Device
from offramp.stored import read_json
from offramp.workflow.boards import runtime_packages
from offramp.workflow.publishing import RECORD, is_intact, read_record, write_record
from offramp.workflow.reuse import Folders, Record, Reuse, digest_of, rebuild_command

COMPARED_IMAGES = 512


class TrainedModel(Reuse):
    """Valid while its training images are the same ones, which the data job keeps out of the other splits."""

    def comparable(self, settings: Record) -> Record:
        # Earlier versions stored `resize: 256` as [256, 256], and a missing `antialias` as false.
        if not (how := settings.get("preprocess")):
            return settings
        resize = [how["resize"]] * 2 if isinstance(how["resize"], int) else how["resize"]
        return settings | {"preprocess": how | {"resize": resize, "antialias": bool(how["antialias"])}}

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


class MeasuredCosts(Reuse):
    """Valid while the levels are the same, since a level's cost does not depend on the image."""

    def basis(self, inputs: Folders) -> Record:
        (levels,), images = inputs["levels"], {name: inputs[name] for name in ("data", "scores")}
        about, digests = read_json(levels / "levels.json"), read_record(levels)["outputs"]
        graphs = {trunk: digests[file] for trunk, file in about["trunks"].items()}
        return {"levels": digest_of([about["levels"], graphs]), "images": super().basis(images)}

    def carried_over(self, folder: Path, earlier: Record, basis: Any) -> Record | None:
        # Where the device answers differently from the host, the product also holds its score for each image.
        record = read_json(folder / "costs.json")
        compared = ["levels", "images"] if record["scored_on_device"] else ["levels"]
        same = all(earlier["basis"][name] == basis[name] for name in compared)
        # One without costs took no metering, and a newer offramp may run what was left out.
        return {"warnings": earlier["warnings"]} if same and record["costs"] else None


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


def complete_old_records(data: Path) -> None:
    """Add a basis to records that were written without one. Call it before their data set is replaced."""
    models = data.parents[2] / "models"
    for folder, record in _without_basis(models.glob(f"*/trained/{RECORD}"), data):
        write_record(folder, record | {"libraries": {}, "basis": _training_images(data)})
    for folder, record in _without_basis(models.glob(f"*/costs/*/*/*/{RECORD}"), data):
        model, precision, settings = folder.parents[3], folder.name, record["settings"]
        inputs = {"data": [data]} | {name: [model / name / precision] for name in ("levels", "scores")}
        packages = runtime_packages(Device(**settings["device"]), settings["runtime"])
        libraries = {name: version for name, version in record["versions"].items() if name in packages}
        write_record(folder, record | {"libraries": libraries, "basis": MeasuredCosts().basis(inputs)})


def _without_basis(files: Iterable[Path], data: Path) -> Iterator[tuple[Path, Record]]:
    """Give those that were made from `data`, if all their inputs are still as they were then."""
    for file in files:
        record = read_record(file.parent)
        if "basis" not in record and str(data) in record.get("inputs", ()):
            inputs = {f"{name}/{RECORD}": digest for name, digest in record["inputs"].items()}
            if is_intact(Path(), inputs):
                yield file.parent, {"revision": 0, "warnings": []} | record
