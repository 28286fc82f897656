"""Convert unusual float graphs for LiteRT, with onnx2tf in an environment of its own."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import onnx
import pooch
from filelock import FileLock

from offramp.errors import OfframpError, Unsupported
from offramp.home import HOME
from offramp.progress import note

# Inputs keep their shapes, so that stages hand each other the same tensors under every runtime.
_CONVERT = """
import json, os, sys
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
import onnx, onnx2tf
for file in map(json.loads, sys.stdin):
    fault = ""
    try:
        os.chdir(os.path.dirname(file))
        inputs = [info.name for info in onnx.load(file).graph.input]
        onnx2tf.convert(file, output_folder_path=".", keep_shape_absolutely_input_names=inputs,
                        not_use_onnxsim=True, verbosity="error")
    except (Exception, SystemExit) as error:
        fault = repr(error)
    print(json.dumps(fault), file=answers, flush=True)
"""


def find_python() -> str | None:
    """onnx2tf needs Python 3.12, and pins other versions of NumPy and ONNX than offramp does."""
    python = shutil.which("python3.12")
    return python if python and not subprocess.run([python, "-V"], capture_output=True).returncode else None


def _converter() -> Path:
    pins = HOME / "envs/litert.txt"
    folder = pooch.os_cache("offramp") / f"litert-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}"
    python = folder / "bin/python"
    with FileLock(folder.with_suffix(".lock")):
        if (folder / "ready").exists() and python.exists():
            return python
        if not (base := find_python()):
            raise Unsupported("its operators need the onnx2tf converter, and that python3.12 on the PATH")
        note("Installing the LiteRT converter in %s. This happens once, and takes 700 MB.", folder)
        for command in (
            [base, "-m", "venv", "--clear", folder],
            [python, "-m", "pip", "install", "-r", pins],
        ):
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                raise OfframpError(
                    f"cannot install the LiteRT converter: {(done.stdout + done.stderr)[-500:]}"
                )
        (folder / "ready").touch()
    return python


@cache
def _running_converter() -> subprocess.Popen[str]:
    """Starting it takes longer than converting a stage, so one serves the job, and ends when the job does."""
    pipe, command = subprocess.PIPE, [str(_converter()), "-I", "-c", _CONVERT]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def _without_identities(file: Path, folder: Path) -> Path:
    """onnx2tf drops an output's `Identity` node, and leaves the tensor's other readers with nothing."""
    model = onnx.load(file)
    outputs = {info.name for info in model.graph.output}
    copies = [node for node in model.graph.node if node.op_type == "Identity" and node.output[0] in outputs]
    names = {node.input[0]: node.output[0] for node in copies}
    for node in copies:
        model.graph.node.remove(node)
    for node in model.graph.node:
        node.input[:], node.output[:] = (
            [names.get(name, name) for name in side] for side in (node.input, node.output)
        )
    onnx.save(model, folder / file.name)
    return folder / file.name


def convert(files: list[Path]) -> list[Path]:
    """Write a `.tflite` file beside each ONNX file."""
    converter = _running_converter()
    assert converter.stdin and converter.stdout
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            print(json.dumps(str(_without_identities(file, Path(folder)))), file=converter.stdin, flush=True)
            if not (answer := converter.stdout.readline()):
                raise OfframpError(f"the LiteRT converter ended with status {converter.wait()}. Run again.")
            if fault := json.loads(answer):
                raise Unsupported(f"onnx2tf failed: {fault[:300]}")
        return [
            shutil.copyfile(Path(folder, f"{f.stem}_float32.tflite"), f.with_suffix(".tflite")) for f in files
        ]
