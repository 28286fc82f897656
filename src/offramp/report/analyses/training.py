"""How the nets learnt."""

from collections.abc import Iterator

from offramp.report.analyses.analysis import Analysis
from offramp.report.charts.basic import lines, number
from offramp.report.study import Study


def of_training(study: Study) -> Iterator[Analysis]:
    points = [
        {"net": net, "epoch": at + 1, **epoch}
        for history in study.histories
        for net, epochs in history["curves"].items()
        for at, epoch in enumerate(epochs)
    ]
    x = number("epoch", "epoch", tickMinStep=1, labelExpr="datum.value % 1 ? '' : datum.value")
    if points:
        note = (
            "Heads and scouts learn from softened targets, so their loss is not comparable with a base "
            "model's."
        )
        yield Analysis(
            "loss",
            "Training loss",
            note,
            chart=lines(points, x, number("loss", "loss"), "net", point=True),
        )
    if watched := [point for point in points if "val_top1" in point]:
        y = number("val_top1", "top-1 on a part of validation", format=".0%")
        yield Analysis(
            "training",
            "Accuracy while training",
            "The last epoch is kept, whatever this shows.",
            chart=lines(watched, x, y, "net", point=True),
        )
    stages = [
        {
            "head": stage["level"],
            "images reaching %": 100 * stage["reaching"],
            "going on %": 100 * stage["going_on"],
            "MMACs saved": stage["saved_macs"] / 1e6,
            "MMACs spent": stage["spent_macs"] / 1e6,
            "kept": "yes" if stage["kept"] else "no",
        }
        for history in study.histories
        for stage in history.get("stages", [])
    ]
    note = "On training images. A head is kept if those that stop there save more than the others spend."
    yield Analysis("gain-test", "The gain test", note, stages)
