"""Write the labelling page: one offline file, which saves `answers.csv`."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from offramp.data.unlabelled.answers import NO_CLASS
from offramp.report.offline import data_uri, write_page
from offramp.tabular import guarded

QUESTION_SIDE, EXAMPLE_SIDE = 448, 112


@dataclass(frozen=True)
class Question:
    path: str
    """What goes in the `path` column of the answers."""
    image: NDArray[np.uint8]
    """[H, W, 1 or 3], RGB."""
    suggestions: Sequence[int]
    """Likely classes, among them the plan's and the reference's answers. Their order is not kept."""


def write_labelling_page(
    file: Path,
    dataset: str,
    classes: list[str],
    questions: Sequence[Question],
    earlier: Mapping[str, str],
    examples: Mapping[int, NDArray[np.uint8]],
    summary: str,
) -> None:
    """`questions` come most useful first. `earlier` maps paths to labels, and is saved with the new ones.

    `examples` has a picture for some classes, and `summary` says what the labels would buy.
    """
    asked = [
        {
            "path": question.path,
            "picture": data_uri(question.image, QUESTION_SIDE),
            "checksum": zlib.crc32(question.image.tobytes()),
            # By name, so that the order cannot tell which model gave which answer.
            "suggestions": sorted(
                set(map(int, question.suggestions)), key=lambda index: (classes[index].casefold(), index)
            ),
        }
        for question in questions
    ]
    texts = {*classes, *earlier, *earlier.values(), *(question.path for question in questions)}
    # Mappings go as pairs: a JavaScript object reorders keys such as "10", and has some of its own.
    content = {
        "dataset": dataset,
        "classes": classes,
        "noClass": NO_CLASS,
        "questions": asked,
        "earlier": list(earlier.items()),
        "examples": [(int(index), data_uri(image, EXAMPLE_SIDE)) for index, image in examples.items()],
        "guarded": [(text, guarded(text)) for text in sorted(texts) if guarded(text) != text],
    }
    write_page(file, "labelling.html", dataset=dataset, summary=summary, content=content)
