"""The style that all charts share, and lines and bars."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import vl_convert

Spec = dict[str, Any]
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#999999"]
# From Paul Tol's muted scheme, for charts with more than eight series.
PALETTE += ["#332288", "#882255", "#999933", "#44AA99"]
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
        "layout": {"bottom": {"direction": "vertical", "margin": 8}},
    },
}
WRAPPED_LEGEND = {"direction": "horizontal", "columns": {"expr": "narrow ? 1 : width > 900 ? 4 : 3"}}


def chart(
    rows: Sequence[dict[str, Any]], height: Any = 260, params: Sequence[Spec] = (), **parts: Any
) -> Spec:
    """On a phone, the page sets the parameter `narrow`."""
    parts["params"] = [{"name": "narrow", "value": False}, *params]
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
    colour = category(series, legend=WRAPPED_LEGEND if legend else None)
    dashes = {"strokeDash": category(series)} if legend else {}
    # A line with no points is one mark, which has no x or y of its own.
    tooltip = [category(series, series)]
    tooltip += [
        {"field": a["field"], "title": a["title"], "format": ".4~r"} for a in (x, y) if mark.get("point")
    ]
    return chart(
        rows,
        mark={"type": "line", **mark},
        encoding={"x": x, "y": y, "color": colour, "tooltip": tooltip, **dashes},
    )


def bars(
    rows: Sequence[dict[str, Any]],
    length: str,
    title: str,
    name: str,
    colour: str,
    tooltip: str | None = None,
) -> Spec:
    """Stacked bars. `tooltip` is a field with the length in words."""
    encoding = {
        "x": {"field": length, "type": "quantitative", "title": title},
        "y": category(name, sort=None, axis={"labelLimit": {"expr": "narrow ? 150 : 280"}}),
        "color": category(colour, sort=None, legend=WRAPPED_LEGEND),
        "order": {"field": "order"},
        "tooltip": [category(field, field) for field in (name, colour)]
        + [{"field": tooltip or length, "title": title} | ({} if tooltip else {"format": ".3r"})],
    }
    return chart(
        rows,
        20 * len({row[name] for row in rows}),
        mark={"type": "bar", "stroke": "white"},
        encoding=encoding,
    )


def save_svg(spec: Spec, path: Path) -> None:
    width = 560 if spec["width"] == "container" else spec["width"]
    path.write_text(
        vl_convert.vegalite_to_svg(spec | {"width": width}, allowed_base_urls=[]), encoding="utf-8"
    )
