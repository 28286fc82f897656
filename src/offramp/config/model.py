"""A model: trained here or imported, with its exits and scouts."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from offramp.config.coarse import Exits, Heads, Scouts
from offramp.config.preprocess import Preprocess
from offramp.config.section import File, Name
from offramp.config.training import Training

MODEL_SUFFIXES = (".onnx", ".keras", ".h5", ".hdf5")


def _scouts(value: Any) -> Any:
    off = value is None or value is False or str(value).lower() == "none"
    return {"sizes": []} if off else {} if value is True else value


class Model(Training):
    dataset: Name
    """A key under `datasets`. May be left out if there is only one."""
    file: File | None = None
    """A trained model to import: `.onnx`, `.keras` or `.h5`."""
    preprocess: Preprocess = Preprocess()
    """What an imported model expects."""
    exits: Exits = "auto"
    """`auto`: chosen by operation count. `blocks`: after each max
    pooling; the default for the C2F nets. `none`: a static model, also without scouts unless `scouts` is
    given. Or a list of tensor names."""
    heads: Heads = Heads()
    """The classifiers at the exits."""
    scouts: Annotated[Scouts, BeforeValidator(_scouts)] = Scouts()
    """Small stand-alone nets, distilled from this model to run in front of it; or `none`."""
    published_top1: float | None = Field(None, ge=0, le=1)
    """A published accuracy, as a fraction, to show beside the measured one."""

    @model_validator(mode="after")
    def _trained_or_imported(self) -> Self:
        if (self.architecture is None) == (self.file is None):
            raise ValueError("give either architecture (to train a model) or file (to import one)")
        if self.file and self.file.suffix.lower() not in MODEL_SUFFIXES:
            raise ValueError(f"file must end in {', '.join(MODEL_SUFFIXES)}. Export other models to ONNX")
        idle = set(Training.model_fields) - {"architecture"} if self.file else {"preprocess"}
        if unused := sorted(idle & self.model_fields_set):
            raise ValueError(f"{unused[0]} has no effect with {'file' if self.file else 'architecture'}")
        return self

    @property
    def is_keras(self) -> bool:
        return self.file is None or self.file.suffix.lower() != ".onnx"

    @property
    def is_c2f(self) -> bool:
        return str(self.architecture).startswith("c2f")

    @property
    def chosen_exits(self) -> Exits:
        return "blocks" if self.is_c2f and "exits" not in self.model_fields_set else self.exits

    @property
    def chosen_heads(self) -> Heads:
        return self.heads.model_copy(update={"kind": self.heads.kind or ("dense" if self.is_c2f else "conv")})

    @property
    def scout_sizes(self) -> list[float]:
        static = self.exits == "none" and "scouts" not in self.model_fields_set
        return [] if static else sorted(set(self.scouts.sizes))
