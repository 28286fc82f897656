"""The recommendation in words, for the page's first screen and for the terminal."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from offramp.cascade.plan import Choice
from offramp.config.search import Objective
from offramp.report.advice import advice_on
from offramp.report.caveats import dropped_from, warnings_of
from offramp.report.cells import duration, points
from offramp.report.promise import promise_of
from offramp.report.study import Study


@dataclass(frozen=True)
class Verdict:
    title: str
    chain: str
    tiles: list[tuple[str, str]]
    """A figure, and what it is."""
    promise: str
    warnings: list[str]
    dropped: list[str]
    """What was tried and is not used, and why."""
    advice: list[str]
    details: list[str]
    commands: list[str]

    def __str__(self) -> str:
        lines = [
            self.chain,
            *(f"{figure} {meaning}" for figure, meaning in self.tiles),
            self.promise,
            *self.warnings,
            *self.dropped,
            *self.advice,
        ]
        return "\n  ".join([f"Recommended for {self.title}:", *lines, f"Try it: {self.commands[0]}"])


def verdict_of(study: Study, objective: Objective, studies: Sequence[Study] = ()) -> Verdict:
    """`studies` are all of the report's, this one too."""
    chosen, reference, about = study.chosen, study.reference, study.recommendation["about"]
    figures, source, images = chosen.figures, study.cost_source, len(study.data.test)
    top1, speed = study.share(chosen.top1), "emulated speed" if study.emulator else "speed"
    on_test = f"on {images:,} test images (95% interval: {top1.low:.1%} to {top1.high:.1%})"
    tiles = [
        (
            f"{chosen.gain_over(reference):.1f}×",
            f"the {speed} of {reference.model} in FP32: {duration(figures['latency_s'])} an image, against "
            f"{duration(reference.figures['latency_s'])}",
        ),
        (
            f"{chosen.top1:.2%}",
            f"top-1 {on_test}, against {study.share(reference.top1).in_words}"
            if study.has_labels
            else f"agreement with {reference.model} {on_test}",
        ),
        (
            f"{1e3 * figures['energy_j']:.3g} mJ",
            f"an image, {source}, against {1e3 * reference.figures['energy_j']:.3g} mJ",
        ),
    ]
    if study.has_labels and chosen.changed:
        changed = study.share(chosen.changed)
        tiles.insert(
            2,
            (
                f"{chosen.changed:.1%}",
                f"of answers change (95% interval: {changed.low:.1%} to {changed.high:.1%})",
            ),
        )
    peers = [study.timed_row(Choice.from_record(peer)) for peer in study.recommendation["peers"]]
    if peers and (peer := min(peers, key=lambda row: row.figures["latency_s"])).choice != chosen.choice:
        tiles.append(
            (
                f"{chosen.gain_over(peer):.1f}×",
                f"the {speed} of the fastest static model within the budget on test, {peer.label}: "
                f"{duration(peer.figures['latency_s'])} and {study.share(peer.top1).in_words}",
            )
        )
    if rate := objective.frame_rate:
        keeps_up = "It keeps up" if rate * figures["latency_s"] <= 1 else "It does not keep up"
        tiles.append(
            (
                f"{chosen.average_w(rate):.2f} W",
                f"on average at {rate:g} frames a second, {source}. {keeps_up}",
            )
        )

    name, loss = max(study.class_losses.items(), key=lambda entry: entry[1].value)
    worst = (
        f"{name} loses most on test: {points(loss.value)} (95% interval: {loss.interval})."
        if loss.value > 0
        else "No class loses on test."
    )
    unknown = study.recommendation["unknown"]
    details = [
        # A class that clearly loses has a warning.
        *([] if loss.low > 0 and study.has_labels else [worst]),
        f'It answers "unknown" under a confidence of {unknown["below"]:.2f}, as it did for '
        f"{unknown['share']:.1%} of the proof images.",
        f"95% of images take under {duration(figures['p95_s'])}. The slowest path takes up to "
        f"{duration(_worst_seconds(study))}. Peak memory is {figures['memory_mb']:.0f} MB.",
        f"Power is measured, and covers {about['power_covers']}."
        if study.measured_power
        else "Power is estimated from CPU time and stated watts. No meter was read.",
    ]
    folder = shlex.quote(str(study.folder))
    commands = [
        f"offramp predict {folder} photo.jpg",
        f"scp -r {folder} BOARD:bundle",
        "ssh BOARD python3 bundle/run.py photo.jpg",
    ]
    return Verdict(
        f"{study.dataset} on {study.device}" + (" (emulated)" if study.emulator else ""),
        str(chosen.choice),
        tiles,
        promise_of(study),
        warnings_of(study),
        dropped_from(study),
        advice_on(study, objective, studies),
        details,
        commands,
    )


def _worst_seconds(study: Study) -> float:
    """The cost table covers a last step that no test image reached."""
    choice, figures = study.chosen.choice, study.chosen.figures
    if figures["exit_latency_s"][-1]:
        return figures["worst_s"]
    whole_chain_s = study.pair(choice).table.along(choice.plan.levels).latency_s[-1]
    return max(figures["worst_s"], whole_chain_s * figures["latency_s"] / figures["predicted_latency_s"])
