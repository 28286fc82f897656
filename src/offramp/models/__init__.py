"""Keras architectures and training: the only TensorFlow code."""
