import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from support.boards import wait_until

pytestmark = pytest.mark.long
REPRODUCIBLE = ("data", "trained", "exported", "onnx", "features", "heads", "scouts", "levels", "scores")


def products(workspace):
    jobs = [job for job in workspace.jobs() if set(job.split("/")[2:3]) & set(REPRODUCIBLE)]
    return {job: workspace.record(job)["outputs"] for job in jobs}


def started(workspace):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(
        workspace.command,
        cwd=workspace.folder,
        env=os.environ | workspace.env,
        start_new_session=True,
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **quiet,
    )


def test_ten_kills_at_random_moments_change_no_weight_or_score(workspace, tmp_path):
    workspace.set("models.net.epochs", 8)
    workspace.set("models.net.scouts", {"sizes": [0.3], "steps": 60})
    workspace.set("precisions", ["fp32", "int8"])
    shutil.rmtree(workspace.folder / "results")
    killed = workspace.copy(tmp_path / "killed")
    workspace.run()
    rng, ways = (
        random.Random(0),
        [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)],
    )
    for turn in range(10):
        with started(killed) as run:
            # Each run gets further than the last, so that the kills fall all over the workflow.
            wait_until(lambda done=2 * turn: len(killed.jobs()) >= done, 300)
            if turn == 0:
                wait_until(
                    lambda: any(killed.folder.glob("results/models/net/.trained.work/*/checkpoint.npz")), 300
                )
            else:
                time.sleep(rng.uniform(1, 5))
            assert run.poll() is None
            send, how = ways[turn % 3]
            send(run.pid, how)
    killed.run()
    assert "resuming after epoch" in (killed.folder / "results/logs/train/net.log").read_text()
    assert len(products(workspace)) == 16
    assert products(killed) == products(workspace)
    assert killed.run() == set()


def delivered(workspace):
    results = workspace.folder / "results"
    files = [*results.glob("*.*"), *results.glob("report/**/*"), *results.glob("deploy/photos/local/**/*")]
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.mark.parametrize("script", ["deploy", "report"])
def test_the_last_bundle_and_report_outlive_a_failure_and_a_kill(script, workspace):
    mine = [workspace.folder / "results" / name for name in ("deploy/photos/local/app.py", "report/draft")]
    for file in mine:
        file.write_text("mine")
    before, stop = delivered(workspace), workspace.folder / "stop"
    with (workspace.code / f"scripts/{script}.py").open("r+") as file:
        source = file.read()
        file.seek(0)
        file.write(f"exec(open('stop').read())\n{source}")
    stop.write_text("import time; open('started', 'w'); time.sleep(300)")
    for how in (signal.SIGINT, signal.SIGKILL):
        with started(workspace) as run:
            wait_until((workspace.folder / "started").exists, 120)
            os.killpg(run.pid, how)
        (workspace.folder / "started").unlink()
        assert delivered(workspace) == before
    stop.write_text("raise SystemExit(1)")
    assert workspace.run(check=False) == set()
    assert delivered(workspace) == before
    stop.write_text("")
    workspace.run()
    assert workspace.made == {"report"} | ({"deploy/photos/local"} if script == "deploy" else set())
    assert [file.read_text() for file in mine] == ["mine", "mine"]
    assert not list(workspace.folder.glob("results/**/*.kept-*"))


@pytest.mark.parametrize(
    "target", ["results/summary.csv", "results/bundles/models/net/local/onnxruntime/fp32/static/cascade.onnx"]
)
def test_a_deleted_file_is_made_again(target, workspace):
    workspace.run(target)
    (workspace.folder / target).unlink()
    assert len(workspace.run(target)) == 1
    assert (workspace.folder / target).stat().st_size


def test_a_live_runs_lock_is_left_alone(workspace):
    workspace.set("models.net.epochs", 10_000)
    with started(workspace) as live:
        try:
            wait_until(lambda: any(workspace.folder.glob(".snakemake/locks/*.lock")))
            assert workspace.run(check=False) == set()
            assert "cannot be locked" in workspace.done.stderr
        finally:
            os.killpg(live.pid, signal.SIGKILL)


def test_a_full_disk_is_named_and_the_next_run_finishes(workspace, monkeypatch):
    workspace.edit(
        "jobs/levels/score.py",
        "import os\nif os.environ.get('FULL'):\n    write_json = lambda *_: "
        "Path('/dev/full').write_text('x')",
    )
    with monkeypatch.context() as full:
        full.setenv("FULL", "1")
        assert workspace.run(check=False) == set()
    assert "The disk is full" in workspace.done.stderr
    assert "Traceback" not in workspace.done.stderr
    assert {"models/net/scores/fp32", "report"} <= workspace.run()


def test_one_failed_model_does_not_cost_the_others_their_results(workspace):
    (workspace.folder / "broken.onnx").write_text("no model")
    workspace.set("models.broken", {"file": "broken.onnx"})
    workspace.set("lambdas", [0.9])
    assert {"models/net/measured/local/0.9", "models/given/measured/local/0.9"} <= workspace.run(check=False)
    assert workspace.done.returncode == 1
    assert "models.broken: broken.onnx is not a valid ONNX model" in workspace.done.stderr[-900:]


def test_the_same_costs_give_the_same_plans(workspace):
    files = [
        *workspace.folder.glob("results/*/*/plans/*/*/plans.json"),
        *workspace.folder.rglob("recommendation.json"),
    ]
    before = [file.read_bytes() for file in files]
    workspace.run("--forcerun", "tune", "recommend")
    assert "models/net/plans/local/0.5" in workspace.made
    assert [file.read_bytes() for file in files] == before
