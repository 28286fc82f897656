"""Scores: every level's logits for the images of one split."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from offramp.stored import read_json, write_json

HELD_OUT = ("val", "test")
UNLABELLED = -1
ENOUGH_LABELS = 100


@dataclass(frozen=True)
class Scores:
    labels: NDArray[np.int64]
    logits: dict[str, NDArray[np.float32]]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: NDArray[np.intp] | slice) -> Scores:
        return Scores(self.labels[indices], {name: z[indices] for name, z in self.logits.items()})

    @property
    def labelled(self) -> Scores:
        known = self.labels != UNLABELLED
        return self if known.all() else self.take(np.flatnonzero(known))

    def or_answers_of(self, level: str) -> Scores:
        """Let a level's answers stand in for the labels that are missing."""
        answers = self.logits[level].argmax(axis=1)
        return Scores(np.where(self.labels == UNLABELLED, answers, self.labels), self.logits)

    @property
    def has_enough_labels(self) -> bool:
        """Whether the labelled images can judge levels without help from the others."""
        return (self.labels != UNLABELLED).sum() >= min(ENOUGH_LABELS, len(self))

    def wrong(self, level: str) -> NDArray[np.bool_]:
        return self.logits[level].argmax(axis=1) != self.labels


def write_scores(folder: Path, split: str, scores: Scores) -> None:
    np.save(folder / f"{split}.labels.npy", scores.labels)
    for index, logits in enumerate(scores.logits.values()):
        np.save(folder / f"{split}.logits{index}.npy", logits)
    write_json(folder / "scores.json", {"levels": list(scores.logits)})


def read_scores(folders: Iterable[Path], split: str) -> Scores:
    """Join the scores of several models. Of two folders with the same level, the later one counts."""
    logits = {}
    for folder in folders:
        labels = np.load(folder / f"{split}.labels.npy")
        for index, name in enumerate(read_json(folder / "scores.json")["levels"]):
            logits[name] = np.asarray(np.load(folder / f"{split}.logits{index}.npy", mmap_mode="r"))
    return Scores(labels, logits)
