"""The kinds of model that users have. Each module turns one kind into ONNX: see `convert.py`."""
