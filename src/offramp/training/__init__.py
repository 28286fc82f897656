"""Train any ONNX graph in PyTorch, and write the weights back into it."""
