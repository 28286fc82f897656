"""A short config, with comments."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

_WIDTH = 100
_WITH_LABELS = """\
# The promise to prove: at most one point less accurate than your model.
max_accuracy_drop: 0.01
"""
_WITHOUT_LABELS = """\
# The promise to prove, which needs no labels: at most 5% of the answers differ from your model's.
max_changed_answers: 0.05
"""
_REST = """\
# What to save. With a power meter on the board: energy.
cost: latency
# Times are measured on this machine. To measure on your board, name it here and run: offramp doctor
# devices:
#   pi: {ssh: pi@raspberrypi.local}
"""


class Line(NamedTuple):
    key: str
    value: Any
    comment: str = ""


def own_part(dataset: str, dataset_lines: list[Line], model: str, model_lines: list[Line]) -> list[str]:
    lines = ["datasets:", f"  {dataset}:", *_written(dataset_lines, "    ")]
    return [*lines, "models:", f"  {model}:", *_written(model_lines, "    ")]


def usual_part(has_labels: bool) -> str:
    return (_WITH_LABELS if has_labels else _WITHOUT_LABELS) + _REST


def _written(lines: list[Line], indent: str) -> Iterator[str]:
    for key, value, comment in lines:
        yield from textwrap.wrap(
            comment, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# "
        )
        if isinstance(value, dict):
            yield from [f"{indent}{key}:"] * bool(value)
            yield from _written([Line(*item) for item in value.items()], f"{indent}  ")
        else:
            flow, width = (None, _WIDTH) if isinstance(value, list) else (False, 10_000)
            text = yaml.safe_dump({key: value}, allow_unicode=True, default_flow_style=flow, width=width)
            yield textwrap.indent(text.rstrip("\n"), indent)
