"""Join a model, its heads and its scouts into levels: one graph a trunk, one output a level."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto

from offramp.cascade.levels import Level, LevelSet, Quantisation
from offramp.data.prepared import open_prepared
from offramp.graphs.edit import LOGITS, Builder, at_opset, macs_to, opset_of
from offramp.graphs.folding import simplified
from offramp.graphs.inference import CHECK_IMAGES, Runner, require_same
from offramp.graphs.shrinking import behind_shrinker
from offramp.int8 import quantiser
from offramp.levels.in_int8 import in_int8
from offramp.levels.records import Features
from offramp.stored import read_as, read_json, write_json


def make_levels(
    out: Path,
    data: Path,
    model: Path,
    name: str,
    precision: str,
    scouts: list[Path],
    features: Path | None = None,
    heads: Path | None = None,
) -> None:
    prepared = open_prepared(data)
    sample = prepared.examples.spread(CHECK_IMAGES).images
    whole = onnx.load(model / "model.onnx")
    trunk, exits = _with_heads(features, heads, sample) if features and heads else (whole, {})
    require_same(f"{name} with its heads", Runner(trunk)(sample)[-1], Runner(whole)(sample)[0])

    trunks = {name: trunk}
    *to_exits, to_end = macs_to(trunk, [output.name for output in trunk.graph.output])
    levels = [
        Level(f"{name}/{exit}", name, "exit", name, depth, to_exits[depth], *exits[exit])
        for depth, exit in enumerate(exits)
    ]
    levels.append(Level(name, name, "whole", name, len(to_exits), to_end))
    credits = {}
    for scout, credit, file in _scouts(name, scouts):
        trunks[scout], credits[scout] = onnx.load(file), credit
        levels.append(Level(scout, name, "scout", scout, 0, *macs_to(trunks[scout], [LOGITS])))

    def saved(graphs: dict[str, ModelProto], word: str) -> dict[str, str]:
        files = {key: f"{word}{index}.onnx" for index, key in enumerate(graphs)}
        for key, graph in graphs.items():
            onnx.save(behind_shrinker(graph, prepared.image_shape), out / files[key])
        return files

    narrow, variants = dict[str, ModelProto](), dict[str, Quantisation]()
    if precision == "int8":
        calibration = prepared.examples.spread(quantiser.IMAGES).images
        trunks, narrow, levels, variants = in_int8(trunks, levels, calibration)
    files = saved(trunks, "trunk"), saved(narrow, "narrow")
    record = LevelSet(
        name, precision, prepared.classes, levels, *files, variants, credits, prepared.frame_fitting
    )
    write_json(out / "levels.json", asdict(record))


def _scouts(model: str, folders: list[Path]) -> Iterator[tuple[str, str, Path]]:
    """Yield the name, credit and file of each that was trained. One from scratch is named by its place."""
    for index, folder in enumerate(folders):
        if (file := folder / "model.onnx").exists():
            about = read_json(record) if (record := folder / "scout.json").exists() else {}
            yield about.get("level", f"{model}/scout{index + 1}"), about.get("credit", ""), file


def _with_heads(
    features: Path, heads: Path, sample: NDArray[np.uint8]
) -> tuple[ModelProto, dict[str, tuple[int, float]]]:
    """Also return each exit's `head_macs` and `pooling`."""
    tapped = onnx.load(features / "tapped.onnx")
    graph, parts = Builder("join/"), {}
    graph.include(tapped, "", {})
    for index, tap in enumerate(tapped.graph.output[:-1]):
        if (file := heads / f"head{index + 1}.onnx").exists():
            parts[index], exit = at_opset(onnx.load(file), opset_of(tapped)), f"exit{index + 1}"
            graph.include(
                parts[index], f"{exit}/", {parts[index].graph.input[0].name: tap.name, LOGITS: exit}
            )
    found = read_as(Features, features / "features.json").exits
    exits = {
        f"exit{index + 1}": (macs_to(head, [LOGITS])[0], found[index].pooling)
        for index, head in parts.items()
    }
    trunk = simplified(graph.like(tapped, [*exits, LOGITS]))
    taps = Runner(tapped)(sample)
    for (index, head), joined in zip(parts.items(), Runner(trunk)(sample), strict=False):
        require_same("a head joined to its model", joined, Runner(head)(taps[index])[0])
    return trunk, exits
