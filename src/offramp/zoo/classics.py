"""Well-known networks, with batch normalisation. Each takes pixels and a width, and gives features.

They were drawn for ImageNet. On images under 64 pixels, their first layers keep the resolution.
"""

from typing import Any

from keras import layers

from offramp.zoo.blocks import convolution, dense, flattened, scaled

# For each Inception module: 1x1; 1x1 then 3x3; 1x1 then 5x5; pooling then 1x1.
_INCEPTION_STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


def _is_large(x: Any) -> bool:
    return min(x.shape[1:3]) >= 64


def _pooled(x: Any, size: int = 3) -> Any:
    return layers.MaxPooling2D(size, 2, padding="same")(x)


def _stem(x: Any, channels: int, size: int, stride: int) -> Any:
    return convolution(x, channels, size, stride) if _is_large(x) else convolution(x, channels)


def lenet5(x: Any, width: float) -> Any:
    for channels in (6, 16):
        x = _pooled(convolution(x, max(round(channels * width), 1), 5), 2)
    return dense(dense(flattened(x, 8), scaled(120, width)), max(round(84 * width), 1))


def alexnet(x: Any, width: float) -> Any:
    x = _pooled(_stem(x, scaled(96, width), 11, 4))
    x = _pooled(convolution(x, scaled(256, width), 5))
    for channels in (384, 384, 256):
        x = convolution(x, scaled(channels, width))
    x = flattened(_pooled(x), 7)
    for _ in range(2):
        x = layers.Dropout(0.5)(dense(x, scaled(4096, width)))
    return x


def network_in_network(x: Any, width: float) -> Any:
    x = _stem(x, scaled(96, width), 11, 4)
    for channels, size in ((256, 5), (384, 3), (1024, 3)):
        x = convolution(convolution(x, x.shape[-1], 1), x.shape[-1], 1)
        x = convolution(_pooled(x), scaled(channels, width), size)
    return layers.GlobalAveragePooling2D()(convolution(x, x.shape[-1], 1))


def googlenet(x: Any, width: float) -> Any:
    x = _pooled(_stem(x, scaled(64, width), 7, 2)) if _is_large(x) else convolution(x, scaled(64, width))
    x = convolution(convolution(x, scaled(64, width), 1), scaled(192, width))
    for stage in _INCEPTION_STAGES:
        x = _pooled(x)
        for module in stage:
            one, before_three, three, before_five, five, after_pool = (scaled(n, width) for n in module)
            branches = [
                convolution(x, one, 1),
                convolution(convolution(x, before_three, 1), three),
                convolution(convolution(x, before_five, 1), five, 5),
                convolution(layers.MaxPooling2D(3, 1, padding="same")(x), after_pool, 1),
            ]
            x = layers.Concatenate()(branches)
    return layers.GlobalAveragePooling2D()(x)


def squeezenet(x: Any, width: float) -> Any:
    x = _stem(x, scaled(64, width), 3, 2)
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = _pooled(x)
        for channels in stage:
            x = convolution(x, scaled(channels, width), 1)
            x = layers.Concatenate()([convolution(x, scaled(4 * channels, width), size) for size in (1, 3)])
    return layers.GlobalAveragePooling2D()(x)


def simplenet(x: Any, width: float) -> Any:
    x = _stem(x, scaled(64, width), 3, 2)
    for stage in ((128, 128, 128), (128, 128, 256), (256, 256), (512,)):
        for channels in stage:
            x = convolution(x, scaled(channels, width))
        x = _pooled(x, 2)
    x = convolution(convolution(x, scaled(2048, width), 1), scaled(256, width), 1)
    return layers.GlobalAveragePooling2D()(convolution(x, scaled(256, width)))
