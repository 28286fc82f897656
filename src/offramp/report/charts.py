"""Charts as Vega-Lite specs: the page draws them live, and the same specs are saved as SVG."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import vl_convert

Spec = dict[str, Any]
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#999999"]
INK = "#1c2530"
_STYLE = {
    "font": "system-ui, sans-serif",
    "range": {"category": PALETTE},
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#e8ebef",
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelOverlap": True,
    },
    "legend": {
        "orient": "bottom",
        "direction": "vertical",
        "labelFontSize": 11,
        "titleFontWeight": "normal",
        "labelLimit": 300,
        "offset": 14,
    },
}
_ROWS = {"direction": "horizontal", "columns": 2}


def chart(rows: Sequence[dict[str, Any]], height: Any = 260, **parts: Any) -> Spec:
    size = {"width": "container", "height": height, "autosize": {"type": "fit-x", "contains": "padding"}}
    return {"data": {"values": rows}, "config": _STYLE, **size, **parts}


def number(field: str, title: str, log: bool = False, **axis: Any) -> Spec:
    scale = {"type": "log", "nice": False, "padding": 44} if log else {"zero": False}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def category(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "title": title, **more}


def lines(
    rows: Sequence[dict[str, Any]], x: Spec, y: Spec, series: str, legend: bool = True, **mark: Any
) -> Spec:
    colour = category(series, legend=_ROWS if legend else None)
    dashes = {"strokeDash": category(series)} if legend else {}
    return chart(
        rows,
        mark={"type": "line", "tooltip": True, **mark},
        encoding={"x": x, "y": y, "color": colour, **dashes},
    )


def bars(
    rows: Sequence[dict[str, Any]], length: str, title: str, name: str, colour: str | None = None, **axis: Any
) -> Spec:
    encoding = {
        "x": {"field": length, "type": "quantitative", "title": title, "axis": axis},
        "y": category(name, sort=None, axis={"labelLimit": 190}),
    }
    colours = (
        {"color": category(colour, sort=None, legend=_ROWS), "order": {"field": "order"}} if colour else {}
    )
    return chart(
        rows,
        20 * len({row[name] for row in rows}),
        mark={"type": "bar", "tooltip": True, "color": PALETTE[0], "stroke": "white"},
        encoding=encoding | colours,
    )


def pareto(rows: Sequence[dict[str, Any]], costs: dict[str, str], first: str) -> Spec:
    """`costs` maps each column that can be the x axis to its title. The page sets the parameters."""
    filters = ("runtime", "precision", "kind")
    shown = " && ".join(f"({name} == 'all' || datum.{name} == {name})" for name in filters)
    tooltip = [
        category("label", "plan"),
        category("levels", "levels"),
        {"field": "top1", "format": ".2%"},
        *({"field": column, "title": title, "format": ".3r"} for column, title in costs.items()),
    ]
    ring = {"expr": "datum.recommended ? 380 : 0"}
    front = [
        {"window": [{"op": "max", "field": "top1", "as": "best"}], "sort": [{"field": "x"}]},
    ]
    return chart(
        rows,
        380,
        params=[
            {"name": "cost", "value": first},
            {"name": "titles", "value": costs},
            *({"name": name, "value": "all"} for name in filters),
        ],
        transform=[{"filter": shown}, {"calculate": "datum[cost]", "as": "x"}],
        encoding={
            "x": number("x", "", log=True) | {"axis": {"format": "~r", "title": {"expr": "titles[cost]"}}},
            "y": number("top1", "top-1 on test", format=".1%") | {"scale": {"zero": False, "padding": 24}},
        },
        layer=[
            {
                "transform": front,
                "mark": {"type": "line", "interpolate": "step-after", "color": "#b4bcc6"},
                "encoding": {"y": number("best", "top-1 on test", format=".1%")},
            },
            {
                "mark": {"type": "point", "filled": True, "size": 90, "opacity": 0.85},
                "encoding": {
                    "color": category("pair", "runtime", legend={"columns": 2}),
                    "shape": category(
                        "kind", "kind", scale={"domain": ["cascade", "static"], "range": ["circle", "square"]}
                    ),
                    "tooltip": tooltip,
                },
            },
            # These two draw nothing for most rows. Filtered instead, they could be empty, and have no extent.
            {"mark": {"type": "point", "size": ring, "color": INK, "opacity": 1}},
            {
                "transform": [{"calculate": "datum.note || ''", "as": "note"}],
                "mark": {
                    "type": "text",
                    "dy": {"expr": "datum.recommended ? -18 : 15"},
                    "color": INK,
                    "fontSize": 12,
                },
                "encoding": {"text": {"field": "note"}},
            },
        ],
    )


def save_svg(spec: Spec, path: Path) -> None:
    width = 560 if spec["width"] == "container" else spec["width"]
    path.write_text(
        vl_convert.vegalite_to_svg(spec | {"width": width}, allowed_base_urls=[]), encoding="utf-8"
    )
