"""Reach inside a Keras model: for the features below its last layer, and for heads at its exits."""

import math
from typing import Any

import keras
from keras import layers

from offramp.cascade.exits import Operation, choose_cuts, cuts_of, dense_inputs, pooling_window
from offramp.config.coarse import Joint
from offramp.errors import OfframpError
from offramp.zoo.blocks import head

_MULTIPLYING = (layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D, layers.Dense)


class Taps:
    """The model's own layers, called anew with nested models laid flat, so that each tensor can be had."""

    def __init__(self, model: keras.Model) -> None:
        self._operations: list[Operation] = []
        self._tensors: dict[str, Any] = {}
        self.image = keras.Input(model.inputs[0].shape[1:], name="pixels")
        self.scores = keras.tree.flatten(self._call(model, self.image))[0]
        self._shapes = {name: (1, *tensor.shape[1:]) for name, tensor in self._tensors.items()}
        self._cuts = cuts_of(self._operations, self.image.name, self._shapes)

    def _call(self, layer: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(layer, keras.Sequential):
            (x,) = arguments
            for inner in layer.layers:
                x = self._call(inner, x)
            return x
        if isinstance(layer, keras.Model) and isinstance(layer, keras.Function):
            return self._call_functional(layer, keras.tree.flatten(arguments))
        result = layer(*arguments, **options)
        taken, given = (
            [x for x in keras.tree.flatten(side) if isinstance(x, keras.KerasTensor)]
            for side in ((arguments, options), result)
        )
        kernels = [w for w in layer.weights if len(w.shape) > 1] if isinstance(layer, _MULTIPLYING) else []
        macs = sum(math.prod(w.shape) * math.prod(given[0].shape[1:-1]) for w in kernels)
        self._tensors |= {x.name: x for x in given}
        self._operations.append(
            Operation(type(layer).__name__, [x.name for x in taken], [x.name for x in given], macs)
        )
        return result

    def _call_functional(self, model: keras.Model, inputs: list[Any]) -> Any:
        """Cloning visits each layer in order, but only from new `Input`s. So each call is made twice."""
        starts = [keras.Input(x.shape[1:], dtype=x.dtype) for x in inputs]
        twins = {start.name: x for start, x in zip(starts, inputs, strict=True)}

        def ours(tensors: Any) -> Any:
            return keras.tree.map_structure(
                lambda x: twins[x.name] if isinstance(x, keras.KerasTensor) else x, tensors
            )

        def visit(layer: Any, *arguments: Any, **options: Any) -> Any:
            cloned, result = (
                layer(*arguments, **options),
                self._call(layer, *ours(arguments), **ours(options)),
            )
            twins.update(
                zip((x.name for x in keras.tree.flatten(cloned)), keras.tree.flatten(result), strict=True)
            )
            return cloned

        given = keras.tree.pack_sequence_as(model.input, starts)
        return ours(
            keras.models.clone_model(
                model, given, clone_function=lambda same: same, call_function=visit
            ).output
        )

    def features(self) -> Any:
        if not self._cuts:
            raise OfframpError("it has no convolution or dense layer below its last one.")
        x = self._tensors[self._cuts[-1].tensor]
        last = next(operation for operation in reversed(self._operations) if operation.macs)
        if len(x.shape) == 4 and math.prod(self._shapes[last.outputs[0]][:-1]) > 1:
            # As in SqueezeNet, it scores every place of a feature map, and the scores are then pooled.
            return layers.GlobalAveragePooling2D()(x)
        return layers.Flatten()(x)

    def heads(self, joint: Joint, classes: int) -> list[Any]:
        """Return logits at the places where the exported graph will get its exits."""
        target = dense_inputs(self._operations, self._shapes)
        macs, logits = sum(operation.macs for operation in self._operations), []
        for cut in choose_cuts(self._cuts, joint.exits):
            x = self._tensors[cut.tensor]
            if len(cut.shape) == 4:
                window = pooling_window(cut.shape[3], cut.shape[1:3], cut.share, joint.kind, target)
                x = layers.MaxPooling2D(*window)(x)
            logits.append(head(x, joint.kind, joint.hidden, classes, (1 - cut.share) * macs))
        if not logits:
            raise OfframpError("joint found no place for an exit in it. Try exits: auto, or remove joint.")
        return logits
