"""Set aside photos at their full size, for trying framings on before any photo is stored."""

import logging
import shutil
from pathlib import Path

import numpy as np

from offramp.config.dataset import Source
from offramp.data.splits import choosing_rows
from offramp.data.splitting import split_up
from offramp.stored import write_json

SAMPLE_IMAGES = 600


def survey(out: Path, name: str, source: Source, seed: int) -> None:
    """Copy design and training photos. There are none to copy if images will be stored as they are."""
    # The prepare job comes upon the same faults, and reports them.
    logging.disable(logging.WARNING)
    try:
        with split_up(name, source, seed, out) as (found, splits, design_images):
            record = {"classes": found.classes, "labels": []}
            if files := found.files:
                files.save_scans(out)
            if files and not files.kept_size:
                design, train = choosing_rows(design_images, len(splits["train"]), SAMPLE_IMAGES)
                rows = np.concatenate([splits["val"][design], splits["train"][train]])
                rows = rows if source.has_labels else np.arange(len(files.paths))
                for at, row in enumerate(rows):
                    shutil.copyfile(files.paths[row], out / f"photo{at}")
                about = {"channels": files.channels, "bit_depth": files.bit_depth}
                record = record | about | {"labels": found.labels[rows].tolist()}  # type: ignore[assignment]
    finally:
        logging.disable(logging.NOTSET)
    write_json(out / "survey.json", record)
