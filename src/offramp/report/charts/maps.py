"""Charts of the Figure of Merit: bars, and maps of the triangle of weights."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from offramp.report.charts.basic import INK, PALETTE, Spec, category, chart
from offramp.report.merit import Entrant, Region, log_merits

SIDE, GRID, MOST_BARS = 260, 24, 12
LEGEND_LETTERS = 40
"""This many fit on a line of a phone."""
OTHERS = "#e8ebef"
_CORNERS = np.array([[0.5, 1], [0, 0], [1, 0]])
_WEIGHTED = "a * datum.logs[0] + t * datum.logs[1] + p * datum.logs[2]"


def _place(weights: ArrayLike) -> dict[str, float]:
    x, y = np.asarray(weights) @ _CORNERS
    return {"x": round(float(x), 5), "y": round(float(y), 5)}


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"


def _weights(weights: Sequence[float]) -> list[Spec]:
    return [{"name": name, "value": value} for name, value in zip("atp", weights, strict=True)]


def _triangle(rows: Sequence[dict[str, Any]], layers: list[Spec], top: str, **parts: Any) -> Spec:
    names = [(0.5, 1.06, top), (0.1, -0.07, "throughput"), (0.93, -0.07, "power")]
    corners = {
        "data": {"values": [{"x": x, "y": y, "text": text} for x, y, text in names]},
        "mark": {"type": "text", "color": INK, "fontSize": 12},
        "encoding": {"text": {"field": "text"}},
    }
    axes = {
        axis: {"field": axis, "type": "quantitative", "axis": None, "scale": {"domain": [0, 1]}}
        for axis in "xy"
    }
    return chart(rows, round(SIDE * 0.866), encoding=axes, layer=[*layers, corners], **parts) | {
        "width": SIDE,
        "autosize": "pad",
    }


def region_map(regions: Sequence[Region], weights: Sequence[float], top: str = "accuracy") -> Spec:
    """Regions are numbered, so that colour is not all that tells them apart. A ring marks the weights.

    `top` names the top corner. Regions past the number of colours are drawn as one.
    """
    named = regions if len(regions) <= len(PALETTE) else regions[: len(PALETTE) - 1]
    names = [
        textwrap.fill(f"{i + 1}. {_percent(r.share)}: {' = '.join(r.labels)}", LEGEND_LETTERS)
        for i, r in enumerate(named)
    ]
    shapes = [(name, region.corners) for name, region in zip(names, named, strict=True)]
    colours = PALETTE[: len(names)]
    if rest := regions[len(named) :]:
        names.append(f"{_percent(sum(region.share for region in rest))}: {len(rest)} smaller regions")
        shapes, colours = [(names[-1], np.eye(3)), *shapes], [*colours, OTHERS]
    outlines = [
        {"name": name, "order": order, **_place(corner)}
        for name, corners in shapes
        for order, corner in enumerate(corners)
    ]
    numbers = [
        {"text": i + 1, **_place(r.corners.mean(axis=0))} for i, r in enumerate(named) if r.share > 0.01
    ]
    layers: list[Spec] = [
        {
            "mark": {
                "type": "line",
                "interpolate": "linear-closed",
                "stroke": "white",
                "strokeWidth": 1,
                "fillOpacity": 0.7,
            },
            "encoding": {
                "fill": category(
                    "name",
                    "share of the triangle",
                    scale={"domain": names, "range": colours},
                    legend={"symbolType": "square", "offset": 34, "labelExpr": "split(datum.label, '\\n')"},
                ),
                "order": {"field": "order"},
                "tooltip": {"field": "name"},
            },
        },
        {
            "data": {"values": numbers},
            "mark": {"type": "text", "fontWeight": "bold", "color": INK, "dy": 12},
            "encoding": {"text": {"field": "text"}},
        },
        {
            "data": {"values": [{}]},
            "transform": [{"calculate": "a / 2 + p", "as": "x"}, {"calculate": "a", "as": "y"}],
            "mark": {"type": "point", "color": INK, "size": 110, "opacity": 1},
        },
    ]
    return _triangle(outlines, layers, top, params=_weights(weights))


def value_map(entrants: Sequence[Entrant], top: str = "accuracy") -> Spec:
    """One entrant's merit over the best one's. The parameter `entrant` is its index, or -1 for the worst."""
    logs, cells = log_merits(entrants), []
    for weights in (
        np.array([a, t, GRID - a - t]) / GRID for a in range(GRID + 1) for t in range(GRID + 1 - a)
    ):
        merits = logs @ weights
        cells.append(
            {"w": weights.round(4).tolist(), "best": merits.max(), "worst": merits.min(), **_place(weights)}
        )
    own = " + ".join(f"datum.w[{index}] * logs[entrant][{index}]" for index in range(3))
    hexagon = "M0,-1.16L1,-.58L1,.58L0,1.16L-1,.58L-1,-.58Z"
    layer = {
        "transform": [
            {"calculate": f"min(exp((entrant < 0 ? datum.worst : {own}) - datum.best), 1)", "as": "value"}
        ],
        "mark": {
            "type": "point",
            "shape": hexagon,
            "filled": True,
            "opacity": 1,
            "size": (1.03 * SIDE / GRID) ** 2,
        },
        "encoding": {
            "color": {
                "field": "value",
                "type": "quantitative",
                "title": "merit over the best one's",
                "scale": {"scheme": "viridis", "domain": [0, 1]},
                "legend": {"direction": "horizontal", "offset": 34},
            },
            "tooltip": {"field": "value", "format": ".3f"},
        },
    }
    return _triangle(
        cells,
        [layer],
        top,
        params=[{"name": "entrant", "value": -1}, {"name": "logs", "value": logs.tolist()}],
    )


def merit_bars(entrants: Sequence[Entrant], weights: Sequence[float]) -> Spec:
    rows = [
        {"label": e.label, "logs": logs.tolist()}
        for e, logs in zip(entrants, log_merits(entrants), strict=True)
    ]
    ranking = [
        {"calculate": _WEIGHTED, "as": "log"},
        {"joinaggregate": [{"op": "max", "field": "log", "as": "best"}]},
        {"calculate": "exp(datum.log - datum.best)", "as": "merit"},
        {"window": [{"op": "row_number", "as": "rank"}], "sort": [{"field": "log", "order": "descending"}]},
        {"filter": f"datum.rank <= {MOST_BARS}"},
    ]
    names = {
        "labelExpr": "narrow ? split(replace(datum.label, /, (?!.*, )/, '\\n'), '\\n') : datum.label",
        "labelOffset": {"expr": "narrow ? -5 : 0"},
        "labelLineHeight": 11,
        "labelLimit": {"expr": "narrow ? 230 : 360"},
        "labelOverlap": False,
    }
    return chart(
        rows,
        26 * min(len(rows), MOST_BARS),
        params=_weights(weights),
        transform=ranking,
        mark={"type": "bar", "color": PALETTE[0]},
        encoding={
            "x": {"field": "merit", "type": "quantitative", "title": "relative merit"},
            "y": category(
                "label",
                sort={"field": "rank", "op": "min"},
                axis=names,
            ),
            "tooltip": [category("label", "plan"), {"field": "merit", "format": ".3f"}],
        },
    )
