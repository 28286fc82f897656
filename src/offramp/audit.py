"""Say whether new images are like those that a bundle's promise was proven on."""

from pathlib import Path

from offramp.agent.run import Audit, Cascade, read_image


def audit(bundle: Path, images: list[Path]) -> int:
    counter = Audit(cascade := Cascade(bundle))
    for path in images:
        counter(read_image(path, cascade.shape, cascade.framing))
    print(*counter.unusual(), sep="\n")
    return int(bool(counter.unusual()))
