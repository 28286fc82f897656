"""`offramp fom`: the selection method, applied to a table of the user's own measurements."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from offramp.report.charts import maps
from offramp.report.charts.basic import save_svg
from offramp.report.fom.measurements import read_measurements
from offramp.report.merit import area_shares, regions, relative_merits


def rank(table: Path, weights: Sequence[float], folder: Path | None) -> Iterator[str]:
    """Yield the lines to print. With `folder`, also save the charts there."""
    entrants = read_measurements(table)
    merits, best, worst = relative_merits(entrants, weights), regions(entrants), regions(entrants, worst=True)
    labels = [re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", entrant.label) for entrant in entrants]
    width, shares = max(map(len, [*labels, "model / runtime"])), [area_shares(best), area_shares(worst)]
    yield "Weights: accuracy {:.3g}, throughput {:.3g}, power {:.3g}".format(*weights)
    yield f"rank  {'model / runtime':{width}}  weighted  correct/J  best in  worst in"
    for index in np.argsort(-merits, kind="stable"):
        place, entrant = 1 + (merits > merits[index] * (1 + 1e-12)).sum(), entrants[index]
        areas = "  ".join(f"{share.get(entrant.label, 0):7.1%}" for share in shares)
        yield f"{place:4}  {labels[index]:{width}}  {merits[index]:8.3g}  {entrant.merit:9.4g}  {areas}"
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        save_svg(maps.merit_bars(entrants, weights), folder / "merit.svg")
        save_svg(maps.region_map(best, weights), folder / "best.svg")
        save_svg(maps.region_map(worst, weights), folder / "worst.svg")
        save_svg(maps.value_map(entrants), folder / "value.svg")
        yield f"Maps: {folder}"
