"""Where a network comes from: built in, `keras.applications`, the user's function, or the user's file."""

import runpy
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras

from offramp.config.preprocess import Preprocess
from offramp.config.training import APPLICATIONS, Training
from offramp.errors import OfframpError
from offramp.models.files import load_keras, one_image_in
from offramp.models.taps import Taps
from offramp.zoo import applications, architectures


def origin(
    training: Training, file: Path | None, preprocess: Preprocess, image_shape: tuple[int, ...], classes: int
) -> tuple[Callable[[], keras.Model], Preprocess]:
    """Return what builds the network, and all of the preprocessing that it needs."""
    name, size = str(training.architecture), preprocess.final_size or image_shape[:2]
    shape = (*size, image_shape[2])
    if file:
        return partial(_with_new_classifier, file, size, classes), preprocess
    if training.function_file:
        return partial(from_function, name, shape, classes), preprocess
    if name not in APPLICATIONS:
        build = partial(architectures.build, name, training.width, shape, classes)
        return build, preprocess.model_copy(update={"divide": 1})
    preprocess = preprocess.model_copy(update=applications.normalisation(name))
    if training.epochs == 0:
        return partial(applications.as_published, training), preprocess
    return partial(applications.for_classes, training, size, classes), preprocess


def from_function(address: str, shape: tuple[int, ...], classes: int) -> keras.Model:
    file, _, function = address.rpartition(":")
    path = Path(file).expanduser()
    sys.path.append(str(path.parent))
    try:
        model = runpy.run_path(str(path))[function](shape, classes)
    except Exception as error:
        said = "".join(traceback.format_exception(error, limit=-3))
        raise OfframpError(f"{function}(input_shape, classes) in {file} failed:\n{said}") from error
    return one_image_in(model)


def _with_new_classifier(file: Path, size: tuple[int, ...], classes: int) -> keras.Model:
    model = load_keras(file)
    if None in (shape := model.inputs[0].shape[1:]):
        image = keras.Input((*size, shape[2]))
        model = keras.Model(image, model(image))
    model.trainable = True
    taps = Taps(model)
    return keras.Model(taps.image, keras.layers.Dense(classes, dtype="float32")(taps.features()))
