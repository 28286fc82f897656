"""Set up Keras for a job."""

from pathlib import Path

import keras


def start(seed: int) -> None:
    keras.utils.set_random_seed(seed)
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.config.experimental.enable_op_determinism()


def training_dtype() -> str:
    """Train in bfloat16 on CPUs that have instructions for it; elsewhere it is emulated, and slower."""
    cpu = Path("/proc/cpuinfo")
    has_bfloat16 = cpu.exists() and "avx512_bf16" in cpu.read_text()
    on_gpu = any(not device.startswith("cpu") for device in keras.distribution.list_devices())
    return "mixed_bfloat16" if has_bfloat16 and not on_gpu else "float32"
