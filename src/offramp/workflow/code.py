"""Digest the code and data files that a script uses, and name the libraries that it imports."""

import ast
import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from offramp.digests import file_digest
from offramp.home import HOME

SOURCE_ROOT = Path(__file__).parents[2]
CACHE = Path(".snakemake/offramp/code")
_PARSER = sys.version.encode() + Path(__file__).read_bytes()
WITHOUT_EFFECT = {"filelock", "platformdirs", "tqdm"}
"""Libraries whose version cannot change a result. Every other one that a job imports counts."""
RUNNER = {f"offramp.workflow.{name}" for name in ("job", "reuse", "costly_products")}
"""These decide whether a job runs, and not what it makes."""
RUN_PY = "offramp.agent.run"
"""Bundles need it to be one file, so it has several jobs. Others depend only on what they take from it."""
LOADS_BY_NAME = (
    "offramp.agent.serve",
    "offramp.agent.sensors",
    "offramp.devices.meters",
    "offramp.sources.convert",
)
"""These start the modules beside them by name, with no import statement."""


class _Part(NamedTuple):
    digest: str
    imports: list[str]
    files: list[str]
    """Those that it names as `HOME / "..."`."""


def _part(trees: list[ast.AST], package: str, more_imports: set[str]) -> _Part:
    imports, files = set(more_imports), set[str]()
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Import():
                imports.update(alias.name for alias in node.names)
            case ast.ImportFrom():
                base = resolve_name("." * node.level + (node.module or ""), package)
                imports.update(base if alias.name == "*" else f"{base}.{alias.name}" for alias in node.names)
            case ast.Call(
                ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(str(name))]
            ):
                imports.add(name)
            case ast.BinOp(ast.Name("HOME"), ast.Div(), ast.Constant(str(name))):
                files.add(name)
    if package == "offramp.agent":
        # The agent's runtimes are the device's own, and each matters only to the jobs that measure it.
        imports = {name for name in imports if name.startswith("offramp.")}
    digest = hashlib.sha256("".join(map(ast.dump, trees)).encode()).hexdigest()
    return _Part(digest, sorted(imports), sorted(files))


def _parse(source: bytes, module: str, package: str) -> dict[str, _Part]:
    """Return the whole module under "". In run.py, each top-level name also "imports" those that it uses.

    Comments, docstrings and layout leave the digests as they are.
    """
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
    statements: dict[str, list[ast.AST]] = {}
    for statement in tree.body if module == RUN_PY else ():
        for name in _defined_by(statement):
            statements.setdefault(name, []).append(statement)
    parts = {"": _part([tree], package, set())}
    for name, trees in statements.items():
        used = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
        parts[name] = _part(trees, package, {f"{RUN_PY}.{other}" for other in used})
    return parts


def _defined_by(statement: ast.stmt) -> set[str]:
    """Return the top-level names that a statement binds, or may change as `TABLE[key] = value` does."""
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Import() | ast.ImportFrom():
            return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        case ast.If(test=ast.Compare(left=ast.Name("__name__"))):
            return set()
    targets = (
        statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", statement)]
    )
    return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}


def _remembered(key: bytes, compute: Callable[[], Any]) -> Any:
    """Parsing, and listing the libraries, would be much of a run that has nothing to do."""
    entry = CACHE / hashlib.sha256(_PARSER + key).hexdigest()
    with suppress(OSError, ValueError):
        return json.loads(entry.read_bytes())
    value = compute()
    CACHE.mkdir(parents=True, exist_ok=True)
    entry.write_text(json.dumps(value))
    return value


@cache
def _parts(path: Path, module: str) -> dict[str, _Part]:
    source, is_package = path.read_bytes(), path.name == "__init__.py"
    package = module if is_package else module.rpartition(".")[0]
    parsed = _remembered(f"{module} {package} ".encode() + source, lambda: _parse(source, module, package))
    parts = {name: _Part(*part) for name, part in parsed.items()}
    if module in LOADS_BY_NAME:
        parts[""].imports.extend(f"{package}.{other.stem}" for other in path.parent.glob("[!_]*.py"))
    places = [HOME / name for name in parts[""].files]
    if is_package:
        # A package's data is whatever else lies in its folder, such as templates.
        others = (place for place in path.parent.iterdir() if not (place / path.name).exists())
        places += sorted(place for place in others if place.suffix != ".py" and place != HOME)
    parts[""] = parts[""]._replace(digest=parts[""].digest + "".join(map(_data_digest, places)))
    return parts


def _data_digest(place: Path) -> str:
    if place.name.startswith((".", "__pycache__")) or place.name.endswith("~") or not place.exists():
        return ""
    return (
        "".join(map(_data_digest, sorted(place.iterdir())))
        if place.is_dir()
        else place.name + file_digest(place)
    )


@cache
def _source(name: str) -> _Part | None:
    module, _, last = name.rpartition(".")
    module, last = (module, last) if module == RUN_PY else (name, "")
    place = SOURCE_ROOT.joinpath(*module.split("."))
    files = [path for path in (place / "__init__.py", place.with_suffix(".py")) if path.is_file()]
    return _parts(files[0], module).get(last) if files and name not in RUNNER else None


@cache
def _distributions() -> dict[str, list[str]]:
    """Return the installed distributions that give each importable name."""
    installed = [path.name for folder in sys.path for path in sorted(Path(folder).glob("*-info"))]
    return _remembered(os.fsencode(" ".join(installed)), packages_distributions)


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
    modules = {"": _parts(script, "")[""]}
    waiting, seen = list(modules[""].imports), set[str]()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        # Importing a name also runs the module and the packages that hold it.
        holder = name.rpartition(".")[0]
        waiting += [RUN_PY.rpartition(".")[0] if holder == RUN_PY else holder] if holder else []
        if name.partition(".")[0] == "offramp" and (module := _source(name)):
            modules[name] = module
            waiting += module.imports
    digest = hashlib.sha256("".join(modules[name].digest for name in sorted(modules)).encode())
    libraries = seen - WITHOUT_EFFECT - {"offramp"}
    names = (one for library in libraries for one in _distributions().get(library, ()))
    return digest.hexdigest(), {k: v for name in names for k, v in installed_versions(name).items()}
