"""Start Snakemake in a project."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from offramp.config.load import read_yaml
from offramp.home import HOME

_OF_PLAIN_RUNS = {
    *("--cores", "-c", "--jobs", "-j", "--resources", "--set-threads", "--config", "-C"),
    *("--force", "-f", "--forceall", "-F", "--forcerun", "-R", "--until", "-U", "--omit-from", "-O"),
    *("--keep-going", "-k", "--rerun-incomplete", "--ri", "--"),
}
"""With any other option, such as -n or --profile, what Snakemake prints is wanted."""


def launch(config: Path, arguments: list[str], verbose: bool = False) -> NoReturn:
    read_yaml(config)
    shipped = {"slurm": str(HOME / "profiles/slurm")}
    arguments = [
        shipped.get(word, word) if flag == "--profile" else word
        for flag, word in zip(["", *arguments], arguments, strict=False)
    ]
    on_cluster = any(word.startswith(("--profile", "--executor")) for word in arguments)
    cores = [] if on_cluster else ["--cores", "all"]
    # Options that take a list come first, so that the user's targets are not read as part of one.
    command = ["--configfile", str(config), *cores, "--snakefile", str(HOME / "Snakefile"), *arguments]
    options = {word.partition("=")[0].rstrip("0123456789") for word in arguments if word.startswith("-")}
    if verbose or not options <= _OF_PLAIN_RUNS:
        os.execv(sys.executable, [sys.executable, "-m", "snakemake", *command])
    from offramp.terminal.following import run_quietly

    run_quietly(command)
