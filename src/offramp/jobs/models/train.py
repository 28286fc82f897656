"""Train a base model in Keras."""

from pathlib import Path

from offramp.config.coarse import Joint
from offramp.config.dataset import Augmentation
from offramp.config.preprocess import Preprocess
from offramp.config.training import Training
from offramp.data.prepared import open_prepared
from offramp.errors import about
from offramp.models.saving import save
from offramp.models.train import input_shape, trained_network
from offramp.stored import write_json


def train(
    out: Path,
    scratch: Path,
    data: Path,
    name: str,
    training: Training,
    augment: Augmentation,
    seed: int,
    preprocess: Preprocess = Preprocess(),
    joint: Joint | None = None,
    file: Path | None = None,
) -> None:
    prepared = open_prepared(data)
    if training.epochs != 0:
        prepared.to_learn_from(name)
    with about(f"models.{name}"):
        model, preprocess, history = trained_network(
            prepared, name, training, augment, seed, preprocess, joint, file, scratch
        )
    save(model, out / "model", weights_only=bool(training.function_file))
    write_json(out / "history.json", {"curves": {name: history} if history else {}})
    write_json(out / "input.json", {"preprocess": preprocess.model_dump(), "shape": input_shape(model)})
