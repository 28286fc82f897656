"""Start a project, and start Snakemake in it."""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

from offramp.config.load import read_yaml
from offramp.errors import OfframpError
from offramp.home import HOME

SNAKEFILE = HOME / "Snakefile"


def init(folder: Path) -> str:
    config, data = folder / "config.yaml", folder / "data/fashion-sample"
    for path in (config, data):
        if path.exists():
            raise OfframpError(f"{path} exists already, and was left as it is. Name another folder.")
    data.mkdir(parents=True)
    for name in ("fashion-sample.npz", "LICENSE"):
        shutil.copyfile(HOME / "config/data" / name, data / name)
    demo = (HOME / "config/demo.yaml").read_text("utf-8")
    config.write_text(demo.replace("config/data/", "data/fashion-sample/"), "utf-8")
    return f"Wrote {config} and sample images. Next, in that folder: offramp run"


def launch(config: Path, arguments: list[str]) -> NoReturn:
    read_yaml(config)
    shipped = {"slurm": str(HOME / "profiles/slurm")}
    arguments = [
        shipped.get(word, word) if flag == "--profile" else word
        for flag, word in zip(["", *arguments], arguments, strict=False)
    ]
    on_cluster = any(word.startswith(("--profile", "--executor")) for word in arguments)
    # Options that take a list come first, so that the user's targets are not read as part of one.
    command = [
        "--configfile",
        str(config),
        *([] if on_cluster else ["--cores", "all"]),
        "--snakefile",
        str(SNAKEFILE),
    ]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *command, *arguments])
