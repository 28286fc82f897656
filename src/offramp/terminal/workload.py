"""How much work each job is, in seconds of one core of a usual machine.

The figures follow from the model's operations, the numbers of images and steps, and the model's pace on this
machine. `forecast.py` corrects them as jobs run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from offramp.config.model import Model
from offramp.config.settings import Settings
from offramp.data.photos import ENOUGH_FOR_SCRATCH, LEAST_SIDE
from offramp.data.prepared import open_prepared
from offramp.levels.budget import BATCH_SIZE, LONGER, head_steps, scout_steps, tuning_steps
from offramp.levels.records import Shortlist
from offramp.processor import clips_int8_sums
from offramp.stored import read_as, read_json

INFERENCE_S = 1e-11
"""For one unit of `work_of`."""
_SCOUT_INFERENCE_S = 1.7e-11
"""Small nets on small images use the CPU less well."""
_TRAINING_S, _TRAINING_IMAGE_S = 8.5e-11, 2.4e-3
_DECODING_S, _FRAMING_S = 1.2e-3, 1.6e-3
_PYTHON_S, _TORCH_S, _TENSORFLOW_S = 1, 3, 5
"""To start a job that loads these."""
_USUAL_RUNGS, _USUAL_PROBES = (2.5e7, 6e7, 1.5e8, 2.2e8), 1.2e9
"""The work of the scouts that are usually kept for photos, and of all the pretrained ones that are probed."""
_SHARED_PACE = 0.6
"""Other work slows with this power of a model's pace, part of which is how that one graph suits the CPU."""


class Load(NamedTuple):
    serial_s: float
    parallel_s: float = 0
    """The part that the job's threads share."""


@dataclass(frozen=True)
class Sizes:
    """What is known of a model and its data so far. The defaults stand in until then."""

    work: float = 5e8
    train: int = 3000
    held_out: int = 3000
    side: int = 224
    pace: float = 1
    """How many times longer than on the usual machine the model's inference takes here."""
    rungs: tuple[float, ...] | None = None
    """The work of each scout for photos, once they are chosen."""


class Workload:
    def __init__(self, settings: Settings, model: Model, sizes: Sizes, wildcards: dict[str, str]) -> None:
        self._effort, self._model, self._sizes, self._wildcards = settings.effort, model, sizes, wildcards
        self._evaluations = settings.search.evaluations
        self._pace, self._images = sizes.pace**_SHARED_PACE, sizes.train + sizes.held_out
        self._one_s = INFERENCE_S * sizes.work * sizes.pace / self._pace
        self._are_photos = sizes.side >= LEAST_SIDE
        self._are_few_photos = self._are_photos and sizes.train < ENOUGH_FOR_SCRATCH
        usual = _USUAL_RUNGS[: len(model.chosen_scouts.fine_tuned) * self._are_photos]
        self._rungs = usual if sizes.rungs is None else sizes.rungs
        scouts_s = _SCOUT_INFERENCE_S * sum(self._rungs)
        self._levels_s, self._int8_levels_s = self._one_s + scouts_s, 0.7 * self._one_s + scouts_s
        self._in_int8 = wildcards.get("precision") == "int8"
        self._device = settings.measured_devices.get(wildcards.get("device", ""))

    def of(self, rule: str) -> Load:
        """Each method below is named for a rule."""
        method: Callable[[], Load] = getattr(self, f"_{rule}", lambda: Load(_PYTHON_S))
        return Load(*(self._pace * seconds for seconds in method()))

    def _survey(self) -> Load:
        return Load(_PYTHON_S, _DECODING_S * self._images)

    def _prepare(self) -> Load:
        return Load(_PYTHON_S, _FRAMING_S * self._images)

    def _export_source(self) -> Load:
        return Load(2 * _TENSORFLOW_S)

    _export_keras = _export_source

    def _find_geometry(self) -> Load:
        return Load(5, 1500 * self._one_s)

    _import_model = _find_geometry

    def _train(self) -> Load:
        images = self._model.schedule["epochs"] * self._sizes.train
        return Load(_TENSORFLOW_S, images * _training_s(self._sizes.work))

    _fine_tune = _train

    def _cache_logits(self) -> Load:
        return Load(_PYTHON_S, self._sizes.train * self._one_s)

    @property
    def _has_exits(self) -> bool:
        return not (self._are_few_photos and self._model.has_optional_exits)

    @property
    def _views(self) -> int:
        return min(3 * self._sizes.train, 100_000) * min(LONGER[self._effort], 2)

    def _cache_features(self) -> Load:
        return Load(_PYTHON_S, self._has_exits * self._views * (self._one_s + 2e-4))

    def _train_heads(self) -> Load:
        steps = self._model.heads.steps or head_steps(self._views, self._effort)
        return Load(_TORCH_S + self._has_exits * 3 * (1 + 0.02 * steps))

    def _train_scout(self) -> Load:
        if self._are_few_photos and self._model.has_optional_scouts:
            return Load(_TORCH_S)
        steps = self._model.scouts.steps or scout_steps(self._sizes.train, self._effort)
        work = float(self._wildcards["size"]) * self._sizes.work
        return Load(_TORCH_S + steps * 128 * (1e-4 + _TRAINING_S / 2 * work))

    def _shortlist_scouts(self) -> Load:
        if not self._are_photos:
            return Load(_TORCH_S)
        scouts, images = (
            self._model.chosen_scouts,
            min(self._sizes.train, 1000) + min(self._sizes.held_out / 7, 600),
        )
        copies = sum(side**2 for side in scouts.resolutions) * self._sizes.work
        probes = len(scouts.resolutions) + 10 * bool(scouts.pretrained)
        work = copies + _USUAL_PROBES * bool(scouts.pretrained)
        return Load(_TORCH_S + probes, 2 * images * work * INFERENCE_S)

    def _tune_scout(self) -> Load:
        if (at := int(self._wildcards["rung"]) - 1) >= len(self._rungs):
            return Load(_TORCH_S)
        steps = self._model.scouts.steps or tuning_steps(self._rungs[at], self._sizes.train, self._effort)
        return Load(2 * _TORCH_S + steps * BATCH_SIZE * _training_s(self._rungs[at]))

    def _make_levels(self) -> Load:
        nets = 1 + len(self._rungs)
        if self._in_int8:
            return Load(_TORCH_S + 8 * nets, 1100 * self._levels_s)
        return Load(_PYTHON_S + 0.75 * nets)

    def _score(self) -> Load:
        return Load(
            _PYTHON_S, self._sizes.held_out * (self._int8_levels_s if self._in_int8 else self._levels_s)
        )

    def _profile(self) -> Load:
        """In INT8, several forms are tried first. A device that rounds unlike the host then scores again."""
        if not self._in_int8:
            return Load(_PYTHON_S + 100 * self._levels_s)
        is_host = self._device and not self._device.ssh and self._wildcards["runtime"] == "onnxruntime"
        scored = 0 if is_host and not clips_int8_sums() else self._sizes.held_out
        return Load(8 + 500 * self._levels_s, scored * self._int8_levels_s)

    def _recommend(self) -> Load:
        return Load(3)

    def _deploy(self) -> Load:
        """The chosen plan runs on the proof and test images, and a few bundles are built and checked."""
        chosen_s = _SCOUT_INFERENCE_S * median(self._rungs) if self._rungs else self._one_s / 2
        return Load(5 + 0.85 * self._sizes.held_out * chosen_s + 150 * self._levels_s)

    def _tune(self) -> Load:
        return Load(_TORCH_S + self._evaluations / 12)

    _tune_on_device = _tune

    def _measure(self) -> Load:
        return Load(2.5)

    def _report(self) -> Load:
        return Load(4.5)


def _training_s(work: float) -> float:
    return _TRAINING_IMAGE_S + _TRAINING_S * work


def _with_images(sizes: Sizes, folder: Path) -> Sizes:
    data = open_prepared(folder)
    held_out = len(data.val) + len(data.test)
    return replace(sizes, train=len(data.all_train), held_out=held_out, side=min(data.image_shape[:2]))


def _with_work(sizes: Sizes, folder: Path) -> Sizes:
    return replace(sizes, work=read_json(folder / "import.json")["work"])


def _with_rungs(sizes: Sizes, folder: Path) -> Sizes:
    rungs = read_as(Shortlist, folder / "shortlist.json").rungs
    return replace(sizes, rungs=tuple(rung.share * sizes.work for rung in rungs))


SIZING_RULES = {"prepare": _with_images, "import_model": _with_work, "shortlist_scouts": _with_rungs}
"""What each of these rules' products tells."""
