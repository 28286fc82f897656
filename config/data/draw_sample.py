"""Draw the demo's sample of Fashion-MNIST: `python draw_sample.py [FOLDER]`.

FOLDER holds the four IDX files. The default is where Debian's dataset-fashion-mnist puts them.
"""

import sys
from pathlib import Path

import numpy as np

from offramp.data.arrays.public import FASHION_CLASSES, IDX_FILES, read_idx_files
from offramp.data.splits import stratified

TRAIN_IMAGES, HELD_OUT_IMAGES = 7_000, 7_000

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
arrays = read_idx_files([folder / name for name in IDX_FILES.values()], FASHION_CLASSES)
for split, count in {"train": TRAIN_IMAGES, "test": HELD_OUT_IMAGES}.items():
    labels = arrays[f"y_{split}"]
    taken, _ = stratified(labels, count / len(labels), seed=0)
    arrays[f"x_{split}"], arrays[f"y_{split}"] = arrays[f"x_{split}"][taken], labels[taken]
np.savez_compressed(Path(__file__).with_name("fashion-sample.npz"), **arrays)
