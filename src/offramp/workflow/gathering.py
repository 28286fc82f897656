"""Gather a model's products for one device under one name, which keeps Snakemake's graph small."""

from pathlib import Path

from offramp.stored import read_json, write_json


def gather(out: Path, data: Path, levels: list[Path], costs: list[Path], scores: list[Path]) -> None:
    folders = {"data": [data], "levels": levels, "costs": costs, "scores": scores}
    write_json(out / "gathered.json", {name: list(map(str, paths)) for name, paths in folders.items()})


def gathered(folders: list[Path]) -> dict[str, list[Path]]:
    """Return the products that some gathering jobs name, by kind."""
    found: dict[str, set[Path]] = {}
    for folder in folders:
        for name, paths in read_json(folder / "gathered.json").items():
            found.setdefault(name, set()).update(map(Path, paths))
    return {name: sorted(paths) for name, paths in found.items()}
