"""Early-exit cascades for image classifiers on small boards."""

import os

# ONNX Runtime's wheel reports usage to its makers unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
