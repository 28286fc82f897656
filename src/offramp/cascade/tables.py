"""Open what profiling stored: a cost table and scores for each runtime and precision."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from offramp.cascade.costs import CostTable, LevelCost
from offramp.cascade.levels import Level
from offramp.cascade.scores import Scores, read_scores
from offramp.stored import read_json


@dataclass(frozen=True)
class Pair:
    """A runtime and a precision on one device, with every level that they could run."""

    runtime: str
    precision: str
    table: CostTable
    score_folders: tuple[Path, ...]
    own_runtime: str | None = None
    """`FILE.py:NAME`, if the runtime is the user's."""
    forms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def scores(self, split: str) -> Scores:
        return read_scores(self.score_folders, split)


def float_folders(scores: Iterable[Path]) -> dict[str, Path]:
    """Return the folder of each model's FP32 scores on the host."""
    about = {folder: read_json(folder / "about.json") for folder in scores}
    return {record["model"]: folder for folder, record in about.items() if record["precision"] == "fp32"}


def open_pairs(costs: Iterable[Path], scores: Iterable[Path]) -> dict[tuple[str, str], Pair]:
    """`costs` and `scores` are the output folders of the rules of those names."""
    host = {}
    for folder in scores:
        about = read_json(folder / "about.json")
        host[about["model"], about["precision"]] = folder
    groups: dict[tuple[str, str], list[tuple[dict[str, Any], Path]]] = defaultdict(list)
    for folder in sorted(costs):
        record = read_json(folder / "costs.json")
        if record["costs"]:
            scored = folder if record["scored_on_device"] else host[record["model"], record["precision"]]
            groups[record["runtime"], record["precision"]].append((record, scored))
    anchors_s = (record.get("anchor_s") for group in groups.values() for record, _ in group)
    anchor_s = min(filter(None, anchors_s), default=0)
    pairs = {}
    for key, group in sorted(groups.items()):
        records, folders = zip(*group, strict=True)
        own_runtime = records[0].get("own_runtime")
        pairs[key] = Pair(*key, _table(records, anchor_s), folders, own_runtime, int8_forms(records))
    return pairs


def int8_forms(records: Iterable[dict[str, Any]]) -> dict[str, tuple[str, ...]]:
    """Return the form in which each model's INT8 levels were measured."""
    return {
        # Earlier versions always gave ONNX Runtime the wide stem.
        record["model"]: tuple(record.get("int8_form", ["wide stem"] * (record["runtime"] == "onnxruntime")))
        for record in records
        if record["precision"] == "int8"
    }


def _table(records: Sequence[dict[str, Any]], anchor_s: float) -> CostTable:
    """Jobs ran at different times. Scale each one's times as if its anchor had taken `anchor_s`."""
    costs, gates_s = {}, []
    for record in records:
        # A table that an earlier version measured has no anchor.
        scale = anchor_s / record["anchor_s"] if "anchor_s" in record else 1
        gates_s += [scale * seconds for seconds in record["gates_s"]]
        for name, cost in record["costs"].items():
            costs[name] = LevelCost(**cost | {key: scale * cost[key] for key in ("alone_s", "detour_s")})
    return CostTable(
        {level["name"]: Level(**level) for record in records for level in record["levels"]},
        costs,
        fmean(record["idle_w"] for record in records),
        max(record["base_memory_mb"] for record in records),
        fmean(gates_s or [0]),
        records[0]["runtime"] != "onnxruntime",
    )
