"""Static INT8 that keeps a graph's answers, and keeps ONNX Runtime in its integer kernels."""
