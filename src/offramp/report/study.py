"""A study: all that was measured for one data set on one device."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import Outcome, route
from offramp.cascade.scores import Scores
from offramp.cascade.tables import Pair
from offramp.config.search import Objective
from offramp.data.prepared import Prepared
from offramp.devices.figures import Figures
from offramp.proof.intervals import loss_interval, top1_interval
from offramp.proof.to_label import ToLabel
from offramp.report.cells import Estimate
from offramp.report.records import Deployment, History, Measured, Profile, Record, Search, Searched


class Metric(NamedTuple):
    """What the share of right answers is called: in general, in a heading, and in the summary."""

    noun: str
    top1: str
    top5: str
    top1_column: str
    top5_column: str


ACCURACY = Metric("accuracy", "top-1", "top-5", "top1", "top5")
AGREEMENT = Metric("agreement", "agreement", "agreement in 5", "agreement", "agreement5")


class Origin(NamedTuple):
    """Where a row comes from: a model alone, or the search at `lam` over a model's or a data set's levels."""

    name: str
    lam: float | None = None
    across_models: bool = False

    def __str__(self) -> str:
        name = "all models" if self.across_models else self.name
        return name if self.lam is None else f"{name} λ={self.lam:g}"


@dataclass(frozen=True)
class Labelling:
    """Where a data set's images are listed, if their labels would help on any device."""

    listing: Path
    page: Path
    link: str
    """The page's address, relative to the report's."""


@dataclass(frozen=True)
class Row:
    """A static model or a plan, as it was measured."""

    model: str
    choice: Choice
    lam: float | None
    top1: float
    top5: float
    changed: float
    """The share of test images that it and the reference answer differently."""
    figures: Measured
    bundle: Path | None
    """The target that builds its bundle. A row that only serves a comparison has none."""
    recommended: bool = False

    @property
    def kind(self) -> str:
        return "cascade" if len(self.choice.plan.steps) > 1 else "static"

    @property
    def pair(self) -> str:
        return f"{self.choice.runtime} {self.choice.precision}"

    @property
    def label(self) -> str:
        what = self.choice.plan.levels[0] if self.kind == "static" else self.model
        how = "" if self.kind == "static" else " cascade" if self.lam is None else f" λ={self.lam:g}"
        return f"{'★ ' * self.recommended}{what}{how}, {self.pair}"

    def gain_over(self, other: Row) -> float:
        return other.figures["latency_s"] / self.figures["latency_s"]

    def average_w(self, frame_rate: float) -> float:
        """A plan that cannot keep up is never idle."""
        busy = min(frame_rate * self.figures["latency_s"], 1)
        return busy * self.figures["power_w"] + (1 - busy) * self.figures["idle_w"]

    def cost(self, objective: Objective) -> float:
        figure = cast(Record, self.figures)[objective.figure]
        return self.figures["idle_w"] + objective.frame_rate * figure if objective.frame_rate else figure


def _first_of_each(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[Row]:
    first: dict[Hashable, Row] = {}
    for row in rows:
        first.setdefault(key(row), row)
    return list(first.values())


@dataclass(eq=False)
class Study:
    dataset: str
    device: str
    folder: Path
    """The recommended bundle."""
    data: Prepared
    recommendation: Deployment
    profiles: list[Profile]
    searches: Mapping[Origin, Search]
    histories: list[History]
    pairs: Mapping[tuple[str, str], Pair]
    float_scores: Scores
    """The host's FP32 scores of the test images."""
    warnings: list[str]
    bundle_of: Callable[[Origin, Choice], Path]
    """Gives the target that builds a bundle on request."""
    labelling: Labelling | None = None
    """None if the data set has no unlabelled images."""

    def __post_init__(self) -> None:
        record = self.recommendation
        reference = Choice.from_record(record["reference"])
        self._reference_answers = route(reference.plan, self.float_scores).answers
        self.test_labels = self.float_scores.or_answers_of(reference.plan.levels[0]).labels
        """With no labels, these are the reference's FP32 answers, and every share is an agreement."""
        self._test = {
            key: replace(pair.scores("test"), labels=self.test_labels) for key, pair in self.pairs.items()
        }
        self.timed = {Choice.from_record(entry["choice"]): entry["figures"] for entry in record["timed"]}
        """What was timed in turns with the recommendation. Only these may be compared with it."""
        self._figures = dict(self.timed)

        unproven = Choice.from_record(record["unproven"]["choice"]) if record["unproven"] else None
        chosen = Choice.from_record(record["chosen"]["choice"])
        roles = {reference: "reference"} | ({unproven: "unproven"} if unproven else {}) | {chosen: "chosen"}
        self._own_answers = {choice: record["test"][role] for choice, role in roles.items()}
        self.chosen = replace(self.timed_row(chosen), bundle=self.folder / "cascade.onnx", recommended=True)
        self.reference = self.timed_row(reference)
        self.unproven = self.timed_row(unproven) if unproven else None

        self.statics = [self.chosen if row.choice == chosen else row for row in self._statics()]
        self.searched = list(self._searched())
        self.plans = _first_of_each((row for *_, row in self.searched), lambda row: (row.choice, row.lam))
        self.rows = [*self.statics, *self.plans, *([] if self.chosen in self.statics else [self.chosen])]

    @property
    def has_labels(self) -> bool:
        return self.data.has_labels

    @property
    def metric(self) -> Metric:
        return ACCURACY if self.has_labels else AGREEMENT

    @property
    def power_source(self) -> str:
        return self.recommendation["about"]["power_source"]

    @property
    def measured_power(self) -> bool:
        return self.power_source == "measured"

    @property
    def emulator(self) -> str:
        """Empty on a real device."""
        return self.recommendation["about"].get("emulator", "")

    @property
    def cost_source(self) -> str:
        """How a figure of power or energy came about, in a word or two."""
        return f"{self.power_source}, emulated" if self.emulator else self.power_source

    @property
    def to_label(self) -> ToLabel | None:
        """What labels may buy on this device. None if no label would help."""
        record = self.recommendation["to_label"]
        return ToLabel(**record) if record and record["rows"] else None

    @property
    def ships_the_reference(self) -> bool:
        return (
            self.chosen.choice.precision == "fp32" and self.chosen.choice.plan == self.reference.choice.plan
        )

    @property
    def distinct_rows(self) -> list[Row]:
        """Several λ often share a plan. It is listed once, and the recommendation first."""
        return _first_of_each([self.chosen, *self.rows], lambda row: row.choice)

    @cached_property
    def independent_share(self) -> float:
        """Frames of one video count as one image. Test images are taken to be grouped as validation's are."""
        if (groups := self.data.val_groups) is None:
            return 1
        return len(groups) / float(np.square(np.unique(groups, return_counts=True)[1]).sum())

    def share(self, fraction: float, images: int | None = None) -> Estimate:
        """Return a share of `images` test images, by default all, with its interval."""
        return Estimate(fraction, *top1_interval(fraction, self._independent(images or len(self.data.test))))

    @cached_property
    def class_losses(self) -> dict[str, Estimate]:
        """What the recommendation loses against the reference, for each class that has test images."""
        ours, theirs = (self.outcome(row.choice).wrong for row in (self.chosen, self.reference))
        images = pd.DataFrame({"lost": ours & ~theirs, "gained": theirs & ~ours}).groupby(self.test_labels)
        return {
            self.data.classes[label]: Estimate(
                lost - gained, *loss_interval(lost, gained, self._independent(count))
            )
            for label, lost, gained, count in images.mean().assign(count=images.size()).itertuples()
        }

    def _independent(self, images: int) -> float:
        return max(images * self.independent_share, 1)

    def pair(self, choice: Choice) -> Pair:
        return self.pairs[choice.runtime, choice.precision]

    def outcome(self, choice: Choice) -> Outcome:
        return route(choice.plan, self._test[choice.runtime, choice.precision])

    def operations(self, choice: Choice) -> NDArray[np.float64]:
        """Return the multiply-accumulates that each test image takes."""
        return self.pair(choice).table.operations(choice.plan.levels)[self.outcome(choice).exits]

    def row(self, choice: Choice, figures: Measured, origin: Origin | None = None) -> Row:
        levels = self.pair(choice).table.levels
        model = "+".join(dict.fromkeys(levels[name].model for name in choice.plan.levels))
        if own := self._own_answers.get(choice):
            shares = own["top1"], own["top5"], own["changed"] / len(self.test_labels)
        else:
            outcome = self.outcome(choice)
            shares = outcome.top1, outcome.top5, float(np.mean(outcome.answers != self._reference_answers))
        lam, bundle = (origin.lam, self.bundle_of(origin, choice)) if origin else (None, None)
        return Row(model, choice, lam, *shares, self.figures(choice, figures), bundle)

    def timed_row(self, choice: Choice) -> Row:
        return self.row(choice, self.timed[choice])

    def figures(self, choice: Choice, measured: Measured) -> Measured:
        """Return a plan's one set of figures, though several jobs may have timed it.

        The deploy job's come first. Another job's are scaled, by the anchor, to match them.
        """
        if choice not in self._figures:
            theirs, ours = measured.get("anchor_s"), self.chosen.figures.get("anchor_s")
            stored: Record = {field.name: measured.get(field.name) for field in fields(Figures)}
            scaled = Figures(**stored).scaled(ours / theirs if ours and theirs else 1)
            self._figures[choice] = cast(Measured, {**measured, **asdict(scaled)})
        return self._figures[choice]

    def _statics(self) -> Iterator[Row]:
        for profile in self.profiles:
            if figures := profile["figures"].get(model := profile["model"]):
                choice = Choice(profile["runtime"], profile["precision"], Plan.alone(model))
                yield self.row(choice, figures, Origin(model))

    def _searched(self) -> Iterator[tuple[Origin, Searched, Row]]:
        for origin, search in self.searches.items():
            for entry in search["plans"]:
                if "skipped" not in (figures := entry["figures"]):
                    yield origin, entry, self.row(Choice.from_record(dict(entry)), figures, origin)
