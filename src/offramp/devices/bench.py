"""The measuring protocol: idle baseline, then windows of a steady loop, taken in turns."""

import base64
import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from offramp.agent.timing import WARM_UP_SHARE
from offramp.bundle.write import Target
from offramp.config.device import Device
from offramp.devices.board import Board, named_faults
from offramp.devices.figures import QUIET_SHARE, Figures, figures_of, paired_figures
from offramp.devices.link import LinkLost
from offramp.devices.locks import meter_lock
from offramp.devices.recording import MIN_SAMPLES, Recording
from offramp.devices.steady_state import SteadyState
from offramp.errors import Unsupported
from offramp.progress import note, progress

PAIRED_ROUNDS_A_REPEAT = 5
MOST_SLOWDOWN, PATIENCE_WINDOWS, MOST_PATIENCE_S = 1.15, 400, 60


@dataclass(frozen=True)
class Subject:
    """A bundle to time. `opening` has an image for each step that answers any, and `pool` many."""

    name: str
    bundle: Path
    opening: Path
    pool: Path
    shares: Sequence[float] = (1,)


@dataclass(frozen=True)
class Trial:
    probabilities: NDArray[np.float32]
    levels: NDArray[np.intp]
    base_mb: float
    peak_mb: float


class Bench:
    def __init__(self, board: Board, journal: Path) -> None:
        """Finished windows go to `journal`, so that a job that is run again goes on from there."""
        self.board, self._timing, self._journal = board, board.device.timing, journal
        lines = journal.read_bytes().splitlines(keepends=True) if journal.exists() else []
        whole = [line for line in lines if line.endswith(b"\n")]
        journal.write_bytes(b"".join(whole))
        self._done: dict[str, dict[str, Any]] = dict(map(json.loads, whole))
        if whole:
            note("%s: resuming after %d finished windows.", board.name, len(whole))
        self.traces: list[dict[str, Any]] = []
        self._heat = SteadyState(board.name, self._timing)
        self.idle_w, self._metered_s = board.device.estimate.idle_w, 0.0
        self._patience_s, self._disturbed = min(PATIENCE_WINDOWS * self._timing.seconds, MOST_PATIENCE_S), 0

    @property
    def about(self) -> dict[str, Any]:
        recording, device = self.board.recording, self.board.device
        return self.board.about["facts"] | {
            "threads": device.threads[0],
            "affinity": device.affinity,
            "power_source": "measured" if recording else "estimated",
            "power_covers": self.board.covers,
            "disturbed_windows": self._disturbed,
            "steady_under": " and ".join(sorted(self._heat.causes)),
            "rejected_meter_lines": recording.rejected if recording else 0,
        }

    def target(self, runtime: str) -> Target:
        return Target(runtime, self.board.device.threads[0], self.board.device.provider)

    def trial(self, bundle: Path, *images: Path, all_cores: bool = False) -> Trial:
        """With `all_cores`, it ends sooner, but its memory is not that of the bundle's own threads."""
        board = self.board
        result = board.retrying(
            lambda: board.link.call(
                "trial",
                manifest=board.place_bundle(bundle),
                images=[board.place(file) for file in images],
                all_cores=all_cores,
            )
        )
        if "unsupported" in result:
            raise Unsupported(result["unsupported"])
        levels = np.array(result["levels"])
        probabilities = np.frombuffer(base64.b64decode(result["probabilities"]), "<f4").reshape(
            len(levels), -1
        )
        if not np.isfinite(probabilities).all():
            raise Unsupported("it gives probabilities that are not numbers")
        return Trial(probabilities, levels, result["base_mb"], result["peak_mb"])

    def layer_times(self, subject: Subject) -> list[dict[str, Any]]:
        board = self.board
        return board.retrying(
            lambda: board.link.call(
                "layers", manifest=board.place_bundle(subject.bundle), images=board.place(subject.pool)
            )
        )

    def measure(
        self, subjects: Sequence[Subject], title: str, time_only: bool = False, paired: bool = False
    ) -> dict[str, Figures]:
        """With `time_only`, windows are short and their power is an estimate, even where there is a meter.

        `paired` is for subjects whose ratios will be stated. It takes more rounds of short windows.
        """
        if not subjects:
            return {}
        shares = [subject.shares for subject in subjects]
        if recording := None if time_only else self.board.recording:
            if not self._metered_s:
                self._take_baseline(recording)
            windows = self._in_turns(subjects, title, self._timing.windows(metered=True), recording)
            figures = [figures_of(*own, self.idle_w, 0.5) for own in zip(windows, shares, strict=True)]
        else:
            rounds = self._timing.windows(metered=False) * (PAIRED_ROUNDS_A_REPEAT if paired else 1)
            windows, shares = self._in_turns([*subjects, None], title, rounds), [*shares, [1]]
            idle_w = self.board.device.estimate.idle_w
            # Other work can only lengthen a short window, so the quicker ones are the truer. On a board that
            # throttles, they are only the luckier.
            quiet_share, quantile = (1, 0.5) if self._heat.reached else (QUIET_SHARE, 0.25)
            *figures, anchor = (
                paired_figures(windows, shares, idle_w, quiet_share)
                if paired
                else [figures_of(*own, idle_w, quantile) for own in zip(windows, shares, strict=True)]
            )
            figures = [replace(own, anchor_s=anchor.latency_s) for own in figures]
        return {subject.name: own for subject, own in zip(subjects, figures, strict=True)}

    def _in_turns(
        self, subjects: Sequence[Subject | None], title: str, rounds: int, recording: Recording | None = None
    ) -> list[list[dict[str, Any]]]:
        """Return each subject's windows. None stands for the anchor."""
        seconds = self._metered_s if recording else self._timing.seconds
        names = [subject and subject.name for subject in subjects]
        windows: list[list[dict[str, Any]]] = [[] for _ in subjects]
        turns = [(repeat, at) for repeat in range(rounds) for at in range(len(subjects))]
        expected = tqdm.format_interval(len(turns) * seconds * (1 + WARM_UP_SHARE))
        warm, traces = self._heat.reached, []
        for repeat, at in progress(f"{title} (about {expected})", "window", turns, delay=2):
            # The anchor is timed anew for each set of subjects.
            key = json.dumps([names[at] or names, repeat, bool(recording), warm])
            if key not in self._done:
                window = self._quiet_window(subjects[at], seconds, recording)
                if self._heat.reached != warm:
                    # The earlier windows are those of a cool board, and cannot be compared with the rest.
                    return self._in_turns(subjects, title, rounds, recording)
                self._done[key] = window
                with self._journal.open("a") as journal:
                    journal.write(json.dumps([key, window]) + "\n")
            windows[at].append(self._done[key])
            if recording:
                traces.append({"subject": names[at], "repeat": repeat, **self._done[key]["trace"]})
        self.traces += traces
        return windows

    def _take_baseline(self, recording: Recording) -> None:
        """Measure idle power, and the meter's period, which modified firmware changes."""
        meter = recording.meter
        start, _ = recording.wait_for(0, meter.trim_s)
        recording.wait_for(MIN_SAMPLES + 2, 2 * meter.trim_s)
        _, stop = recording.wait_for(0, meter.trim_s)
        whole, kept = recording.window(start, stop)
        self.idle_w, period_s = fmean(watts for _, watts in kept), (stop - start) / len(whole)
        counted_s = max(1.5 * MIN_SAMPLES * period_s, 2 * meter.trim_s)
        self._metered_s = max(self._timing.seconds, meter.samples * period_s, 2 * meter.trim_s + counted_s)

    def _quiet_window(
        self, subject: Subject | None, seconds: float, recording: Recording | None
    ) -> dict[str, Any]:
        """One burst of other work can cover all of a job's short windows. A meter's long ones outlast it."""

        def take(seconds: float, recording: Recording | None = None) -> dict[str, Any]:
            return self.board.retrying(lambda: self._window(subject, seconds, recording))

        def unhindered() -> dict[str, Any]:
            return self._heat.window(lambda: take(seconds, recording), take)

        window = unhindered()
        while not (recording or self._heat.reached) and window["slowdown"] > MOST_SLOWDOWN:
            if self._patience_s <= 0:
                if not self._disturbed:
                    note("%s is slower than usual, and its figures may be too.", self.board.name)
                self._disturbed += 1
                break
            start = time.monotonic()
            window = unhindered()
            self._patience_s -= time.monotonic() - start
        return window

    def _window(self, subject: Subject | None, seconds: float, recording: Recording | None) -> dict[str, Any]:
        board = self.board
        loop = (
            {}
            if subject is None
            else {
                "manifest": board.place_bundle(subject.bundle),
                "opening": board.place(subject.opening),
                "pool": board.place(subject.pool),
            }
        )
        window = board.link.call("window", seconds=seconds, revision=board.device.revision, **loop)
        if not recording:
            stated = board.device.estimate
            # Time lost to other processes must not look like a saving.
            busy_cores = max(window["cpu_s"] / window["wall_s"], 1)
            return window | {"watts": [stated.idle_w + stated.core_w * busy_cores]}
        start, stop, trim_s = board.edges["start"], board.edges["stop"], recording.meter.trim_s
        if abs(stop - start - window["wall_s"]) > max(trim_s / 2, 0.25):
            raise LinkLost("the link stalled, so the window's edges are uncertain.")
        whole, kept = recording.window(start, stop)
        shown = [(round(arrival - start, 3), watts) for arrival, watts in whole[:: len(whole) // 200 + 1]]
        trace = {"host_start_s": start, "seconds": stop - start, "trim_s": trim_s, "samples": shown}
        return window | {"watts": [watts for _, watts in kept], "trace": trace}


@contextmanager
def open_bench(name: str, device: Device, scratch: Path, out: Path) -> Iterator[Bench]:
    """Hold a device and its meter. The meter's raw log ends up in `out`."""
    raw_log = scratch / "meter.log"
    with named_faults(name), ExitStack() as stack:
        # The meter comes first. A dropped link frees the board, and the other order could then deadlock.
        stack.enter_context(meter_lock(device.meter))
        board = stack.enter_context(
            closing(Board(name, device, stack.enter_context(raw_log.open("a", buffering=1))))
        )
        board.retrying(lambda: None)
        board.start_meter(stack)
        yield Bench(board, scratch / "windows.jsonl")
    if device.meter:
        shutil.copy(raw_log, out)
