"""Digest the code that a script runs, and name the libraries that matter to it."""

import ast
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

SOURCE_ROOT = Path(__file__).parents[2]
LIBRARIES = (
    *(
        "botorch",
        "jinja2",
        "keras",
        "numpy",
        "onnx",
        "onnxruntime",
        "onnxslim",
    ),
    *("scipy", "tensorflow", "tf2onnx", "torch"),
)
"""Those whose version can change a result."""


@dataclass(frozen=True)
class _Module:
    digest: str
    imports: frozenset[str]


@cache
def _parse(path: Path) -> _Module:
    """Comments, docstrings and layout leave the digest as it is."""
    tree, imports = ast.parse(path.read_bytes()), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = (
                f"offramp.{path.parent.name}.{node.module or ''}".rstrip(".") if node.level else node.module
            )
            imports.update([str(base), *(f"{base}.{alias.name}" for alias in node.names)])
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
    digest = hashlib.sha256(ast.dump(tree).encode())
    for template in sorted(path.parent.glob("templates/*")) if "jinja2" in imports else ():
        digest.update(template.read_bytes())
    if path.parent.name == "agent":
        # Its runtimes are the device's own, and each matters only to the jobs that measure it.
        imports = {name for name in imports if name.startswith("offramp.")}
    return _Module(digest.hexdigest(), frozenset(imports))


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
    modules, waiting, outside = {"": _parse(script)}, list(_parse(script).imports), set()
    while waiting:
        name = waiting.pop()
        path = SOURCE_ROOT.joinpath(*name.split(".")).with_suffix(".py")
        if not name.startswith("offramp."):
            outside.add(name.partition(".")[0])
        elif name not in modules and not name.startswith("offramp.workflow") and path.is_file():
            modules[name] = _parse(path)
            waiting += modules[name].imports
    digest = hashlib.sha256("".join(modules[name].digest for name in sorted(modules)).encode())
    versions = {k: v for name in outside.intersection(LIBRARIES) for k, v in installed_versions(name).items()}
    return digest.hexdigest(), versions
