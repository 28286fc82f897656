"""Gather what the jobs stored into one study for each data set and device."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offramp.cascade.plan import Choice, Plan
from offramp.cascade.routing import Outcome, route
from offramp.cascade.tables import Pair, open_pairs
from offramp.config.search import Objective
from offramp.data.prepared import Prepared, open_prepared
from offramp.devices.figures import Figures
from offramp.stored import read_json
from offramp.workflow.job_warnings import warnings_behind

Record = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """A static model or a plan, as it was measured."""

    model: str
    choice: Choice
    lam: float | None
    top1: float
    top5: float
    figures: Record
    bundle: str
    recommended: bool = False
    search: Record | None = None

    @property
    def kind(self) -> str:
        return "cascade" if len(self.choice.plan.steps) > 1 else "static"

    @property
    def label(self) -> str:
        what = self.choice.plan.levels[0] if self.kind == "static" else self.model
        how = "" if self.kind == "static" else " cascade" if self.lam is None else f" λ={self.lam:g}"
        return f"{'★ ' * self.recommended}{what}{how}, {self.choice.runtime} {self.choice.precision}"

    def gain_over(self, other: "Row") -> float:
        return other.figures["latency_s"] / self.figures["latency_s"]

    def average_w(self, frame_rate: float) -> float:
        """A plan that cannot keep up is never idle."""
        busy = min(frame_rate * self.figures["latency_s"], 1)
        return busy * self.figures["power_w"] + (1 - busy) * self.figures["idle_w"]

    def cost(self, objective: Objective) -> float:
        figure = self.figures[objective.figure]
        return self.figures["idle_w"] + objective.frame_rate * figure if objective.frame_rate else figure


def _first_of_each(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[Row]:
    first: dict[Hashable, Row] = {}
    for row in rows:
        first.setdefault(key(row), row)
    return list(first.values())


class Study:
    def __init__(
        self, deployed: Path, data: Path, costs: list[Path], scores: list[Path], measured: list[Path]
    ) -> None:
        self.folder, self.dataset, self.device = deployed, deployed.parent.name, deployed.name
        self.data: Prepared = open_prepared(data)
        self.recommendation = read_json(deployed / "measurement.json")
        self.profiles = [read_json(folder / "costs.json") for folder in costs]
        self.searches = {folder: read_json(folder / "plans.json") for folder in measured}
        self.pairs = open_pairs(costs, scores)
        self._test = {key: pair.scores("test") for key, pair in self.pairs.items()}
        self.warnings = warnings_behind(scores)
        self.timed: dict[Choice, Record] = {
            Choice.from_record(entry["choice"]): entry["figures"] for entry in self.recommendation["timed"]
        }
        """What was timed in turns with the recommendation. Only these may be compared with it."""
        self._figures = dict(self.timed)
        self._own: dict[Choice, Record] = {}
        self.chosen = replace(self._delivered("chosen", deployed), recommended=True)
        self.reference = self._delivered("reference", deployed)
        self.unproven = (
            self._delivered("unproven", deployed / "unproven") if self.recommendation["unproven"] else None
        )
        self.statics = [self.chosen if row.choice == self.chosen.choice else row for row in self._statics()]
        self.plans = _first_of_each(self._plans(), lambda row: (row.choice, row.lam))
        self.rows = [*self.statics, *self.plans, *([] if self.chosen in self.statics else [self.chosen])]

    @property
    def measured_power(self) -> bool:
        return self.recommendation["about"]["power_source"] == "measured"

    @property
    def ships_the_reference(self) -> bool:
        return (
            self.chosen.choice.precision == "fp32" and self.chosen.choice.plan == self.reference.choice.plan
        )

    @property
    def distinct_rows(self) -> list[Row]:
        """Several λ often share a plan. It is listed once, and the recommendation first."""
        return _first_of_each([self.chosen, *self.rows], lambda row: row.choice)

    def pair(self, choice: Choice) -> Pair:
        return self.pairs[choice.runtime, choice.precision]

    def outcome(self, choice: Choice) -> Outcome:
        return route(choice.plan, self._test[choice.runtime, choice.precision])

    def operations(self, choice: Choice) -> NDArray[np.float64]:
        """Return the multiply-accumulates that each test image takes."""
        return self.pair(choice).table.operations(choice.plan.levels)[self.outcome(choice).exits]

    def row(self, choice: Choice, figures: Record, bundle: Path, lam: float | None = None) -> Row:
        outcome, levels = self.outcome(choice), self.pair(choice).table.levels
        model = "+".join(dict.fromkeys(levels[name].model for name in choice.plan.levels))
        own = self._own.get(choice, {"top1": outcome.top1, "top5": outcome.top5})
        figures = self.figures(choice, figures)
        return Row(model, choice, lam, own["top1"], own["top5"], figures, str(bundle / "cascade.onnx"))

    def figures(self, choice: Choice, measured: Record) -> Record:
        """Return a plan's one set of figures, though several jobs may have timed it.

        The deploy job's come first. Another job's are scaled, by the anchor, to match them.
        """
        if choice not in self._figures:
            # Costs that an earlier version measured lack these two.
            measured = {"anchor_s": None, "worst_s": None} | measured
            theirs, ours = measured["anchor_s"], self.chosen.figures["anchor_s"]
            figures = Figures(**{field.name: measured[field.name] for field in fields(Figures)})
            self._figures[choice] = measured | asdict(figures.scaled(ours / theirs if theirs else 1))
        return self._figures[choice]

    def timed_row(self, choice: Choice) -> Row:
        return self.row(choice, self.timed[choice], self.folder)

    def _delivered(self, role: str, bundle: Path) -> Row:
        entry = self.recommendation[role]
        choice = Choice.from_record(entry.get("choice", entry))
        self._own.setdefault(choice, self.recommendation["test"][role])
        return self.row(choice, self.timed[choice], bundle)

    def _bundle(self, scope: str, name: str, choice: Choice, which: str) -> Path:
        return self.folder.parents[2].joinpath(
            "bundles", scope, name, self.device, choice.runtime, choice.precision, which
        )

    def _statics(self) -> Iterator[Row]:
        for profile in self.profiles:
            model = profile["model"]
            if model in profile["figures"]:
                choice = Choice(profile["runtime"], profile["precision"], Plan.alone(model))
                yield self.row(
                    choice, profile["figures"][model], self._bundle("models", model, choice, "static")
                )

    def _plans(self) -> Iterator[Row]:
        for folder, search in self.searches.items():
            for entry in (entry for entry in search["plans"] if "skipped" not in entry["figures"]):
                choice, scope = Choice.from_record(entry), folder.parents[3].name
                bundle = self._bundle(scope, search["name"], choice, folder.name)
                searched = entry | {"scope": search["name"] if scope == "models" else "all models"}
                yield replace(self.row(choice, entry["figures"], bundle, search["lambda"]), search=searched)


def open_studies(
    deployed: list[Path],
    data: list[Path],
    costs: list[Path],
    scores: list[Path],
    measured: list[Path],
    dataset_of: dict[str, str],
) -> list[Study]:
    """Sort the input folders by their paths. `dataset_of` names each model's data set."""
    studies = []
    for folder in deployed:
        dataset, device = folder.parent.name, folder.name
        scopes = {("datasets", dataset), *(("models", m) for m, own in dataset_of.items() if own == dataset)}
        studies.append(
            Study(
                folder,
                next(path for path in data if path.parent.name == dataset),
                [path for path in costs if path.parts[-6:-4] in scopes and path.parts[-3] == device],
                [path for path in scores if path.parts[-4:-2] in scopes],
                [path for path in measured if path.parts[-5:-3] in scopes and path.parts[-2] == device],
            )
        )
    return studies
