"""List and read the unlabelled images in folders, archives and videos."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offramp.data.archives import is_archive, unpack
from offramp.data.listing import group_finder
from offramp.data.unlabelled.videos import frame_numbers, read_frames
from offramp.data.walking import IMAGE_SUFFIXES, VIDEO_SUFFIXES, data_files, is_image, is_video
from offramp.errors import OfframpError
from offramp.framing.scan import read_file

Image = NDArray[np.uint8]
_AT_ONCE = 64


class Frame(NamedTuple):
    name: str
    """The file's path as the config gives it. A video's frame also has `#` and its number."""
    group: str
    file: Path
    number: int | None = None


@contextmanager
def listed_frames(sources: Sequence[Path], group: str | None, room: Path) -> Iterator[list[Frame]]:
    """Archives are unpacked under `room` for as long as the list is in use."""
    with tempfile.TemporaryDirectory(dir=room) as temporary:
        frames = []
        for index, source in enumerate(sources):
            if is_archive(folder := source):
                (folder := Path(temporary, str(index))).mkdir()
                unpack(source, folder)
            if not (found := list(_frames_in(source, folder, group))):
                raise OfframpError(
                    f"{source} holds no images or videos. They end in "
                    f"{', '.join(IMAGE_SUFFIXES[:1] + IMAGE_SUFFIXES[4:6] + VIDEO_SUFFIXES[:4])} or the like."
                )
            frames += found
        yield list({frame.name: frame for frame in frames}.values())


def _frames_in(source: Path, place: Path, group: str | None) -> Iterator[Frame]:
    group_of = group_finder(group) if group else lambda _: ""
    for relative in [name for name, _ in data_files(place)] if place.is_dir() else [""]:
        name, file = (source / relative).as_posix(), place / relative
        own = group_of(relative)
        own = f"{source}:{own}" if own else name
        if is_video(name):
            yield from (Frame(f"{name}#{number}", own, file, number) for number in frame_numbers(file))
        elif is_image(name):
            yield Frame(name, own, file)


def pixels_of(
    frames: Sequence[Frame], bit_depth: int | None, fit: Callable[[Image], Image]
) -> Iterator[tuple[Frame, Image]]:
    """Yield the frames in order, each with its fitted pixels. A damaged video may yield fewer."""
    with ThreadPoolExecutor(int(os.environ.get("OMP_NUM_THREADS", "1"))) as pool:
        for video, run in groupby(frames, lambda frame: frame.number is not None and frame.file):
            while part := list(islice(run, None if video else _AT_ONCE)):
                images: Iterable[Image]
                if video:
                    images = map(fit, read_frames(video, [frame.number or 0 for frame in part]))
                else:
                    images = pool.map(lambda frame: fit(read_file(frame.file, bit_depth)), part)
                yield from zip(part, images, strict=False)
