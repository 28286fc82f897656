import os
import subprocess
import sys

import pytest

from offramp.agent import run
from offramp.jobs.plans.profile_levels import warn_of_other_providers
from offramp.runtimes.table import runtime_of

TENSORRT, CUDA, CPU = (f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "CPU"))


def test_tensorrt_gets_cuda_behind_it_and_an_engine_cache_for_each_content(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    options = []
    for content in (b"Conv", b"QuantizeLinear", b"Conv"):
        (tmp_path / "cascade.onnx").write_bytes(content)
        (first, settings), second = run._providers(
            str(tmp_path / "cascade.onnx"), TENSORRT, [TENSORRT, CUDA, CPU]
        )
        assert (first, second, settings["trt_engine_cache_enable"]) == (TENSORRT, CUDA, True)
        options.append(settings)
    assert options[0] == options[2]
    assert [each["trt_int8_enable"] for each in options] == [False, True, False]
    assert len(list((tmp_path / ".cache/offramp/engines").iterdir())) == 2


def test_tensorrt_always_gets_symmetric_ranges():
    assert runtime_of("onnxruntime").int8_choices(TENSORRT).always == ("symmetric ranges",)


def test_nodes_that_a_provider_passed_on_are_reported(caplog):
    layers = [
        {"provider": name, "seconds": seconds} for name, seconds in [(TENSORRT, 3), (CPU, 0.5), (CPU, 0.5)]
    ]
    warn_of_other_providers(
        {"device": "orin", "model": "net", "precision": "int8", "layers": layers}, TENSORRT
    )
    assert caplog.messages == [
        f"On orin, 2 nodes of net in INT8 ran on {CPU} and not on {TENSORRT}. They took 25% of its time."
    ]


@pytest.mark.parametrize(("given", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_onnx_runtime_is_imported_with_its_telemetry_off_unless_the_user_wants_it(tmp_path, given, seen):
    (tmp_path / "onnxruntime.py").write_text("import os\nprint(os.environ['ORT_DISABLE_TELEMETRY'])")
    others = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    code = f"import runpy; runpy.run_path({run.__file__!r})['import_runtime']('onnxruntime')"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=others | given, text=True)
    assert said.strip() == seen
