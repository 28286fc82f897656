from copy import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

from offramp.agent.run import Cascade
from offramp.bundle.write import write_bundle
from offramp.cascade.plan import Choice, Plan, Step
from offramp.cascade.scores import read_scores
from offramp.config.device import Device
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.devices import plan_bench
from offramp.devices.figures import paired_figures
from offramp.jobs.plans.deploy import deploy
from offramp.jobs.plans.profile_levels import profile
from offramp.jobs.plans.recommend import recommend_plan
from offramp.jobs.report import open_study
from offramp.proof.paired_bound import loss_bound
from offramp.report.analyses.levels import of_levels
from offramp.report.cells import Estimate, duration
from offramp.report.verdict import verdict_of
from offramp.stored import read_json, write_json
from support.projects import QUICK_TIMING

DEVICE = Device(timing=QUICK_TIMING)


def deployed(net, root, budget):
    """Run the jobs from profiling on. The cost table is set by hand, so that exits always pay."""
    names = ("costs", "recommendation", "results/deploy/fashion/board", "scratch1", "scratch2")
    costs, recommendation, out, *scratch = folders = [root / name for name in names]
    for folder in folders:
        folder.mkdir(parents=True)
    levels, scores = net.levels["fp32"], net.scores["fp32"]
    profile(costs, scratch[0], net.data, levels, scores, "net", "board", DEVICE, "onnxruntime", "fp32")
    record = read_json(costs / "costs.json")
    for name, seconds in {"net/exit1": 1e-4, "net/exit2": 2e-4, "net": 1e-3}.items():
        record["costs"][name] |= {"alone_s": seconds, "detour_s": 1e-5}
    write_json(costs / "costs.json", record | {"gates_s": [1e-5]})
    promise = Promise(max_accuracy_drop=budget)
    recommend_plan(recommendation, net.data, [costs], [scores], None, ["fp32"], Objective(), promise)
    deploy(out, scratch[1], net.data, recommendation, [levels], [costs], [scores], "fashion", "board", DEVICE)
    study = open_study(out, net.data, [costs], [scores])
    return SimpleNamespace(study=study, verdict=verdict_of(study, Objective()), cascade=Cascade(out))


@pytest.fixture(scope="module")
def shipped(net, tmp_path_factory):
    return deployed(net, tmp_path_factory.mktemp("shipped"), 0.15)


def answers(cascade, split):
    return np.array([cascade(image).probabilities.argmax() for image in split.images])


def wrong(cascade, split):
    return answers(cascade, split) != split.labels


def test_the_manifest_and_verdict_rest_on_the_shipped_bundles_answers(shipped, net):
    result, data = shipped, net.prepared
    ours = wrong(result.cascade, data.proof)
    theirs = read_scores([net.scores["fp32"]], "val").wrong("net")[data.design_images :]
    bound = loss_bound((ours & ~theirs).sum(), (theirs & ~ours).sum(), len(ours), 0.9)
    provenance = result.cascade.manifest["provenance"]
    assert result.study.chosen.choice.plan != Plan.alone("net")
    assert provenance["loss_bound"] == pytest.approx(bound)
    assert f"{100 * bound:.2f} points" in result.verdict.promise
    assert provenance["test_top1"] == pytest.approx(1 - wrong(result.cascade, data.test).mean())


def test_the_verdict_counts_changed_answers_and_gives_an_interval(shipped, net):
    test = net.prepared.test
    ours, theirs = (
        answers(shipped.cascade, test),
        read_scores([net.scores["fp32"]], "test").logits["net"].argmax(axis=1),
    )
    right, was_right = ours == test.labels, theirs == test.labels
    assert (
        f"{(ours != theirs).sum()} of {len(test)} answers differ from net's: {(was_right & ~right).sum()} "
        f"become wrong and {(right & ~was_right).sum()} right"
    ) in str(shipped.verdict)
    low, high = binomtest(right.sum(), len(test)).proportion_ci()
    assert f"(95% interval: {low:.1%} to {high:.1%})" in str(shipped.verdict)


@pytest.mark.parametrize(("gain", "keep"), [(0.9, True), (1.15, True), (1.25, False)])
def test_a_small_gain_is_not_worth_leaving_the_plain_model(shipped, gain, keep):
    study = copy(shipped.study)
    figures = study.reference.figures
    quicker = {name: figures[name] / gain for name in ("latency_s", "energy_j")}
    study.chosen = replace(study.chosen, figures=study.chosen.figures | quicker)
    assert (
        "Keep the plain model, net in FP32. What would help most: " in str(verdict_of(study, Objective()))
    ) == keep


def altered(study, device="board", **record):
    study = copy(study)
    study.device, study.recommendation = device, study.recommendation | record
    return study


def test_the_thread_count_is_chosen_by_the_design_images_and_not_by_the_result(shipped):
    one, two, four = studies = [
        altered(shipped.study, f"board-{threads}t", expected_cost=cost, status=status)
        for threads, cost, status in [(1, 3, "proven"), (2, 2, "reference"), (4, 1, "limits conflict")]
    ]
    assert "Ship this one" in str(verdict_of(two, Objective(), studies))
    for other in (one, four):
        assert "Ship board-2t instead" in str(verdict_of(other, Objective(), studies))
    assert "Ship" not in str(verdict_of(one, Objective(), [one, altered(two, board="other")]))


def test_a_class_that_clearly_loses_is_named_in_the_terminal(shipped):
    study = copy(shipped.study)
    study.class_losses = {"Coat": Estimate(0.3, 0.1, 0.5), "Bag": Estimate(0.4, -0.1, 0.8)}
    printed = str(verdict_of(study, Objective()))
    assert "Coat loses 30.0 points (10.0 to 50.0)" in printed
    assert "Bag" not in printed


@pytest.mark.parametrize(("bound", "claimed"), [(0.19, True), (0.21, False)])
def test_the_second_promise_is_claimed_only_within_its_bound(shipped, bound, claimed):
    record = shipped.study.recommendation
    study = altered(
        shipped.study,
        promise=record["promise"] | {"max_changed_answers": 0.2},
        chosen=record["chosen"] | {"changed_bound": bound},
    )
    promise = verdict_of(study, Objective()).promise
    assert ("loses at most 15.00 points and changes at most 20% of answers" in promise) == claimed
    assert f"and {bound:.1%} changed" in promise


def test_a_board_that_kept_throttling_is_said_to(shipped):
    about = shipped.study.recommendation["about"] | {"steady_under": "the soft temperature limit"}
    assert "kept throttling (the soft" in str(verdict_of(altered(shipped.study, about=about), Objective()))


def test_a_bundle_that_is_worse_than_its_scores_does_not_ship(net, tmp_path, monkeypatch):
    def misbuilt(folder, plan, *rest):
        backwards = Plan((Step("net/exit1", weight=-1),))
        write_bundle(folder, backwards if plan == Plan.alone("net/exit1") else plan, *rest)

    monkeypatch.setattr(plan_bench, "write_bundle", misbuilt)
    monkeypatch.setattr(plan_bench, "MIN_AGREEMENT", 0)
    result = deployed(net, tmp_path, 0.15)
    assert wrong(result.cascade, net.prepared.test).mean() < 0.3
    assert result.cascade.manifest["provenance"]["loss_bound"] <= 0.15
    assert "its own answers gave a bound" in str(result.verdict)


def test_a_level_alone_is_a_peer_and_a_model_has_one_time(net, tmp_path):
    result = deployed(net, tmp_path, 0.45)
    study, alone = result.study, Choice("onnxruntime", "fp32", Plan.alone("net/exit1"))
    assert [Choice.from_record(peer) for peer in study.recommendation["peers"]] == [alone]
    seconds = study.timed[study.reference.choice]["latency_s"]
    tables = {part.key: part.table for part in of_levels(study, Objective(), {})}
    shown = [
        tables["levels"][-1]["ms"],
        tables["added-heads"][0]["ms"],
        1e3 * study.statics[0].figures["latency_s"],
    ]
    assert shown == pytest.approx(3 * [1e3 * seconds])
    assert f"against {duration(seconds)}" in str(result.verdict)


@pytest.mark.parametrize("seed", range(20))
def test_ratios_hold_while_other_work_starts_and_stops(seed):
    """It runs for up to nine tenths of the time, and slows each subject by another factor."""
    rng = np.random.default_rng(seed)
    true, slowdowns = np.array([1.0, 3, 10]), rng.uniform(1.8, 2, 3)
    period, turns = rng.uniform(20, 100), np.arange(35 * 3).reshape(35, 3)
    busy = (turns / period + rng.random()) % 1 < rng.uniform(0.2, 0.9)
    seconds = true * np.where(busy, slowdowns, 1) * rng.lognormal(0, 0.02, busy.shape)
    windows = [
        [
            {"exits": {"0": {"mean_s": s, "mean_square_s2": s * s, "quantiles_s": [s]}}, "watts": [2]}
            for s in own
        ]
        for own in seconds.T
    ]
    found = np.array([own.latency_s for own in paired_figures(windows, 3 * [[1]], 1)])
    assert found / found[0] == pytest.approx(true, rel=0.1)
