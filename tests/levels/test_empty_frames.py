import numpy as np
import pytest
from scipy.special import softmax

from offramp.data.prepared import Split
from offramp.graphs.edit import LOGITS, PIXELS, Builder, float_tensor
from offramp.graphs.inference import Runner
from offramp.importers.last_layer import refitted
from offramp.levels.empty_frames import unsure_of_empty_frames
from support import nets

DATA = nets.fashion(800, 400)
TRAIN, TEST = DATA["x_train"][..., None], DATA["x_test"][..., None]
EMPTY = np.uint8([np.full((28, 28, 1), grey) for grey in range(0, 256, 15)])


def classifier(filters):
    """Random filters, under a last layer that is fitted."""
    graph, rng = Builder(""), np.random.default_rng(0)
    kernel, bias = rng.normal(size=(filters, 1, 7, 7)) / 255, -rng.random(filters)
    x = graph.add("Transpose", PIXELS, perm=[0, 3, 1, 2])
    x = graph.add("Relu", graph.add("Conv", x, graph.constant(kernel), graph.constant(bias), strides=[7, 7]))
    graph.add("Gemm", graph.add("Flatten", x), graph.constant(np.ones((16 * filters, 10))), output=LOGITS)
    model = graph.model([float_tensor(PIXELS, (1, 28, 28, 1))], [LOGITS], 13)
    return refitted(model, Split(TRAIN, np.int64(DATA["y_train"])), 10, keep=False)


def test_flat_frames_become_less_sure_than_most_photos():
    def sureness(model):
        own, flat = (softmax(Runner(model)(images)[0], axis=1).max(axis=1) for images in (TEST, EMPTY))
        return np.mean(flat[:, None] > own)

    model = classifier(64)
    assert (
        sureness(unsure_of_empty_frames(model, TRAIN, np.random.default_rng(0))) < 0.1 < sureness(model) / 2
    )


@pytest.mark.parametrize("filters", [2, 64])
def test_photos_keep_their_answers_also_where_few_features_cannot_tell_them_from_empty_frames(filters):
    model = classifier(filters)
    changed = unsure_of_empty_frames(model, TRAIN, np.random.default_rng(0))
    before, after = (Runner(graph)(TEST)[0].argmax(axis=1) for graph in (model, changed))
    assert (before != after).mean() < 0.06
    assert len(changed.graph.node) == len(model.graph.node)
