import numpy as np
import pytest
import torch

from offramp.config.preprocess import Preprocess
from offramp.graphs.inference import Runner
from offramp.importers.onnx_file import imported
from offramp.importers.onnx_graph import inspect
from offramp.levels.copies import at_size
from offramp.training.torch_graph import require_trainable

transformers = pytest.importorskip("transformers")


def test_a_smaller_copy_of_a_transformer_gives_what_its_library_does_at_that_size():
    torch.manual_seed(0)
    shape = {"hidden_size": 24, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=80, patch_size=8, num_labels=5, initializer_range=0.3, **shape)
    net = transformers.ViTForImageClassification(config).eval()
    exported = torch.onnx.export(net, (torch.zeros(1, 3, 80, 80),), verbose=False).model_proto
    images = np.random.default_rng(0).integers(256, size=(4, 80, 80, 3), dtype=np.uint8)
    copy = at_size(imported(inspect(exported), Preprocess(divide=255), images, None), (32, 48))
    require_trainable(copy)
    small = images[:, :32, :48]
    expected = net(torch.tensor(small).permute(0, 3, 1, 2) / 255, interpolate_pos_encoding=True).logits
    np.testing.assert_allclose(Runner(copy)(small)[0], expected.detach(), atol=1e-3)
