"""Training Keras nets and exporting them. With `zoo`, this is the only TensorFlow code."""

# It loads Keras quietly.
import offramp.zoo  # noqa: F401
