"""The stage of a run and its time left, from each job's work and the pace of those that have run."""

import heapq
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from offramp.config.settings import Settings
from offramp.terminal.screen import Status
from offramp.terminal.workload import INFERENCE_S, SIZING_RULES, Sizes, Workload
from offramp.workflow.boards import expected_seconds

STAGES = {
    "Converting the model": ("export_source", "export_keras", "find_classes"),
    "Reading the images": ("survey", "find_geometry", "prepare"),
    "Training the model": ("train", "fine_tune"),
    "Checking the model": ("import_model",),
    "Choosing cheap levels": ("cache_logits", "cache_features", "shortlist_scouts"),
    "Training cheap levels": ("tune_scout", "train_scout", "train_heads"),
    "Quantising and scoring": ("make_levels", "score"),
    "Measuring the levels": ("profile", "gather"),
    "Proving the recommendation": ("recommend", "deploy", "to_label"),
    "Finding the other trade-offs": ("tune", "tune_on_device", "measure"),
    "Writing the results": ("report", "bundle"),
}
_STAGE_OF = {rule: stage for stage, rules in STAGES.items() for rule in rules}
_EVEN_STEPS = ("tune_scout", "train_scout", "train", "fine_tune")
"""These jobs have one bar, whose steps take equally long."""
_TRUST_S = 120, 10
"""How many seconds of evidence the machine's pace so far is worth, for all jobs and for those of one rule."""
_BEFORE_PACE = (
    "survey",
    "find_geometry",
    "prepare",
    "export_source",
    "export_keras",
    "train",
    "import_model",
)
"""Their work was unknown when they ran, or depends on how the checks go."""
_LIGHT = ("recommend", "deploy", "to_label", "tune", "measure", "report", "bundle")
"""Their time is mostly Python's or the clock's, so the pace of training and inference says little of it."""
_SESSION_S, _SAVING_S = 0.3, 3
"""To load a graph before it is run, and to save one after it is trained."""
_OVERRUN = 0.15
"""A job that is late gets this share of its time so far."""


@dataclass
class Task:
    """A job. One that is not due only says where its product is."""

    number: int
    rule: str
    wildcards: dict[str, str]
    folder: Path
    log: str
    needs: set[int] = field(default_factory=set)
    threads: int = 1
    priority: int = 0
    is_due: bool = True
    measures: bool = False
    started: float | None = None
    ended: float | None = None
    bar: list[tuple[float, float]] = field(default_factory=list)
    """The first and the latest report of its bar: the time, and the share that was done."""


class Forecast:
    def __init__(self, tasks: list[Task], settings: Settings, cores: int, now: float) -> None:
        self._settings, self._cores, self._began = settings, cores, now
        self._due = {task.number: task for task in tasks if task.is_due}
        self._by_log = {task.log: task for task in self._due.values()}
        self._sizes = dict.fromkeys(settings.models, Sizes())
        self._unknown = {task.wildcards["model"] for task in tasks if task.rule == "import_model"}
        self._stage, self._done = "Starting", 0.0
        self._usual: dict[int, float] = {}
        for task in sorted(tasks, key=lambda task: task.rule == "shortlist_scouts"):
            if not task.is_due:
                self._learn_sizes(task)

    def start(self, number: int, now: float) -> None:
        if task := self._due.get(number):
            task.started = now

    def finish(self, number: int, now: float) -> str | None:
        """Return what the user should hear of it at once."""
        if not (task := self._due.get(number)):
            return None
        task.ended = now
        self._learn_sizes(task)
        return f"The recommended bundle is ready: {task.folder}" if task.rule == "deploy" else None

    def fail(self, number: int) -> Task | None:
        """Forget the job, and those that needed it."""
        failed, gone = self._due.get(number), {number}
        while gone:
            self._due = {key: task for key, task in self._due.items() if key not in gone}
            gone = {key for key, task in self._due.items() if task.needs & gone}
        return failed

    def observe(self, event: dict[str, Any]) -> None:
        if not (task := self._by_log.get(event["job"])):
            return
        if event.get("work"):
            pace = event["seconds"] * task.threads / (event["work"] * INFERENCE_S + _SESSION_S * task.threads)
            name = task.wildcards["model"]
            self._sizes[name] = replace(self._sizes[name], pace=pace)
            self._usual.clear()
        elif event.get("total") and event["done"] and task.rule in _EVEN_STEPS:
            task.bar = [*task.bar[:1], (event["at"], event["done"] / event["total"])]

    def status(self, now: float) -> Status:
        running = [task for task in self._due.values() if task.started and not task.ended]
        stages = {_STAGE_OF.get(task.rule) for task in running}
        self._stage = next((stage for stage in STAGES if stage in stages), self._stage)
        left_s = self._left_s(now)
        self._done = max(self._done, (now - self._began) / (now - self._began + left_s + 1e-9))
        if not self._unknown:
            return Status(self._stage, self._done, left_s)
        # A model's work is known only once it is imported.
        in_training = [seconds for task in running if (seconds := _left_by_bar(task, now))]
        return Status(self._stage, self._done, max(in_training, default=None), " of that")

    def _models_of(self, task: Task) -> list[str]:
        names, settings = task.wildcards, self._settings
        if model := names.get("model") or (names.get("scope") == "models" and names["name"]):
            return [model]
        return settings.models_of(names.get("dataset") or names.get("name", "")) or list(settings.models)

    def _learn_sizes(self, task: Task) -> None:
        for name in self._models_of(task) if task.rule in SIZING_RULES else ():
            self._unknown -= {name} if task.rule == "import_model" else set()
            # Without a product, which a user may have deleted, the estimate is only rougher.
            with suppress(OSError, ValueError, KeyError):
                self._sizes[name] = SIZING_RULES[task.rule](self._sizes[name], task.folder)
            self._usual.clear()

    def _usual_s(self, task: Task) -> float:
        if task.number not in self._usual:
            settings, name = self._settings, self._models_of(task)[0]
            load = Workload(settings, settings.models[name], self._sizes[name], task.wildcards).of(task.rule)
            device = settings.measured_devices[task.wildcards["device"]] if task.measures else None
            waits_s = expected_seconds(settings, device, [task.wildcards]) if device else 0
            self._usual[task.number] = load.serial_s + load.parallel_s / task.threads + waits_s
        return self._usual[task.number]

    def _left_s(self, now: float) -> float:
        expected = {number: self._usual_s(task) for number, task in self._due.items()}
        # For each rule, the seconds that were spent, and those that were expected for as much.
        seen = defaultdict[str, np.ndarray](lambda: np.zeros(2))
        for number, task in self._due.items():
            if task.started and task.ended:
                seen[task.rule] += task.ended - task.started, expected[number]
            elif len(task.bar) == 2:
                seconds, share = np.subtract(task.bar[1], task.bar[0])
                seen[task.rule] += seconds, share * expected[number]
        spent, due = sum((seen[rule] for rule in seen if rule not in _BEFORE_PACE), np.zeros(2))
        overall = (spent + _TRUST_S[0]) / (due + _TRUST_S[0])
        left = {}
        for number, task in self._due.items():
            spent, due = seen[task.rule]
            usual = 1 if task.rule in _LIGHT else overall
            whole = expected[number] * (spent + usual * _TRUST_S[1]) / (due + _TRUST_S[1])
            if not task.started:
                left[number] = whole
            elif not task.ended:
                so_far = now - task.started
                left[number] = _left_by_bar(task, now) or max(whole - so_far, _OVERRUN * so_far)
        return scheduled_s([self._due[number] for number in left], left, self._cores)


def _left_by_bar(task: Task, now: float) -> float | None:
    if len(task.bar) < 2:
        return None
    (first_at, first), (latest_at, latest) = task.bar
    if latest_at - first_at < _TRUST_S[1] or latest <= first:
        return None
    return max((1 - latest) * (latest_at - first_at) / (latest - first) - (now - latest_at), 0) + _SAVING_S


def scheduled_s(tasks: list[Task], seconds: dict[int, float], cores: int) -> float:
    """Play the jobs through as Snakemake would: of those that are ready and fit, the first by priority."""
    waiting = {task.number: len(task.needs & seconds.keys()) for task in tasks}
    after = defaultdict[int, list[Task]](list)
    for task in tasks:
        for number in task.needs:
            after[number].append(task)
    ready, free, clock = [task for task in tasks if not waiting[task.number]], cores, 0.0
    running: list[tuple[float, int, int]] = []
    while ready or running:
        ready.sort(key=lambda task: (not task.started, -task.priority))
        for task in list(ready):
            if free <= 0:
                break
            if (threads := min(task.threads, cores)) <= free:
                ready.remove(task)
                free -= threads
                heapq.heappush(running, (clock + seconds[task.number], task.number, threads))
        clock, number, threads = heapq.heappop(running)
        free += threads
        for task in after[number]:
            waiting[task.number] -= 1
            ready += [] if waiting[task.number] else [task]
    return clock
