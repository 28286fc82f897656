"""A project with a small sample of images, for a first look."""

import shutil
from pathlib import Path

from offramp.errors import OfframpError
from offramp.home import HOME


def require_absent(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise OfframpError(f"{path} exists already, and was left as it is. Name another folder.")


def init_sample(folder: Path) -> str:
    config, data = folder / "config.yaml", folder / "data/fashion-sample"
    require_absent(config, data)
    data.mkdir(parents=True)
    for name in ("fashion-sample.npz", "LICENSE"):
        shutil.copyfile(HOME / "config/data" / name, data / name)
    demo = (HOME / "config/demo.yaml").read_text("utf-8")
    config.write_text(demo.replace("config/data/", "data/fashion-sample/"), "utf-8")
    return f"Wrote {config} and sample images. Next, in that folder: offramp run"
