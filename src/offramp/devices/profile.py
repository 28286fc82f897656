"""Measure every level of one model on one device, runtime and precision."""

import logging
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from offramp.cascade.costs import LevelCost
from offramp.cascade.plan import NEVER, Plan, Step
from offramp.cascade.scores import HELD_OUT, Scores, read_scores, write_scores
from offramp.config.device import Device
from offramp.data.prepared import Prepared, open_prepared
from offramp.devices import images
from offramp.devices.bench import Bench, Subject, Trial, open_bench
from offramp.devices.figures import Figures
from offramp.errors import Unsupported
from offramp.graphs.bundle import Target, write_bundle
from offramp.graphs.stages import Library
from offramp.stored import write_json

SAME_PROBABILITY = 2e-3
GATED = "/gated"
log = logging.getLogger(__name__)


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
    prepared, library = open_prepared(data), Library([levels], precision)
    target, rows = (
        Target(runtime, device.threads[0], device.provider),
        images.drawn(prepared.val, images.CHECKED_IMAGES),
    )
    checked = images.saved(scratch / "checked.npy", prepared.val, rows)
    opening = images.saved(scratch / "opening.npy", prepared.val, rows[:3])
    pool = images.saved(scratch / "pool.npy", prepared.test, images.drawn(prepared.test, images.POOL_IMAGES))
    record: dict[str, Any] = {
        "model": model,
        "device": device_name,
        "runtime": runtime,
        "precision": precision,
    }
    subjects: dict[str, Subject] = {}
    trials: dict[str, Trial] = {}
    skipped: dict[str, str] = {}

    with open_bench(device_name, device, scratch, out) as bench:

        def runs(name: str, plan: Plan) -> bool:
            bundle = scratch / f"bundle{len(subjects) + len(skipped)}"
            try:
                write_bundle(bundle, plan, library, target)
                trials[name] = bench.trial(bundle, checked)
            except Unsupported as reason:
                skipped[plan.levels[0]] = str(reason)
                log.warning("%s cannot run %s in %s on %s: %s", runtime, name, precision, device_name, reason)
                return False
            subjects[name] = Subject(name, bundle, opening, pool, [0, 1] if NEVER in plan.thresholds else [1])
            return True

        record["runtime_version"] = bench.board.runtime_version(runtime)
        usable, onward = [], {}
        if runs(model, Plan.alone(model)):
            usable = [name for name in library.levels if name == model or runs(name, Plan.alone(name))]
            for name, deeper in pairwise(name for name in usable if library.levels[name].trunk == model):
                # The head is evaluated and never fires, which is what it costs the images that go on.
                if runs(f"/past/{name}", Plan((Step(name, NEVER), Step(deeper, carry=0.5)))):
                    onward[name] = deeper
            if (cheapest := min(usable, key=lambda name: library.levels[name].macs)) != model:
                runs(GATED, Plan((Step(cheapest, 0, weight=0.9), Step(model, carry=0.5))))
            usable = [name for name in usable if name not in skipped]

        title = f"Timing {model} on {device_name}, {runtime} {precision}"
        timed = bench.measure(list(subjects.values()), title, time_only=True)
        metered = (
            bench.measure([subjects[name] for name in usable], title) if device.meter and usable else timed
        )
        host = read_scores([scores], "val").take(rows)
        gaps = [
            np.abs(trials[name].probabilities - softmax(host.logits[name], axis=1)).max() for name in usable
        ]
        record["largest_gap_to_host"] = float(max(gaps, default=0))
        record["scored_on_device"] = record["largest_gap_to_host"] > SAME_PROBABILITY
        if record["scored_on_device"]:
            _score_on_device(out, scratch, bench, prepared, scores, [subjects[name] for name in usable])
        if usable and runtime == "onnxruntime":
            record["layers"] = _apportioned(bench.layer_times(subjects[model]), metered[model])
        record |= {"about": bench.about, "idle_w": bench.idle_w, "traces": bench.traces}

    costs = {}
    for name in usable:
        cost = LevelCost(
            metered[name].latency_s, 0, metered[name].power_w, trials[name].peak_mb - trials[name].base_mb
        )
        if name in onward:
            cost = replace(
                cost, detour_s=max(timed[f"/past/{name}"].latency_s - timed[onward[name]].latency_s, 0)
            )
        costs[name] = asdict(cost)
    record |= {
        "levels": [asdict(library.levels[name]) for name in usable],
        "costs": costs,
        "figures": {name: asdict(metered[name]) | {"memory_mb": trials[name].peak_mb} for name in usable},
        "base_memory_mb": max((trial.base_mb for trial in trials.values()), default=0),
        "gates_s": [max(timed[GATED].latency_s - timed[cheapest].latency_s, 0)] if GATED in timed else [],
        "skipped": skipped,
    }
    write_json(out / "costs.json", record)


def _score_on_device(
    out: Path, scratch: Path, bench: Bench, data: Prepared, scores: Path, subjects: list[Subject]
) -> None:
    for name in HELD_OUT:
        split, host = getattr(data, name), read_scores([scores], name)
        rows = np.arange(len(split))
        parts = np.split(rows, rows[:: images.images_in_a_file(split)][1:])
        files = [
            images.saved(scratch / f"{name}{index}.npy", split, part) for index, part in enumerate(parts)
        ]
        # Log probabilities lack a constant, which only independent class scores need. The host's serves.
        logits = {
            subject.name: np.log(np.maximum(bench.trial(subject.bundle, *files).probabilities, 1e-37))
            + logsumexp(host.logits[subject.name], axis=1, keepdims=True)
            for subject in subjects
        }
        write_scores(out, name, Scores(split.labels, logits))


def _apportioned(layers: list[dict[str, Any]], whole: Figures) -> list[dict[str, Any]]:
    """Share out the whole model's energy by each operator's time."""
    total_s = sum(layer["seconds"] for layer in layers) or 1
    return [layer | {"energy_j": whole.energy_j * layer["seconds"] / total_s} for layer in layers]
