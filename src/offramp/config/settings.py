"""The whole config."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, model_validator

from offramp.config.coarse import Effort
from offramp.config.dataset import Dataset, PublicName
from offramp.config.device import Device, Runtimes
from offramp.config.model import Model
from offramp.config.promise import Promise
from offramp.config.report import Report
from offramp.config.search import Objective, Search
from offramp.config.section import ANY_CASE, DISTINCT, ONE_OR_MORE, Name

Precision = Literal["fp32", "int8"]
_SOME = Field(min_length=1)


class Settings(Promise, Objective):
    datasets: Annotated[dict[Name, Dataset], _SOME]
    """Data sets, by a name of your choice."""
    models: Annotated[dict[Name, Model], _SOME]
    """Models, by a name of your choice."""
    devices: Annotated[dict[Name, Device], _SOME] = Field({"local": Device()})
    """Devices, by a name of your choice. Default: this machine, named `local`."""
    runtimes: Annotated[Runtimes, _SOME] = Field(["onnxruntime"])
    """The runtimes to compare. Your own is named as `FILE.py:NAME`."""
    precisions: Annotated[list[Annotated[Precision, ANY_CASE]], ONE_OR_MORE, DISTINCT, _SOME] = Field(
        ["fp32", "int8"]
    )
    """The precisions to compare. The reference is always measured in FP32."""
    lambdas: Annotated[list[Annotated[float, Field(ge=0, le=1)]], ONE_OR_MORE, DISTINCT] = Field(
        [0.1, 0.3, 0.5, 0.7, 0.9]
    )
    """A plan for each: it minimises `λ · error + (1 - λ) · cost`, both relative to the whole model's."""
    reference: Annotated[list[Name], ONE_OR_MORE] = Field([])
    """The model that `max_accuracy_drop` is counted from; a list names one for each data set. Default: the
    one that is best on validation."""
    unknown_share: float = Field(0.02, ge=0, lt=0.5)
    """The share of images like your own that the recommended bundle calls unknown: the least sure ones."""
    effort: Effort = "quick"
    """`full` trains heads and scouts for longer."""
    search: Search = Search()
    """The threshold search."""
    report: Report = Report()
    """The report."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the splits, the training and the search."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, raw: Any) -> Any:
        """Supply the defaults that depend on other keys."""
        raw = {key: value for key, value in raw.items() if value is not None or key not in cls.model_fields}
        datasets, models = raw.get("datasets"), raw.get("models")
        if isinstance(datasets, dict):
            raw["datasets"] = {key: _dataset(str(key), entry) for key, entry in datasets.items()}
            if len(datasets) == 1 and isinstance(models, dict):
                only = {"dataset": next(iter(datasets))}
                raw["models"] = {k: only | m if isinstance(m, dict) else m for k, m in models.items()}
        return raw

    def models_of(self, dataset: str) -> list[str]:
        return sorted(name for name, model in self.models.items() if model.dataset == dataset)

    def reference_of(self, dataset: str) -> str | None:
        return next((name for name in self.reference if self.models[name].dataset == dataset), None)

    def promise_for(self, dataset: str) -> Promise:
        """With no labels, a plan is only known to lose no more answers than it changes."""
        source, stated = self.datasets[dataset], self.model_dump(include=set(Promise.model_fields))
        if not (source.holds_out_labels or source.answers or "max_accuracy_drop" in self.model_fields_set):
            stated["max_accuracy_drop"] = self.max_changed_answers or self.max_accuracy_drop
        return Promise(**stated)

    @property
    def used_datasets(self) -> list[str]:
        return sorted({model.dataset for model in self.models.values()})

    @property
    def measured_devices(self) -> dict[str, Device]:
        """The devices, each with its runtimes, and with one entry for each thread count."""
        return {
            f"{name}-{count}t" if len(device.threads) > 1 else name: device.model_copy(
                update={"threads": [count], "runtimes": sorted(device.runtimes or self.runtimes)}
            )
            for name, device in sorted(self.devices.items())
            for count in device.threads
        }


def _dataset(key: str, entry: Any) -> Any:
    public = get_args(PublicName)
    if isinstance(entry, str):
        entry = {"name" if entry.lower() in public else "path": entry}
    if not isinstance(entry := entry or {}, dict):
        return entry
    if key.lower() in public and not {"path", "held_out"} & set(entry):
        entry = {"name": key} | entry
    augment = entry.get("augment") or {}
    if str(entry.get("name", key)).lower() == "mnist" and isinstance(augment, dict):
        entry = entry | {"augment": {"flip": False} | augment}
    return entry
