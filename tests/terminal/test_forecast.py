"""Runs are played on a made-up clock, so the true time left is known."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offramp.config.settings import Settings
from offramp.home import HOME
from offramp.terminal.forecast import STAGES, Forecast, Task, scheduled_s

SETTINGS = Settings(
    datasets={"set": {"path": "photos"}}, models={"net": {"file": "a.onnx", "dataset": "set"}}
)


def task(number, rule="score", needs=(), **more):
    wildcards = {"model": "net", "rung": "1", "precision": "fp32"}
    return Task(number, rule, wildcards, Path("absent"), f"{number}.log", set(needs), **more)


@given(st.lists(st.tuples(st.integers(1, 100), st.sets(st.integers(0, 7))), min_size=1, max_size=8))
def test_one_core_takes_the_sum_and_many_take_the_longest_path(jobs):
    tasks = [task(at, needs={n for n in needs if n < at}) for at, (_, needs) in enumerate(jobs)]
    seconds, ends = {at: took for at, (took, _) in enumerate(jobs)}, []
    for one in tasks:
        ends.append(seconds[one.number] + max((ends[other] for other in one.needs), default=0))
    assert scheduled_s(tasks, seconds, 1) == sum(seconds.values())
    assert scheduled_s(tasks, seconds, 8) == max(ends)


def test_a_job_that_holds_every_core_runs_alone():
    assert scheduled_s([task(0), task(1), task(2, threads=100)], {0: 10, 1: 4, 2: 5}, 2) == 15


@pytest.mark.parametrize("each_s", [30, 900])
def test_a_bar_corrects_the_forecast_of_its_job_and_of_those_like_it(each_s):
    forecast = Forecast([task(at, "tune_scout") for at in range(3)], SETTINGS, 1, 1)
    forecast.start(0, 1)
    for done in (1, 90):
        forecast.observe({"job": "0.log", "at": 1 + done / 100 * each_s, "done": done, "total": 100})
    assert forecast.status(1 + 0.9 * each_s).left_s == pytest.approx(2.1 * each_s, rel=0.3)


def test_no_time_is_given_until_the_models_work_is_known():
    forecast = Forecast([task(0, "import_model"), task(1, needs=[0])], SETTINGS, 1, 1)
    forecast.start(0, 1)
    assert (forecast.status(2).stage, forecast.status(2).left_s) == ("Checking the model", None)
    forecast.finish(0, 3)
    assert forecast.status(3).left_s > 0


def test_what_needs_a_failed_job_is_not_waited_for():
    alone = Forecast([task(3)], SETTINGS, 1, 1)
    forecast = Forecast([task(0), task(1, needs=[0]), task(2, needs=[1]), task(3)], SETTINGS, 1, 1)
    forecast.fail(0)
    assert forecast.status(1).left_s == alone.status(1).left_s


def test_every_rule_has_a_stage():
    rules = re.findall(r"rule (\w+):", "".join(file.read_text() for file in (HOME / "rules").glob("*.smk")))
    assert sorted(rules) == sorted(rule for own in STAGES.values() for rule in own)


def test_slow_training_does_not_lengthen_the_forecast_of_the_report():
    slowed, fresh = (Forecast([task(0, "tune_scout"), task(1, "report")], SETTINGS, 1, 1) for _ in range(2))
    for forecast, took_s in ((slowed, 3000), (fresh, 30)):
        forecast.start(0, 1)
        forecast.finish(0, took_s)
    assert slowed.status(3000).left_s == fresh.status(30).left_s
