"""Where the energy goes, and what the meter read."""

import re
from collections import defaultdict
from collections.abc import Iterator

from offramp.cascade.plan import Choice, Plan
from offramp.report.analyses.analysis import Analysis
from offramp.report.charts.basic import bars, lines, number
from offramp.report.records import Profile, Record
from offramp.report.study import Study

NAMED_KINDS = 5


def _by_kind(layers: list[Record]) -> list[Record]:
    """A fused or quantised operator counts with the plain one."""
    kinds = [re.sub(r"^(QLinear|Fused|Nhwc|Q(?=Gemm))", "", layer["kind"]) for layer in layers]
    totals, sums = defaultdict[str, float](float), defaultdict[tuple[int, str], float](float)
    for kind, layer in zip(kinds, layers, strict=True):
        totals[kind] += layer["mJ"]
    names = [*sorted(totals, key=totals.__getitem__, reverse=True)[:NAMED_KINDS], "other"]
    for kind, layer in zip(kinds, layers, strict=True):
        sums[names.index(kind if kind in names else "other"), layer["model"]] += layer["mJ"]
    return [
        {"model": model, "kind": names[order], "mJ": mj, "order": order}
        for (order, model), mj in sorted(sums.items())
    ]


def _energy_scale(study: Study, profile: Profile) -> float:
    """Return what makes a model's layers add up to the energy that the rest of the report gives for it."""
    profiled = profile["figures"][profile["model"]]
    choice = Choice(profile["runtime"], profile["precision"], Plan.alone(profile["model"]))
    return study.figures(choice, profiled)["energy_j"] / profiled["energy_j"]


def of_energy(study: Study) -> Iterator[Analysis]:
    source = study.cost_source
    layers: list[Record] = [
        {
            "model": f"{profile['model']} {profile['precision']}",
            "layer": layer["layer"],
            "kind": layer["kind"],
            "mJ": 1e3 * layer["energy_j"] * _energy_scale(study, profile),
        }
        for profile in study.profiles
        for layer in profile.get("layers", [])
    ]
    if layers:
        note = (
            f"Apportioned: each whole model's {source} energy, shared out by ONNX Runtime's time for each "
            "operator."
        )
        yield Analysis(
            "layer-kinds",
            "Energy by layer kind",
            note,
            chart=bars(_by_kind(layers), "mJ", f"mJ an image, {source}", "model", "kind"),
        )
        yield Analysis("layers", "Energy per layer", note, layers)
    heads = [
        {
            "head": level.name,
            "runtime": f"{pair.runtime} {pair.precision}",
            "mJ, from its time": 1e3 * cost.detour_s * cost.power_w,
            "MMACs": level.head_macs / 1e6,
            "MMACs unpooled": level.pooling * level.head_macs / 1e6,
            "mJ more unpooled": 1e3
            * cost.alone_s
            * cost.power_w
            * (level.pooling - 1)
            * level.head_macs
            / level.macs,
        }
        for pair in study.pairs.values()
        for level, cost in ((pair.table.levels[name], cost) for name, cost in pair.table.costs.items())
        if level.kind == "exit"
    ]
    note = (
        "Unpooled heads were not built. Their operations are scaled by the features that they would take, "
        f"and priced at the level's own {source} energy an operation."
    )
    yield Analysis("head-pooling", "Heads with and without pooling", note, heads)
    if windows := study.recommendation["traces"]:
        samples = [
            {"plan": w["subject"], "repeat": w["repeat"], "s": s, "W": watts}
            for w in windows
            for s, watts in w["samples"]
        ]
        trace = lines(
            samples, number("s", "seconds into the window"), number("W", f"watts ({source})"), "plan"
        )
        line = {
            "mark": trace.pop("mark"),
            "encoding": trace.pop("encoding") | {"detail": {"field": "repeat"}},
        }
        counted = {
            "data": {
                "values": [{"s": windows[0]["trim_s"], "to": windows[0]["seconds"] - windows[0]["trim_s"]}]
            },
            "mark": {"type": "rect", "color": "#eef2f6"},
            "encoding": {"x": line["encoding"]["x"], "x2": {"field": "to"}},
        }
        note = "The recommendation and its peers, every repeat. Only samples in the shaded part count."
        yield Analysis("power", "Power traces", note, chart=trace | {"layer": [counted, line]})
