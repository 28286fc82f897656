"""Name a model's classes, for a data set that has no labels to name them."""

from pathlib import Path

from offramp.errors import OfframpError, about
from offramp.importers.class_order import distinct
from offramp.importers.onnx_file import load_onnx, output_count
from offramp.importers.onnx_graph import inspect
from offramp.stored import write_json


def find_classes(
    out: Path, name: str, listed: list[str] | None, file: Path | None, exported: Path | None = None
) -> None:
    """Take the names of `preprocess.classes`, or else the model's own, or else numbers."""
    with about(f"models.{name}"):
        source = inspect(load_onnx(exported / "model.onnx" if exported else Path(str(file))))
        outputs = output_count(source)
        if listed and len(listed) != outputs:
            raise OfframpError(f"it has {outputs} outputs, but preprocess.classes has {len(listed)} names.")
    own = source.class_names if len(source.class_names or ()) == outputs else None
    write_json(out / "classes.json", {"classes": distinct(listed or own or list(map(str, range(outputs))))})
