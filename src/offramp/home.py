"""Where the Snakefile and its folders are: inside the installed package, or at the root of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
HOME = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
