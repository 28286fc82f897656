"""A runtime of your own: `runtimes: [npu_runtime.py:Npu]`. docs/runtimes.md describes the interface.

It does what the NPU providers of ONNX Runtime ask for: each stage is quantised on the host, with no
preprocessing in its graph. Set PROVIDER to your NPU's. As it stands, it runs on any CPU.
"""

PROVIDER = "CPUExecutionProvider"


class Npu:
    precisions = ("int8",)
    preprocessing_outside = True

    def version(self):
        """On the board. An ImportError here is reported as a missing runtime."""
        import onnxruntime

        return onnxruntime.__version__

    def compile(self, stage):
        """On the host. The board need not have what this imports."""
        from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

        feeds = iter(stage.calibration)

        class Calibration(CalibrationDataReader):
            def get_next(self):
                return next(feeds, None)

        compiled = stage.file.with_name("quantised.onnx")
        quantize_static(
            stage.file,
            compiled,
            Calibration(),
            # Logits and probabilities stay in float. In 8 bits, confidences would tie.
            op_types_to_quantize=["Conv", "Relu", "MaxPool"],
            per_channel=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QUInt8,
        )
        return compiled

    def load(self, files, threads):
        """On the board. Return a function from a stage's inputs to its outputs, each a list of arrays."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(files[0], options, providers=[PROVIDER])
        if PROVIDER not in session.get_providers():
            raise RuntimeError(f"{PROVIDER} did not start")
        names = [each.name for each in session.get_inputs()]
        return lambda inputs: session.run(None, {name: inputs[at] for at, name in enumerate(names)})
