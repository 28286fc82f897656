"""Digest the code that a script runs, and name the libraries that matter to it."""

import ast
import hashlib
import json
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from offramp.digests import file_digest

SOURCE_ROOT = Path(__file__).parents[2]
CACHE = Path(".snakemake/offramp/code")
_PARSER = sys.version.encode() + Path(__file__).read_bytes()
LIBRARIES = (
    *("botorch", "jinja2", "keras", "numpy", "onnx", "onnxruntime", "onnxslim"),
    *("scipy", "tensorflow", "tf2onnx", "torch"),
)
"""Those whose version can change a result."""


RUN_PY = "offramp.agent.run"
"""Bundles need it to be one file, so it has several jobs. Others depend only on what they take from it."""


class _Part(NamedTuple):
    digest: str
    imports: list[str]


def _digest(tree: ast.AST) -> str:
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _parse(source: bytes, package: str) -> dict[str, _Part]:
    """Return the whole module under "", and each top-level name, which "imports" the others that it uses.

    Comments, docstrings and layout leave the digests as they are.
    """
    tree, imports = ast.parse(source), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = f"offramp.{package}.{node.module or ''}".rstrip(".") if node.level else str(node.module)
            imports.update({base} - {RUN_PY}, (f"{base}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
    if package != "agent":
        return {"": _Part(_digest(tree), sorted(imports))}
    # The agent's runtimes are the device's own, and each matters only to the jobs that measure it.
    parts = {"": _Part(_digest(tree), sorted(name for name in imports if name.startswith("offramp.")))}
    for statement in tree.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        stored = [name.id for name in names if isinstance(name.ctx, ast.Store)]
        for defined in [statement.name] if hasattr(statement, "name") else stored:
            parts[defined] = _Part(_digest(statement), [f"{RUN_PY}.{name.id}" for name in names])
    return parts


@cache
def _parts(path: Path) -> dict[str, _Part]:
    """Parsing would be a quarter of a run that has nothing to do, so its results are kept."""
    source = path.read_bytes()
    entry = CACHE / hashlib.sha256(_PARSER + path.parent.name.encode() + source).hexdigest()
    try:
        parts = {name: _Part(*part) for name, part in json.loads(entry.read_bytes()).items()}
    except (OSError, ValueError):
        parts = _parse(source, path.parent.name)
        CACHE.mkdir(parents=True, exist_ok=True)
        entry.write_text(json.dumps(parts))
    if "jinja2" in parts[""].imports:
        templates = "".join(map(file_digest, sorted(path.parent.glob("templates/*"))))
        parts[""] = parts[""]._replace(digest=parts[""].digest + templates)
    return parts


@cache
def _source(name: str) -> _Part | None:
    module, _, last = name.rpartition(".")
    module, last = (module, last) if module == RUN_PY else (name, "")
    path = SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return None if name.startswith("offramp.workflow") or not path.is_file() else _parts(path).get(last)


@cache
def installed_versions(*distributions: str) -> dict[str, str]:
    found = {}
    for name in sorted(distributions):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


@cache
def code_of(script: Path) -> tuple[str, dict[str, str]]:
    """Return a digest of a script and of all that it imports from offramp, and its libraries' versions."""
    modules = {"": _parts(script)[""]}
    waiting, outside = list(modules[""].imports), set()
    while waiting:
        name = waiting.pop()
        if not name.startswith("offramp."):
            outside.add(name.partition(".")[0])
        elif name not in modules and (module := _source(name)):
            modules[name] = module
            waiting += module.imports
    digest = hashlib.sha256("".join(modules[name].digest for name in sorted(modules)).encode())
    versions = {k: v for name in outside.intersection(LIBRARIES) for k, v in installed_versions(name).items()}
    return digest.hexdigest(), versions
