"""Find by measurement which form of an INT8 graph suits a device."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from offramp.bundle.stages import Library
from offramp.bundle.write import Target, write_bundle
from offramp.cascade.plan import Plan
from offramp.devices.bench import Bench, Subject
from offramp.errors import Unsupported
from offramp.graphs.inference import Runner
from offramp.int8.forms import NARROW, Form
from offramp.runtimes.interface import Int8Choices
from offramp.runtimes.table import runtime_of

ROUNDING_GAP = 1e-3
LEAST_GAIN = 1.02
"""What each rewrite must gain in speed, so that noise does not choose it."""


def measured_form(
    bench: Bench,
    scratch: Path,
    library: Library,
    target: Target,
    level: str,
    images: Path,
) -> tuple[Form, dict[str, float]]:
    pixels = np.load(images)
    np.save(first := scratch / "first.npy", pixels[:1])

    @cache
    def exact(is_narrow: bool) -> NDArray[np.float32]:
        """7-bit and 8-bit weights can differ by more than an overflow does, so each is its own standard."""
        run = Runner(library.trunk(level, (NARROW,) * is_narrow))
        return softmax(run(pixels)[library.levels[level].depth], axis=1)

    def tried(form: Form) -> tuple[Subject, float]:
        name = f"{level} with {', '.join(form) or 'no rewrite'}"
        bundle = scratch / f"form {' '.join(form)}".strip()
        forms = {library.levels[level].model: form}
        write_bundle(bundle, Plan.alone(level), library, replace(target, forms=forms))
        gaps = np.abs(bench.trial(bundle, images).probabilities - exact(NARROW in form))
        return Subject(name, bundle, first, images), float(gaps.sum(axis=1).mean())

    return best_form(bench, runtime_of(target.runtime).int8_choices(target.provider), tried)


def best_form(
    bench: Bench, choices: Int8Choices, tried: Callable[[Form], tuple[Subject, float]]
) -> tuple[Form, dict[str, float]]:
    """Also return the seconds of each form that was timed.

    `tried` runs a form on the device, and gives its bundle and how far its answers are from exact INT8.
    """
    tried = cache(tried)

    def gap(form: Form) -> float:
        try:
            return tried(form)[1]
        except Unsupported:
            return math.inf

    base = choices.always
    if choices.if_closer and gap(base) > ROUNDING_GAP and gap(base + choices.if_closer) < gap(base) / 2:
        base += choices.if_closer
    if not choices.if_faster or (allowed := 2 * gap(base) + ROUNDING_GAP) == math.inf:
        return base, {}
    counts = range(len(choices.if_faster) + 1)
    forms = (base + extra for count in counts for extra in combinations(choices.if_faster, count))
    subjects = {form: tried(form)[0] for form in forms if gap(form) <= allowed}
    figures = bench.measure(
        list(subjects.values()), f"Timing forms of INT8 on {bench.board.name}", time_only=True
    )
    best = min(subjects, key=lambda form: figures[subjects[form].name].latency_s * LEAST_GAIN ** len(form))
    return best, {name: figure.latency_s for name, figure in figures.items()}
