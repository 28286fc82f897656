"""Measure every level of one model on one device, runtime and precision."""

import logging
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from offramp.bundle.stages import Library
from offramp.bundle.write import write_bundle
from offramp.cascade.costs import LevelCost
from offramp.cascade.levels import FLOAT_TWIN
from offramp.cascade.plan import NEVER, Plan, Step
from offramp.cascade.scores import HELD_OUT, Scores, read_scores, write_scores
from offramp.config.device import Device, runtime_file, runtime_name
from offramp.data.prepared import Prepared, open_prepared
from offramp.devices import images
from offramp.devices.agreement import disagreement
from offramp.devices.bench import Bench, Subject, Trial, open_bench
from offramp.devices.figures import Figures
from offramp.devices.int8_form import measured_form
from offramp.errors import Unsupported
from offramp.runtimes.table import runtime_of
from offramp.stored import write_json

SAME_PROBABILITY = 2e-3
GATED, PAST = "/gated", "/past/"
log = logging.getLogger(__name__)


class _Bundles:
    """The bundles that a cost table needs, as far as the runtime can run them."""

    def __init__(
        self, bench: Bench, scratch: Path, data: Prepared, scores: Path, library: Library, runtime: str
    ) -> None:
        self._bench, self._scratch, self._library, self._runtime = bench, scratch, library, runtime
        self._target = bench.target(runtime)
        rows = images.drawn(data.design, images.CHECKED_IMAGES)
        host = read_scores([scores], "val").take(rows)
        self.expected = {name: softmax(logits, axis=1) for name, logits in host.logits.items()}
        self._checked = images.saved(scratch / "checked.npy", data.design, rows)
        self._opening = images.saved(scratch / "opening.npy", data.design, rows[:3])
        self._pool = images.saved(
            scratch / "pool.npy", data.design, images.drawn(data.design, images.POOL_IMAGES)
        )
        self.subjects: dict[str, Subject] = {}
        self.trials: dict[str, Trial] = {}
        self.skipped: dict[str, str] = {}
        self.baselines: dict[str, str] = {}
        """For each bundle with a gate, the level alone that it is compared with."""

    def choose_form(self, model: str, main: str) -> dict[str, Any]:
        """Give all later bundles the form of INT8 that is best for the main level."""
        given = self._scratch, self._library, self._target, main, self._checked
        form, seconds = measured_form(self._bench, *given)
        self._target = replace(self._target, forms={model: form})
        return {"int8_form": form, "int8_forms_s": seconds}

    def build(self, main: str) -> list[str]:
        """Return the levels that can be used. If the main one cannot, no other is tried."""
        levels = self._library.levels
        if not self._runs(main, Plan.alone(main)):
            return []
        usable = [name for name in levels if name == main or self._runs(name, Plan.alone(name))]
        for name, deeper in pairwise(name for name in usable if levels[name].trunk == main):
            # The head is evaluated and never fires, which is what it costs the images that go on.
            if self._runs(PAST + name, Plan((Step(name, NEVER), Step(deeper, carry=0.5)))):
                self.baselines[PAST + name] = deeper
        cheapest = min(usable, key=lambda name: levels[name].macs)
        if cheapest != main and self._runs(GATED, Plan((Step(cheapest, 0, 0.9), Step(main, carry=0.5)))):
            self.baselines[GATED] = cheapest
        return [name for name in usable if name not in self.skipped]

    def _runs(self, name: str, plan: Plan) -> bool:
        bundle, library = self._scratch / f"bundle{len(self.subjects) + len(self.skipped)}", self._library
        try:
            write_bundle(bundle, plan, library, self._target)
            self.trials[name] = trial = self._bench.trial(bundle, self._checked)
            # INT8 rightly differs between runtimes and CPUs, and is then judged by its scores on the device.
            must_agree = library.precision == "fp32" and name in self.expected
            if must_agree and (fault := disagreement(trial.probabilities, self.expected[name])):
                raise Unsupported(fault)
        except Unsupported as reason:
            self.skipped[plan.levels[0]] = str(reason)
            where = f"in {library.precision} on {self._bench.board.name}"
            # The verdict lists what we refused ourselves, which is no fault of the runtime.
            if library.levels[plan.levels[0]].trunk not in library.refused:
                log.warning("%s cannot run %s %s: %s", runtime_name(self._runtime), name, where, reason)
            return False
        shares = [0, 1] if NEVER in plan.thresholds else [1]
        self.subjects[name] = Subject(name, bundle, self._opening, self._pool, shares)
        return True


def profile(
    out: Path,
    scratch: Path,
    data: Path,
    levels: Path,
    scores: Path,
    model: str,
    device_name: str,
    device: Device,
    runtime: str,
    precision: str,
) -> None:
    prepared, library = open_prepared(data), Library([levels], precision, runtime, data)
    record: dict[str, Any] = {
        "model": model,
        "device": device_name,
        "runtime": runtime_name(runtime),
        "own_runtime": runtime if runtime_file(runtime) else None,
        "precision": precision,
    }
    with open_bench(device_name, device, scratch, out) as bench:
        record["runtime_version"] = bench.board.runtime_version(runtime)
        bundles = _Bundles(bench, scratch, prepared, scores, library, runtime)
        main = _main_level(library, model)
        if precision == "int8" and main not in library.refused:
            record |= bundles.choose_form(model, main)
        usable, trials = bundles.build(main), bundles.trials
        alone, title = (
            [bundles.subjects[name] for name in usable],
            f"Timing {model} on {device_name}, {runtime_name(runtime)} {precision}",
        )
        timed = bench.measure(list(bundles.subjects.values()), title, time_only=True)
        metered = bench.measure(alone, title) if device.meter and usable else timed

        gaps = {name: np.abs(trials[name].probabilities - bundles.expected[name]).max() for name in usable}
        record["largest_gap_to_host"] = float(max(gaps.values(), default=0))
        # The host has no scores for INT8 that a runtime makes by itself.
        is_new = runtime_of(runtime).graph_precision(precision) != precision
        differing = [subject for subject in alone if is_new or gaps[subject.name] > SAME_PROBABILITY]
        record["scored_on_device"] = bool(differing)
        if differing:
            _score_on_device(out, scratch, bench, prepared, scores, differing)
        if model in usable and runtime == "onnxruntime":
            record["layers"] = _apportioned(bench.layer_times(bundles.subjects[model]), metered[model])
            warn_of_other_providers(record, device.provider)
        record |= {"about": bench.about, "idle_w": bench.idle_w, "traces": bench.traces}

    extra_s = {
        key: max(timed[key].latency_s - timed[base].latency_s, 0) for key, base in bundles.baselines.items()
    }
    costs = {
        name: LevelCost(
            timed[name].latency_s,
            extra_s.get(PAST + name, 0),
            metered[name].power_w,
            trials[name].peak_mb - trials[name].base_mb,
        )
        for name in usable
    }
    record |= {
        "levels": [asdict(library.levels[name]) for name in usable],
        "costs": {name: asdict(cost) for name, cost in costs.items()},
        "figures": {name: asdict(metered[name]) | {"memory_mb": trials[name].peak_mb} for name in usable},
        "base_memory_mb": max((trial.base_mb for trial in trials.values()), default=0),
        "anchor_s": timed[main].anchor_s if usable else None,
        "gates_s": [extra_s[GATED]] if GATED in extra_s else [],
        "skipped": bundles.skipped,
    }
    write_json(out / "costs.json", record)


def _main_level(library: Library, model: str) -> str:
    """Return the whole model. If INT8 spoils it, return its largest scout that INT8 does not."""
    if model not in library.refused:
        return model
    scouts = [
        name
        for name, level in library.levels.items()
        if level.trunk not in library.refused and not name.endswith(FLOAT_TWIN)
    ]
    return max(scouts, key=lambda name: library.levels[name].macs, default=model)


def _score_on_device(
    out: Path, scratch: Path, bench: Bench, data: Prepared, scores: Path, subjects: list[Subject]
) -> None:
    for name in HELD_OUT:
        split, host = getattr(data, name), read_scores([scores], name)
        files = images.all_saved(scratch, name, split)
        logits = dict(host.logits)
        for subject in subjects:
            probabilities = bench.trial(subject.bundle, *files, all_cores=True).probabilities
            # Log probabilities lack a constant, which only independent class scores need. The host's serves.
            constant = logsumexp(host.logits[subject.name], axis=1, keepdims=True)
            logits[subject.name] = np.log(np.maximum(probabilities, 1e-37)) + constant
        write_scores(out, name, Scores(split.labels, logits))


def warn_of_other_providers(record: dict[str, Any], provider: str) -> None:
    """ONNX Runtime silently passes on the nodes that a provider rejects."""
    layers = record["layers"]
    for other in sorted({layer["provider"] for layer in layers} - {provider}):
        seconds = [layer["seconds"] for layer in layers if layer["provider"] == other]
        share = sum(seconds) / (sum(layer["seconds"] for layer in layers) or 1)
        log.warning(
            "On %s, %d nodes of %s in %s ran on %s and not on %s. They took %.0f%% of its time.",
            *(record["device"], len(seconds), record["model"], record["precision"].upper()),
            *(other, provider, 100 * share),
        )


def _apportioned(layers: list[dict[str, Any]], whole: Figures) -> list[dict[str, Any]]:
    """Share out the whole model's energy by each operator's time."""
    total_s = sum(layer["seconds"] for layer in layers) or 1
    return [layer | {"energy_j": whole.energy_j * layer["seconds"] / total_s} for layer in layers]
