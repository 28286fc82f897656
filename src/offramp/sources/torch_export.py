"""A file of `torch.export.save`.

PyTorch's loader trusts such a file: it unpickles parts of it, evaluates its formulas for shapes, calls
whatever it names, and makes Python source of its names. So the loader gets a copy with only the tensors and
a graph that was checked here.
"""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from offramp.errors import OfframpError
from offramp.sources.convert import Converted, Origin
from offramp.sources.pytorch import torch_to_onnx

_MOST_BYTES = 2**31
_PROGRAM, _SAMPLE = "models/model.json", "data/sample_inputs/model.pt"
_CONFIGS = ("data/weights/model_weights_config.json", "data/constants/model_constants_config.json")
_RAW = r"archive_format|archive_version|byteorder|\.data/\w+|data/(weights/weight|constants/tensor)_\d+"
_FORMS = {
    "target": r"torch\.ops\.aten\.(?!from_file|save|_print|_async_error)[a-z_][a-z0-9_]*\.\w+"
    r"|_operator\.(getitem|add|sub|mul|floordiv|truediv|mod|neg|eq|ne|[lg][et])",
    "expr_str": r"((Symbol|Integer|Add|Mul|Pow|FloorDiv|Mod|PythonMod|Max|Min)\(|'[su]\d+'|[su]\d+"
    r"|(positive|nonnegative|integer)=True|[-+*\d, )])+",
    "path_name": r"(weight|tensor)_\d+",
    "torch_version": r"[\w.+]*",
    "as_operator": "",
    # An operator's option, such as a padding mode or einsum's equation.
    "as_string": r"[\w,.>\- ]*",
}
"""What the text under each key may be. Under any other key it must be a name, perhaps with dots."""
_TUPLE = '{{"type": "builtins.tuple", "context": "null", "children_spec": [{}]}}'.format
_LEAF = '{"type": null, "context": null, "children_spec": []}'
_NO_KEYWORDS = '{"type": "builtins.dict", "context": "[]", "children_spec": []}'


def convert(origin: Origin) -> Converted:
    try:
        program = torch.export.load(_checked_copy(origin.file))
    except (zipfile.BadZipFile, KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise OfframpError(
            f"{origin.file} is not a file that torch.export.save wrote in PyTorch 2.9 or later: {error}"
        ) from error
    images = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    if len(images) != 1:
        raise OfframpError(f"it has {len(images)} inputs. Export it with the image as its only input.")
    batch, *sides = images[0].meta["val"].shape
    sides = [side if isinstance(side, int) else side.node.hint for side in sides]
    return Converted(torch_to_onnx(program, (batch if isinstance(batch, int) else 1, *sides)))


def _checked_copy(file: Path) -> io.BytesIO:
    with zipfile.ZipFile(file) as archive:
        if sum(info.file_size for info in archive.infolist()) > _MOST_BYTES:
            raise OfframpError(f"{file} holds over 2 GB, which is the limit.")
        parts = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    documents = {name: json.loads(parts[name]) for name in (_PROGRAM, *_CONFIGS)}
    module = documents[_PROGRAM]["graph_module"]
    documents[_PROGRAM]["guards_code"] = []
    module |= {"module_call_graph": [], "treespec_namedtuple_fields": {}}
    documents = {name: _checked(document) for name, document in documents.items()}
    # The file's own account of its inputs and outputs can name modules to import.
    module = documents[_PROGRAM]["graph_module"]
    specs = module["signature"]
    inputs, outputs = (
        _TUPLE(", ".join(_LEAF for spec in specs[f"{side}_specs"] if f"user_{side}" in spec))
        for side in ("input", "output")
    )
    trees = {"in_spec": f"[1, {_TUPLE(f'{inputs}, {_NO_KEYWORDS}')}]", "out_spec": f"[1, {outputs}]"}
    module["module_call_graph"] = [{"fqn": "", "signature": {"inputs": [], "outputs": [], **trees}}]

    kept = {name: part for name, part in parts.items() if re.fullmatch(_RAW, name)} | {_SAMPLE: b""}
    kept |= {name: json.dumps(document).encode() for name, document in documents.items()}
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, part in kept.items():
            archive.writestr(f"model/{name}", part)
    copy.seek(0)
    return copy


def _checked(value: Any, key: str = "") -> Any:
    """Return a JSON value without its metadata, or refuse it."""
    if key == "metadata" and isinstance(value, dict):
        return {}
    if key == "use_pickle" and value:
        raise OfframpError("it holds a pickled object, which could run code. Export it with plain tensors.")
    if isinstance(value, dict):
        return {_checked(name): _checked(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_checked(inner, key) for inner in value]
    if isinstance(value, str) and not _is_plain(value, key):
        raise OfframpError(
            f"it holds {value[:80]!r}, which is no plain PyTorch operator, name or shape, and could run "
            "code. Export the model to ONNX yourself."
        )
    return value


def _is_plain(text: str, key: str) -> bool:
    if key in _FORMS:
        return bool(re.fullmatch(_FORMS[key], text))
    return bool(re.fullmatch(r"[\w.]*|-Infinity", text)) and not re.search(r"__\w*__", text)
