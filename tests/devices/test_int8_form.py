from types import SimpleNamespace

import numpy as np
import pytest

from offramp.cascade.tables import int8_forms, open_pairs
from offramp.devices.int8_form import best_form
from offramp.errors import Unsupported
from offramp.runtimes.table import runtime_of
from support.profiles import LEVELS, profiled

SEVEN, WIDE, SIGNED = "7-bit weights", "wide stem", "signed activations"


def chosen(gap=lambda form: 0, **factors):
    """Choose for a made-up CPU, on which each rewrite multiplies the time by its factor."""

    def measure(subjects, title, **how):
        times = {s.name: np.prod([factors.get(name.split()[0], 1) for name in s.name]) for s in subjects}
        return {name: SimpleNamespace(latency_s=seconds) for name, seconds in times.items()}

    bench = SimpleNamespace(measure=measure, board=SimpleNamespace(name="board"))
    choices = runtime_of("onnxruntime").int8_choices("CPUExecutionProvider")
    return best_form(bench, choices, lambda form: (SimpleNamespace(name=form), gap(form)))[0]


@pytest.mark.parametrize(
    ("factors", "form"),
    [
        ({"wide": 0.9}, (WIDE,)),
        ({"wide": 1.2, "signed": 0.7}, (SIGNED,)),
        ({"wide": 0.9, "signed": 0.9}, (WIDE, SIGNED)),
        ({"wide": 0.99, "signed": 0.99}, ()),
    ],
)
def test_a_rewrite_is_taken_where_it_is_clearly_faster(factors, form):
    assert chosen(**factors) == form


def test_weights_lose_a_bit_only_where_sums_saturate():
    assert chosen(lambda form: 0.02 if SEVEN in form else 0.3, wide=0.9) == (SEVEN, WIDE)
    assert chosen(lambda form: 0.02 if SEVEN in form else 0.005) == ()


def test_a_faster_form_that_is_wrong_or_cannot_run_is_not_taken():
    def gap(form):
        if SIGNED in form:
            raise Unsupported("no such kernel")
        return 0.5 * (WIDE in form)

    assert chosen(gap, wide=0.5, signed=0.5) == ()


def test_a_profile_times_the_forms_and_later_bundles_get_the_best(net, tmp_path):
    record = profiled(net, tmp_path, "onnxruntime", "int8")
    assert (list(record["costs"]), len(record["int8_forms_s"])) == (LEVELS, 4)
    (pair,) = open_pairs([tmp_path / "out"], [net.scores["int8"]]).values()
    assert pair.forms == {"net": tuple(record["int8_form"])}


def test_costs_from_before_forms_were_measured_keep_the_form_that_they_had():
    record = {"model": "net", "precision": "int8"}
    assert int8_forms([record | {"runtime": "onnxruntime"}]) == {"net": (WIDE,)}
    assert int8_forms([record | {"runtime": "openvino"}]) == {"net": ()}
