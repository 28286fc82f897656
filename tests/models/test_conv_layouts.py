import keras
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offramp.zoo.blocks import convolution
from offramp.zoo.layouts import head_layout, macs_of, scout_layout


def built(layout, shape):
    image = x = keras.Input(shape)
    for conv in layout:
        x = convolution(x, *conv)
    return keras.Model(image, x)


@settings(max_examples=15)
@given(st.integers(8, 96), st.integers(8, 96), st.sampled_from([1, 3]), st.floats(0, 1e9))
def test_the_operations_of_a_layout_are_those_of_the_net_that_is_built(height, width, channels, macs):
    shape = (height, width, channels)
    for layout in (scout_layout(shape, macs), head_layout(shape, macs)):
        convs = [layer for layer in built(layout, shape).layers if isinstance(layer, keras.layers.Conv2D)]
        counted = sum(c.kernel.numpy().size * c.output.shape[1] * c.output.shape[2] for c in convs)
        assert macs_of(layout, shape) == counted
        assert all(conv.filters % 16 == 0 for conv in convs)


@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3), (64, 64, 3), (96, 72, 3)])
@pytest.mark.parametrize("macs", [4e6, 15e6, 60e6])
def test_a_scout_has_about_the_operations_asked_for_and_ends_on_a_small_grid(shape, macs):
    layout = scout_layout(shape, macs)
    assert 0.7 < macs_of(layout, shape) / macs < 1.4
    assert 4 <= max(built(layout, shape).output.shape[1:3]) <= 7
