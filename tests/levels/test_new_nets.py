import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offramp.config.coarse import Heads
from offramp.graphs.edit import LOGITS, macs_to, node_macs, tensor_shapes
from offramp.graphs.inference import Runner
from offramp.graphs.layouts import conv_head_layout, macs_of, scout_layout
from offramp.levels.new_nets import new_head, new_scout
from offramp.training import loop
from offramp.training.recipes import from_scratch
from support import nets

DATA = nets.fashion(1280, 500)
TRAIN, TEST, LABELS = DATA["x_train"][..., None], DATA["x_test"][..., None], np.int64(DATA["y_train"])
AS_FEATURES = {"dense": (784,), "linear": (784,), "conv": (4, 14, 14)}


def convolutions(model):
    """Return the operations and the result's shape for each."""
    shapes = tensor_shapes(model)
    return [(node_macs(n, shapes), shapes[n.output[0]]) for n in model.graph.node if n.op_type == "Conv"]


@settings(max_examples=15)
@given(st.integers(8, 96), st.integers(8, 96), st.sampled_from([1, 3]), st.floats(0, 1e9))
def test_the_operations_of_a_layout_are_those_of_the_net_that_is_built(height, width, channels, macs):
    shape, head = (
        (height, width, channels),
        new_head(Heads(kind="conv"), (channels, height, width), 2, macs, 0),
    )
    for layout, net in ((scout_layout, new_scout(shape, 2, macs, 0)), (conv_head_layout, head)):
        counts, results = zip(*convolutions(net), strict=True)
        assert macs_of(layout(shape, macs), shape) == sum(counts)
        assert all(result[1] % 16 == 0 for result in results)


@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3), (64, 64, 3), (96, 72, 3), (300, 200, 3)])
@pytest.mark.parametrize("macs", [4e6, 15e6, 60e6])
def test_a_scout_has_about_the_operations_asked_for_and_ends_on_a_small_grid(shape, macs):
    scout = new_scout(shape, 10, macs, 0)
    assert 0.7 < macs_to(scout, [LOGITS])[0] / macs < 1.4
    assert 4 <= max(convolutions(scout)[-1][1][2:]) <= 7


def learnt(start, train, scratch, labels=LABELS, fail_at=None):
    calls = []

    def inputs(rows, _):
        calls.append(rows)
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        return train[rows]

    examples = loop.Examples(inputs, labels, 10 * np.eye(10)[LABELS])
    return loop.trained(start, examples, from_scratch(60), 0, "net", scratch)[0]


def top1(model, images):
    return (Runner(model)(images)[0].argmax(axis=1) == DATA["y_test"]).mean()


@pytest.mark.parametrize("kind", AS_FEATURES)
def test_a_head_learns_and_is_left_with_only_operators_that_every_runtime_has(kind, tmp_path):
    train, test = (images.reshape(-1, *AS_FEATURES[kind]) / 64 for images in (TRAIN, TEST))
    head = learnt(new_head(Heads(kind=kind), AS_FEATURES[kind], 10, 1e7, 0), train, tmp_path)
    assert top1(head, test) > 0.7
    assert {node.op_type for node in head.graph.node} <= {"Conv", "Relu", "Flatten", "Reshape", "Gemm"}


@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_a_scout_learns_from_its_teacher_with_no_labels(tmp_path, monkeypatch, in_bfloat16):
    monkeypatch.setattr(loop, "has_bfloat16", lambda: in_bfloat16)
    scout = learnt(new_scout((28, 28, 1), 10, 2e5, 0), TRAIN, tmp_path, np.full_like(LABELS, -1))
    assert top1(scout, TEST) > 0.7


def test_dropout_and_momentum_resume_with_the_same_result(tmp_path):
    start, train = new_head(Heads(kind="dense"), (784,), 10, 0, 0), TRAIN.reshape(-1, 784)
    with pytest.raises(KeyboardInterrupt):
        learnt(start, train, tmp_path / "stopped", fail_at=35)
    assert learnt(start, train, tmp_path / "stopped") == learnt(start, train, tmp_path / "whole")
