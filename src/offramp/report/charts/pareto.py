"""The chart of accuracy against cost."""

from collections.abc import Sequence

from offramp.report.charts.basic import INK, WRAPPED_LEGEND, Spec, category, chart, number
from offramp.report.records import Record

FILTERS = ("runtime", "precision", "kind")


def pareto(points: Sequence[Record], top1: str, costs: dict[str, str], first: str, pairs: list[str]) -> Spec:
    """`top1` names the y axis, and `costs` each field that can be the x axis. The page sets the parameters.

    A runtime and precision has the colour of its place in `pairs`, whichever of them are shown.
    """
    shown = " && ".join(f"({name} == 'all' || datum.{name} == {name})" for name in FILTERS)
    y = number("top1", f"{top1} on test", format=".1%") | {"scale": {"zero": False, "padding": 24}}
    front = {
        "transform": [{"window": [{"op": "max", "field": "top1", "as": "best"}], "sort": [{"field": "x"}]}],
        "mark": {"type": "line", "interpolate": "step-after", "color": "#b4bcc6", "aria": False},
        "encoding": {"y": y | {"field": "best"}},
    }
    intervals = {
        "mark": {"type": "rule", "color": "#b4bcc6", "opacity": 0.5, "aria": False},
        "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}},
    }
    # These two draw nothing for most rows. Filtered instead, they could be empty, and have no extent.
    ring = {"type": "point", "size": {"expr": "datum.recommended ? 380 : 0"}, "opacity": 1}
    note = {"type": "text", "dy": {"expr": "datum.recommended ? -18 : 17"}, "fontSize": 12}
    legend = WRAPPED_LEGEND | {"values": sorted({point["pair"] for point in points})}
    shapes = {"domain": ["cascade", "static"], "range": ["circle", "square"]}
    marks = {
        "name": "plans",
        "mark": {"type": "point", "filled": True, "size": 90, "opacity": 0.85},
        "encoding": {
            "color": category("pair", scale={"domain": pairs}, legend=legend),
            "shape": category("kind", scale=shapes, legend={"direction": "horizontal"}),
            "tooltip": [
                category("label", "plan"),
                category("levels", "levels"),
                category("in words", top1),
                *({"field": field, "title": title, "format": ".3r"} for field, title in costs.items()),
            ],
        },
    }
    return chart(
        points,
        380,
        params=[
            {"name": "cost", "value": first},
            {"name": "titles", "value": costs},
            *({"name": name, "value": "all"} for name in FILTERS),
        ],
        transform=[{"filter": shown}, {"calculate": "datum[cost]", "as": "x"}],
        encoding={
            "x": number("x", "", log=True) | {"axis": {"format": "~r", "title": {"expr": "titles[cost]"}}},
            "y": y,
        },
        layer=[
            intervals,
            front,
            {"mark": ring | {"color": INK, "aria": False}},
            {"mark": note | {"color": INK, "aria": False}, "encoding": {"text": {"field": "note"}}},
            marks,
        ],
    )
