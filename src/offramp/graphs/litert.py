from pathlib import Path


class NotConvertible(Exception):
    pass


def convert(file: Path) -> Path:
    raise NotImplementedError
