"""See how a finished project's bundle treats images unlike its own: its confidence, and its audit.

    python benchmarks/unusual.py PROJECT FOREIGN_PHOTOS

The bundle's own images are the test images, which set neither its "unknown" nor what its audit expects.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from draws import Pool
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from offramp.agent.run import Audit, Cascade, read_image
from offramp.data.walking import data_files, is_image
from offramp.graphs.inference import Runner

FOREIGN, AUDITED, AUDITS = 600, 200, 400


class Recorded:
    """A cascade that runs each of its images once, however often it is asked."""

    def __init__(self, cascade: Cascade, images: Any) -> None:
        self.manifest, self.fit, self.images = cascade.manifest, lambda image, _: image, list(images)
        self.answers = {id(image): cascade(image) for image in self.images}

    def __call__(self, image: Any) -> Any:
        return self.answers[id(image)]


def flagged(recorded: Recorded, rng: np.random.Generator) -> float:
    audit, count = Audit(recorded), 0
    for _ in range(AUDITS):
        audit.reset()
        for row in rng.choice(len(recorded.images), AUDITED, replace=False):
            audit(recorded.images[row])
        count += bool(audit.unusual())
    return count / AUDITS


def main(project: Path, foreign: Path) -> None:
    pool = Pool(project)
    cascade, rng = Cascade(pool.bundle), np.random.default_rng(0)
    model = Runner(onnx.load(project / cascade.manifest["usual"]["reference"]["file"]))
    own = np.array(pool.data.test.images)
    files = rng.choice([name for name, _ in data_files(foreign) if is_image(name)], FOREIGN, replace=False)
    colours = [*([level] * 3 for level in range(0, 256, 15)), *rng.integers(256, size=(32, 3))]
    noise = (25, *cascade.shape)
    kinds = {
        "own": own,
        "foreign": np.stack([read_image(foreign / name, cascade.shape, cascade.framing) for name in files]),
        "BGR": own[:FOREIGN, ..., ::-1],
        "flat": np.uint8([np.full(cascade.shape, colour) for colour in colours]),
        "noise": np.uint8([*rng.integers(256, size=noise), *rng.normal(20, 8, noise).clip(0, 255)]),
    }
    print(f"{'Images':<10}{'count':>6}{'AUROC':>8}{'model':>8}{'unknown':>9}{'audits that flag':>18}")
    confidences = {}
    for kind, images in kinds.items():
        recorded = Recorded(cascade, images)
        answers = np.array([answer.probabilities for answer in recorded.answers.values()])
        confidences[kind] = answers.max(axis=1), softmax(model(images)[-1], axis=1).max(axis=1)
        ours, theirs = (
            mannwhitneyu(usual, other).statistic / len(usual) / len(other)
            for usual, other in zip(confidences["own"], confidences[kind], strict=True)
        )
        unknown = np.mean([cascade.label(row) is None for row in answers])
        audits = f"{flagged(recorded, rng):.1%}" if len(images) >= AUDITED else ""
        print(f"{kind:<10}{len(images):6}{ours:8.3f}{theirs:8.3f}{unknown:9.1%}{audits:>18}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
