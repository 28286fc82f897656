"""Collect the warnings of earlier jobs, which have long left the terminal."""

from pathlib import Path

from offramp.stored import read_json


def warnings_behind(folders: list[Path]) -> list[str]:
    """Return the warnings of these products and of all that they were made from, the earliest first."""
    seen: set[Path] = set()
    warnings: list[str] = []

    def visit(folder: Path) -> None:
        # A product that nothing needs any more, such as cached features, may have been deleted.
        if folder not in seen and (folder / "job.json").exists():
            seen.add(folder)
            record = read_json(folder / "job.json")
            for source in record["inputs"]:
                visit(Path(source))
            warnings.extend(record.get("warnings", []))

    for folder in folders:
        visit(folder)
    return list(dict.fromkeys(warnings))
