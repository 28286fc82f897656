"""ONNX import, cutting, quantising and assembling."""
