"""Unpack a zip or tar archive, within limits and only into its own folder."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from offramp.data.walking import MAX_FILES
from offramp.errors import OfframpError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_UNPACKED_GIB, MAX_RATIO, FREE_RATIO_BYTES = 256, 1000, 2**30
Member = tuple[str, Callable[[], IO[bytes] | None]]
_UTF8_NAME = 0x800


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and path.is_file()


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without the flag that says so."""
    if info.flag_bits & _UTF8_NAME:
        return info.filename
    name = info.filename.encode("cp437").decode(errors="replace")
    return info.filename if "\ufffd" in name else name


def _members(path: Path, check: Callable[[int, int], None]) -> Iterator[Member]:
    """`check` gets the bytes and files that are known of so far. A zip file tells them all at once."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [info for info in archive.infolist() if not _zip_name(info).endswith(("/", "\\"))]
            check(sum(info.file_size for info in files), len(files))
            yield from ((_zip_name(info), partial(archive.open, info)) for info in files)
        return
    with tarfile.open(path) as tar:
        size = 0
        for count, member in enumerate(tar):
            check(size := size + member.size, count + 1)
            if member.issym():
                raise OfframpError(f"{member.name} in it is a link. Pack the files themselves, with tar -h.")
            if not member.isdir():
                yield member.name, partial(tar.extractfile, member)


def unpack(path: Path, folder: Path) -> None:
    free = shutil.disk_usage(folder).free
    most = min(MAX_UNPACKED_GIB * 2**30, max(MAX_RATIO * path.stat().st_size, FREE_RATIO_BYTES))

    def check(size: int, count: int) -> None:
        if size > most or count > MAX_FILES:
            raise OfframpError(
                f"{path} is past the limit of {MAX_FILES:,} files, {MAX_UNPACKED_GIB} GiB unpacked, or "
                f"{MAX_RATIO} times its own size. Unpack it yourself, and name the folder."
            )
        if size > free:
            raise OfframpError(f"{path} unpacks to more than the {free / 2**30:.1f} GiB that are free.")

    try:
        for name, read in _members(path, check):
            relative = PurePosixPath(name.replace("\\", "/"))
            if relative.is_absolute() or ".." in relative.parts:
                raise OfframpError(f"{name} in {path} points outside the archive. Pack it with plain paths.")
            if source := read():
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                with source, (folder / relative).open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (
        *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError),
        *(KeyError, RuntimeError, FileExistsError, IsADirectoryError, NotADirectoryError),
    ) as error:
        raise OfframpError(f"{path} is damaged, encrypted or not an archive: {error}") from error
