"""Set up Keras for a job."""

import keras

from offramp.processor import has_bfloat16


def start(seed: int) -> None:
    keras.utils.set_random_seed(seed)
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.config.experimental.enable_op_determinism()


def training_dtype() -> str:
    on_gpu = any(not device.startswith("cpu") for device in keras.distribution.list_devices())
    return "mixed_bfloat16" if has_bfloat16() and not on_gpu else "float32"
