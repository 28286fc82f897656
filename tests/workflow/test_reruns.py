import os
import shutil
import subprocess
import sys

import pytest

from support.projects import QUICK_TIMING, configure, summary

pytestmark = pytest.mark.long


def searches(scope, device="local", lam=0.5):
    return {f"{scope}/plans/{device}/{lam}", f"{scope}/measured/{device}/{lam}"}


def across(device="local"):
    """Plans across models, of which the recommendation is one."""
    recommendation = {f"datasets/photos/recommendation/{device}", f"deploy/photos/{device}"}
    return searches("datasets/photos", device) | recommendation | {"report"}


def from_levels(model, precision="fp32"):
    own = {
        f"levels/{precision}",
        f"scores/{precision}",
        f"costs/local/onnxruntime/{precision}",
        "gathered/local",
    }
    return {f"models/{model}/{job}" for job in own} | searches(f"models/{model}") | across()


def imported(model):
    return {f"models/{model}/onnx"} | from_levels(model)


def on_device(device, runtime):
    jobs = (f"costs/{device}/{runtime}/fp32", f"gathered/{device}")
    own = {f"models/{model}/{job}" for model in ("net", "given") for job in jobs}
    return own | searches("models/net", device) | searches("models/given", device) | across(device)


HEADS = {"models/net/heads"} | from_levels("net")
TRAINING = {f"models/net/{job}" for job in ("trained", "exported", "onnx", "features")} | HEADS
EVERYTHING = {"datasets/photos/data"} | TRAINING | imported("given")
SPARE = {"file": "spare.onnx", "exits": "none"}


def touch_every_input(workspace):
    for path in [
        *workspace.folder.glob("*.*"),
        *(workspace.folder / "photos").rglob("*"),
        *(workspace.folder / "results").rglob("*"),
    ]:
        os.utime(path)


def reinstall(workspace):
    moved = shutil.copytree(workspace.code, workspace.folder / "reinstalled", copy_function=shutil.copy)
    shutil.rmtree(workspace.code)
    workspace.code = moved


def reorder(workspace):
    def backwards(value):
        return {key: backwards(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    configure(workspace.folder, backwards(workspace.config))


def new_bytes_under_an_older_date(workspace):
    shutil.copyfile(workspace.folder / "spare.onnx", workspace.folder / "given.onnx")
    os.utime(workspace.folder / "given.onnx", (1, 1))


def an_image(workspace):
    return next((workspace.folder / "photos/train/7").iterdir())


def forget(workspace):
    shutil.rmtree(workspace.folder / ".snakemake")


CHANGES = {
    "nothing": (lambda w: None, set()),
    "touch on every input": (touch_every_input, set()),
    "the same code reinstalled": (reinstall, set()),
    "a comment edited": (lambda w: w.edit("models/loop.py", "# A remark."), set()),
    "config keys reordered": (reorder, set()),
    "a model added": (lambda w: w.set("models.spare", SPARE), imported("spare")),
    "a new reference": (
        lambda w: (w.set("models.spare", SPARE), w.set("reference", "spare")),
        imported("spare"),
    ),
    "another reference": (lambda w: w.set("reference", "net"), across() - searches("datasets/photos")),
    "a lambda added": (
        lambda w: w.set("lambdas", [0.9, 0.5]),
        {"report"}.union(
            *(searches(scope, lam=0.9) for scope in ("models/net", "models/given", "datasets/photos"))
        ),
    ),
    "a device added": (
        lambda w: w.set("devices.other", {"timing": QUICK_TIMING}),
        on_device("other", "onnxruntime"),
    ),
    "a device measured again": (
        lambda w: w.set("devices.local.revision", 1),
        on_device("local", "onnxruntime"),
    ),
    "a runtime added": (lambda w: w.set("runtimes", ["onnxruntime", "opencv"]), on_device("local", "opencv")),
    "a precision added": (
        lambda w: w.set("precisions", ["fp32", "int8"]),
        from_levels("net", "int8") | from_levels("given", "int8"),
    ),
    "one model's epochs": (lambda w: w.set("models.net.epochs", 2), TRAINING),
    "new bytes under an older date": (new_bytes_under_an_older_date, imported("given")),
    "an image added": (lambda w: w.darken("photos/train/7/new.png"), EVERYTHING),
    "an image changed": (lambda w: w.darken(an_image(w)), EVERYTHING),
    "an image removed": (lambda w: an_image(w).unlink(), EVERYTHING),
    "head settings": (lambda w: w.set("models.net.heads.hidden", 32), HEADS),
    "code in report": (lambda w: w.edit("report/merit.py", "CHANGED = 1"), {"report"}),
    "code in models": (lambda w: w.edit("models/loop.py", "CHANGED = 1"), TRAINING),
    "code in run.py": (
        lambda w: w.edit("agent/run.py", "CHANGED = 1"),
        on_device("local", "onnxruntime"),
    ),
    "a product deleted": (
        lambda w: shutil.rmtree(w.folder / "results/models/given/plans/local/0.5"),
        searches("models/given") | {"report"},
    ),
    "the loss of .snakemake": (forget, set()),
    "the same, and a setting": (
        lambda w: (forget(w), w.set("max_accuracy_drop", 0.1)),
        across() - searches("datasets/photos"),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_exactly_the_expected_jobs_rerun(change, workspace):
    make, expected = CHANGES[change]
    make(workspace)
    assert workspace.run() == expected


def test_a_removed_model_leaves_the_plans_and_the_report(workspace):
    workspace.set("models.spare", SPARE)
    workspace.run()
    assert "spare" in {row["model"] for row in summary(workspace.folder)}
    workspace.set("models.spare", None)
    assert workspace.run() == across()
    assert not any("spare" in row["model"] for row in summary(workspace.folder))
    assert "spare," not in (workspace.folder / "results/report.html").read_text("utf-8")


def test_rebuilds_are_exact_in_a_module_under_plain_snakemake(workspace):
    (workspace.folder / "Snakefile").write_text(
        'configfile: "config.yaml"\nmodule offramp:\n    snakefile: "code/Snakefile"\n    config: config\n'
        '    prefix: "results/inner"\nuse rule * from offramp as offramp_*\n'
    )
    workspace.set("models.net", None)

    def run():
        before, command = workspace.jobs(), [sys.executable, "-m", "snakemake", "--cores", "2"]
        subprocess.run(command, cwd=workspace.folder, env=os.environ | workspace.env, check=True)
        return {
            job.removeprefix("inner/results/")
            for job, written in workspace.jobs().items()
            if before.get(job) != written
        }

    assert run() == {"datasets/photos/data"} | imported("given") - searches("datasets/photos")
    assert run() == set()
    workspace.edit("report/merit.py", "CHANGED = 1")
    assert run() == {"report"}
