"""Time and weigh the preparing of many photos at 224 pixels: python benchmarks/preparing.py FOLDER WORK

FOLDER has a folder for each class. A tenth of the classes is prepared first, and then all of them.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from offramp.config.dataset import Source
from offramp.jobs.data.prepare import prepare
from offramp.stored import read_json


def measure(classes: list[Path], work: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = str(os.cpu_count())
    with tempfile.TemporaryDirectory(dir=work) as photos, tempfile.TemporaryDirectory(dir=work) as out:
        for folder in classes:
            Path(photos, folder.name).symlink_to(folder.absolute())
        start = time.perf_counter()
        prepare(Path(out), "photos", Source(path=photos, source_size=224), 0)
        count = sum(read_json(Path(out, "dataset.json"))["images"].values())
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count:,} photos: {time.perf_counter() - start:.1f} s, {peak_mb:.0f} MB at the peak")


if __name__ == "__main__":
    every = sorted(Path(sys.argv[1]).iterdir())
    for some in (every[::10], every):
        (process := multiprocessing.Process(target=measure, args=[some, Path(sys.argv[2])])).start()
        process.join()
