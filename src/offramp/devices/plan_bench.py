"""Run plans as bundles on a device."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from offramp.bundle.stages import Library
from offramp.bundle.write import write_bundle
from offramp.cascade.plan import Choice
from offramp.cascade.routing import Outcome, route
from offramp.cascade.tables import Pair
from offramp.data.prepared import open_prepared
from offramp.devices import images
from offramp.devices.bench import Bench, Subject
from offramp.errors import Unsupported, about

MIN_AGREEMENT = 0.9


class PlanBench:
    """Builds, checks and measures bundles, over the images of one split."""

    def __init__(
        self,
        bench: Bench,
        scratch: Path,
        data: Path,
        levels: list[Path],
        pairs: Mapping[tuple[str, str], Pair],
        split: str = "test",
    ) -> None:
        self._bench, self._scratch, self._pairs, self._split = bench, scratch, pairs, split
        self._data = open_prepared(data)
        self._images = getattr(self._data, split)
        self._library = cache(lambda precision, runtime: Library(levels, precision, runtime, data))
        self._files = cache(lambda name: images.all_saved(scratch, name, getattr(self._data, name)))
        self._prepared = cache(self._prepare)
        self._rows = images.drawn(self._images, images.POOL_IMAGES)
        self._pool = images.saved(scratch / "pool.npy", self._images, self._rows)
        self._checked = images.saved(
            scratch / "checked.npy", self._images, self._rows[: images.CHECKED_IMAGES]
        )
        self._count = 0

    def subject(self, choice: Choice) -> Subject:
        """Return a plan's bundle, which is written only once."""
        with about(f"{choice} cannot run"):
            return self._prepared(choice)[0]

    def run(self, choice: Choice, split: str) -> Outcome:
        """Return what a plan's bundle answers on the device, for every image of a split."""
        trial = self._bench.trial(self.subject(choice).bundle, *self._files(split))
        return Outcome(trial.levels, trial.probabilities, getattr(self._data, split).labels)

    def measure(
        self, choices: Iterable[Choice], title: str, paired: bool = False
    ) -> dict[Choice, dict[str, Any]]:
        """Time the distinct choices in turns. One that cannot run gets `skipped`, with the reason."""
        subjects, results = {}, {}
        for choice in dict.fromkeys(choices):
            try:
                subjects[choice], results[choice] = self._prepared(choice)
            except Unsupported as reason:
                results[choice] = {"skipped": str(reason)}
        figures = self._bench.measure(list(subjects.values()), title, paired=paired)
        return results | {choice: results[choice] | asdict(figures[s.name]) for choice, s in subjects.items()}

    def _prepare(self, choice: Choice) -> tuple[Subject, dict[str, Any]]:
        self._count += 1
        plan, bundle = choice.plan, self._scratch / f"bundle{self._count}"
        pair = self._pairs[choice.runtime, choice.precision]
        target = replace(self._bench.target(pair.own_runtime or pair.runtime), forms=pair.forms)
        write_bundle(bundle, plan, self._library(choice.precision, target.runtime), target)
        outcome = route(plan, pair.scores(self._split))
        _, first = np.unique(outcome.exits, return_index=True)
        opening = images.saved(self._scratch / f"opening{self._count}.npy", self._images, first)
        trial = self._bench.trial(bundle, opening, self._checked)
        rows = np.concatenate([first, self._rows[: images.CHECKED_IMAGES]])
        same_class = trial.probabilities.argmax(axis=1) == outcome.probabilities[rows].argmax(axis=1)
        if same_class.mean() < MIN_AGREEMENT:
            raise Unsupported(f"its stages agree with the scores on only {same_class.mean():.0%} of images")
        shares = np.bincount(outcome.exits, minlength=len(plan.steps)) / len(outcome.exits)
        steps = ", ".join(f"{step.level} {step.threshold or ''}".strip() for step in plan.steps)
        subject = Subject(
            f"{steps} on {choice.runtime} {choice.precision}", bundle, opening, self._pool, shares.tolist()
        )
        return subject, {
            "memory_mb": trial.peak_mb,
            "agreement": float((same_class & (trial.levels == outcome.exits[rows])).mean()),
            "predicted_latency_s": float(shares @ pair.table.along(plan.levels).latency_s),
        }
