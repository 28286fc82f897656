"""Time the recommendation on generated scores, with many classes and with many models.

python benchmarks/recommending.py
"""

import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from offramp.proof.evidence import Validation
from support.generated import recommendation, scores_of, separate_models

CASES = [(8, 10, 5000), (8, 1000, 5000), (8, 1000, 25_000), (20, 10, 5000), (20, 100, 5000)]

for levels, classes, images in CASES:
    strengths = {f"level{i}": (3 + 3 * i / (levels - 1)) * classes**0.1 for i in range(levels)}
    table = separate_models({name: 30 ** (i / (levels - 1)) for i, name in enumerate(strengths)})
    scores, start = scores_of(strengths, images, 0, classes), time.perf_counter()
    tables = {("onnxruntime", "fp32"): (table, scores)}
    result = recommendation(tables, Validation(scores, images // 5), f"level{levels - 1}")
    print(
        f"{levels} models, {classes:,} classes, {images:,} images: {time.perf_counter() - start:.1f} s, "
        f"for a plan at {result.chosen.cost / result.reference_cost:.1%} of the cost"
    )
