"""A model: trained here or imported, with its exits and scouts."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from offramp.config.coarse import Exits, Heads, Joint, Scouts
from offramp.config.preprocess import GEOMETRY, Preprocess
from offramp.config.section import HubFile, Name
from offramp.config.training import APPLICATIONS, Training

KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
NO_SCOUTS = Scouts(sizes=[], resolutions=[], pretrained=False)


def _scouts(value: Any) -> Any:
    off = value is None or value is False or str(value).lower() == "none"
    return NO_SCOUTS if off else {} if value is True else value


class Kind(NamedTuple):
    is_one: Callable[[Path], bool]
    written: str
    extra: str = ""
    """The optional dependencies that it needs."""


KINDS = {
    "timm_name": Kind(lambda path: str(path).startswith("timm:"), "timm:NAME", "timm"),
    "keras_file": Kind(
        lambda path: path.suffix.lower() in KERAS_SUFFIXES or (path / "saved_model.pb").is_file(),
        ".keras, .h5, a folder with a saved_model.pb",
    ),
    "hugging_face": Kind(
        lambda path: str(path).startswith("hf:") or (path / "config.json").is_file(),
        "hf://OWNER/NAME, a folder with a config.json",
        "transformers",
    ),
    "onnx_file": Kind(lambda path: path.suffix.lower() == ".onnx", ".onnx"),
    "torch_export": Kind(lambda path: path.suffix.lower() == ".pt2", ".pt2", "pytorch"),
    "tflite_file": Kind(lambda path: path.suffix.lower() == ".tflite", ".tflite"),
}
"""What `file` may be. Each key is a module in `offramp.sources`."""
_WEIGHTS_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".tar")


def kind_of(file: Path) -> str:
    return next((name for name, kind in KINDS.items() if kind.is_one(file)), "")


def is_name(file: Path) -> bool:
    """Whether a library downloads it, so that it is no path."""
    return str(file).startswith(("timm:", "hf:"))


def _named(value: Any) -> Any:
    """Write a whole repository of the Hub as `hf:OWNER/NAME`. A local path comes first."""
    if not isinstance(value, str):
        return value
    if found := re.fullmatch(r"(?i:timm):\s*(\S+)", value.strip()):
        return f"timm:{found[1]}"
    found = re.fullmatch(r"(hf:/*|https://huggingface\.co/)?(\w[\w.-]*)/([\w.-]+(?:@[\w.-]+)?)/?", value)
    if not found or (not found[1] and Path(found[2]).exists()):
        return value
    if kind_of(last := Path(f"/{found[3]}")) or last.suffix.lower() in _WEIGHTS_SUFFIXES:
        return value
    return f"timm:{found[3]}" if found[2] == "timm" else f"hf:{found[2]}/{found[3]}"


def _model_file(path: Path) -> Path:
    if path.name in ("saved_model.pb", "config.json"):
        path = path.parent
    if kind_of(path):
        return path
    if path.suffix.lower() in _WEIGHTS_SUFFIXES:
        raise ValueError(
            f"{path} holds weights or code, and offramp runs no file's code. Give the network as timm:NAME "
            "and this as its weights, or export it with torch.onnx.export or torch.export.save"
        )
    raise ValueError(
        f"{path} is none of {', '.join(kind.written for kind in KINDS.values())}. Export other models to ONNX"
    )


ModelFile = Annotated[HubFile, BeforeValidator(_named), AfterValidator(_model_file)]


class Model(Training):
    dataset: Name
    """A key under `datasets`. May be left out if there is only one."""
    file: ModelFile | None = None
    """A trained model to import: `.onnx`, `.pt2`, `.tflite`, `.keras`, `.h5` or a SavedModel's folder;
    `timm:NAME`; or a Hugging Face classifier, as `hf://OWNER/NAME` or its folder. A single file may be
    `hf://OWNER/REPOSITORY/FILE`."""
    new_classifier: bool = False
    """Replace an imported model's last layer with one fitted to this data set's classes."""
    preprocess: Preprocess = Preprocess()
    """What a file's or a function's model expects. Other nets take only the resize and the crop from it. A
    timm or Hugging Face model brings its own, and keys given here replace those."""
    exits: Exits = "auto"
    """`auto`: chosen by operation count; on fewer than 20,000 photos, fine-tuned scouts take their place.
    `blocks`: after each max pooling; the default for the C2F nets. `none`: a static model, also without
    scouts unless `scouts` is given. Or a list of tensor names."""
    joint: bool = False
    """Integrated training: the loss of a head at every exit also trains the network."""
    heads: Heads = Heads()
    """The classifiers at the exits."""
    scouts: Annotated[Scouts, BeforeValidator(_scouts)] = Scouts()
    """Cheap stand-alone levels that run in front of this model; or `none`."""
    published_top1: float | None = Field(None, ge=0, le=1)
    """A published accuracy, as a fraction, to show beside the measured one. The run stops if an imported
    model clearly scores otherwise."""

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if (self.architecture is None) == (self.file is None):
            raise ValueError("give either architecture (to train a model) or file (to import one)")
        given, origin = self.model_fields_set, "file" if self.file else self.architecture
        if self.file and self.is_built and self.file.suffix.lower() not in KERAS_SUFFIXES:
            raise ValueError(
                "joint needs a Keras file"
                if self.joint
                else "epochs cannot train a SavedModel. new_classifier fits the last layer to your classes"
            )
        idle = {
            "weights": origin not in APPLICATIONS and self.kind != "timm_name",
            "width": self.width != 1 and bool(self.file or self.function_file or self._has_one_width),
            "recipe": not self.is_trained or (self.is_tuned_as_onnx and self.recipe != "fine_tune"),
            "batch_size": not self.is_trained,
            "joint": self.joint and not self.is_trained,
            "new_classifier": self.new_classifier and self.is_trained,
        }
        if unused := [key for key in sorted(idle) if idle[key] and key in given]:
            raise ValueError(f"{unused[0]} has no effect with {origin} and these other keys")
        if not (self.file or self.function_file):
            if stated := sorted(self.preprocess.model_fields_set - GEOMETRY - {"classes"}):
                raise ValueError(
                    f"preprocess.{stated[0]} has no effect with {origin}, which scales its pixels"
                )
            if self.epochs == 0 and not self.weights:
                raise ValueError("epochs: 0 would leave the network untrained. Give weights")
        if self.preprocess.classes and (self.is_trained or self.new_classifier):
            raise ValueError("preprocess.classes has no effect on a classifier that is trained here")
        if self.joint and self.chosen_exits not in ("auto", "blocks"):
            raise ValueError("joint needs exits: auto or blocks")
        return self

    @property
    def _has_one_width(self) -> bool:
        return self.architecture in APPLICATIONS and not str(self.architecture).startswith("MobileNet")

    @property
    def is_built(self) -> bool:
        """Whether it goes through the train rule, perhaps for no epochs."""
        return bool(self.architecture or (self.epochs and self.is_tensorflow) or self.joint)

    @property
    def is_trained(self) -> bool:
        return (self.is_built and self.epochs != 0) or self.is_tuned_as_onnx

    @property
    def is_tuned_as_onnx(self) -> bool:
        """Whether it is imported first, and trained afterwards."""
        return bool(self.epochs) and not self.is_tensorflow

    @property
    def comes_trained(self) -> bool:
        """Whether it is a finished network, with an image size of its own, before any data is prepared."""
        return bool(self.file) or (self.architecture in APPLICATIONS and self.epochs == 0)

    @property
    def is_new(self) -> bool:
        """Whether it cannot have seen the user's images before."""
        brings_weights = self.file or self.weights_file or self.schedule["recipe"] == "fine_tune"
        is_published = self.weights == "imagenet" or (self.kind == "timm_name" and not self.weights_file)
        return self.is_trained and (is_published or not brings_weights)

    @property
    def kind(self) -> str:
        """A key of `KINDS`, or nothing if it has no file."""
        return kind_of(self.file) if self.file else ""

    @property
    def is_tensorflow(self) -> bool:
        """Whether it is exported from TensorFlow once its images are there to check the export on."""
        return self.file is None or self.kind == "keras_file"

    @property
    def is_converted(self) -> bool:
        """Whether it becomes ONNX once, before any data is prepared."""
        return not self.is_tensorflow and self.kind != "onnx_file"

    @property
    def outside_files(self) -> dict[str, Path]:
        files = {"file": self.file, "weights": self.weights_file, "architecture": self.function_file}
        if self.file and self.kind == "hugging_face":
            parts = (path for path in self.file.glob("*") if path.suffix in (".json", ".safetensors", ".bin"))
            files |= {"file": None} | {f"file/{part.name}": part for part in parts}
        return {key: file for key, file in files.items() if file and not is_name(file)}

    @property
    def is_c2f(self) -> bool:
        return str(self.architecture).startswith("c2f") and not self.function_file

    @property
    def chosen_exits(self) -> Exits:
        return "blocks" if self.is_c2f and "exits" not in self.model_fields_set else self.exits

    @property
    def chosen_heads(self) -> Heads:
        usual = "linear" if self.heads.conditional else "dense" if self.is_c2f else "conv"
        return self.heads.model_copy(update={"kind": self.heads.kind or usual})

    @property
    def chosen_joint(self) -> Joint | None:
        heads = self.chosen_heads
        return Joint(exits=self.chosen_exits, kind=heads.kind, hidden=heads.hidden) if self.joint else None

    @property
    def chosen_scouts(self) -> Scouts:
        static = self.exits == "none" and "scouts" not in self.model_fields_set
        return NO_SCOUTS if static else self.scouts

    @property
    def has_optional_exits(self) -> bool:
        """Whether fine-tuned scouts take the place of its exits where there are few photos."""
        asked_for = self.chosen_exits != "auto" or self.joint or "heads" in self.model_fields_set
        return bool(self.chosen_scouts.fine_tuned) and not asked_for

    @property
    def has_optional_scouts(self) -> bool:
        """The same, for scouts that are trained from scratch."""
        return bool(self.chosen_scouts.fine_tuned) and "sizes" not in self.scouts.model_fields_set
