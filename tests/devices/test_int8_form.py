from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import helper
from scipy.special import softmax

from offramp.bundle.stages import Library
from offramp.bundle.write import Target
from offramp.cascade.tables import int8_forms, open_pairs
from offramp.devices.int8_form import best_form, measured_form
from offramp.errors import Unsupported
from offramp.graphs.inference import Runner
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


def test_an_overflow_is_seen_however_far_the_two_widths_of_weights_differ(net, tmp_path):
    """The device is exact with 7 bits, and a little off with 8. The 7-bit graph is another net altogether."""
    library, images = Library([net.levels["int8"]], "int8"), net.prepared.design.images[:16]
    narrow = deepcopy(wide := library.trunk("net"))
    narrow.graph.node.append(helper.make_node("Neg", [narrow.graph.output[-1].name], ["turned"]))
    narrow.graph.output[-1].name = "turned"
    library.trunk = lambda key, form=(): narrow if SEVEN in form else wide
    np.save(file := tmp_path / "images.npy", images)

    def trial(bundle, _):
        graph, gain = (narrow, 1) if SEVEN in bundle.name else (wide, 0.8)
        return SimpleNamespace(probabilities=softmax(gain * Runner(graph)(images)[-1], axis=1))

    form, _ = measured_form(SimpleNamespace(trial=trial), tmp_path, library, Target("openvino"), "net", file)
    assert form == (SEVEN,)


def test_costs_from_before_forms_were_measured_keep_the_form_that_they_had():
    record = {"model": "net", "precision": "int8"}
    assert int8_forms([record | {"runtime": "onnxruntime"}]) == {"net": (WIDE,)}
    assert int8_forms([record | {"runtime": "openvino"}]) == {"net": ()}
