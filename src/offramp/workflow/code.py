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
    *("botorch", "jinja2", "keras", "numpy", "onnx", "onnxruntime", "onnxslim"),
    *("scipy", "tensorflow", "tf2onnx", "torch"),
)
"""Those whose version can change a result."""


RUN_PY = "offramp.agent.run"
"""Bundles need it to be one file, so it has several jobs. Others depend only on what they take from it."""


@dataclass(frozen=True)
class _Module:
    tree: ast.Module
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
            imports.update(f"{base}.{alias.name}" for alias in node.names)
            imports.update({str(base)} - {RUN_PY})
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
    return _Module(tree, digest.hexdigest(), frozenset(imports))


def _definition(path: Path, name: str) -> _Module:
    """Return one top-level name of run.py, which "imports" the others that it uses."""

    def names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
        return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}

    body = [
        statement
        for statement in _parse(path).tree.body
        if getattr(statement, "name", None) == name
        or (isinstance(statement, ast.Assign | ast.AnnAssign) and name in names(statement, ast.Store))
    ]
    tree = ast.Module(body, [])
    used = frozenset(f"{RUN_PY}.{other}" for other in names(tree, ast.Load))
    return _Module(tree, hashlib.sha256(ast.dump(tree).encode()).hexdigest(), used)


@cache
def _source(name: str) -> _Module | None:
    module, _, last = name.rpartition(".")
    path = SOURCE_ROOT.joinpath(*(RUN_PY if module == RUN_PY else name).split(".")).with_suffix(".py")
    if name.startswith("offramp.workflow") or not path.is_file():
        return None
    return _definition(path, last) if module == RUN_PY else _parse(path)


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
        if not name.startswith("offramp."):
            outside.add(name.partition(".")[0])
        elif name not in modules and (module := _source(name)):
            modules[name] = module
            waiting += module.imports
    digest = hashlib.sha256("".join(modules[name].digest for name in sorted(modules)).encode())
    versions = {k: v for name in outside.intersection(LIBRARIES) for k, v in installed_versions(name).items()}
    return digest.hexdigest(), versions
