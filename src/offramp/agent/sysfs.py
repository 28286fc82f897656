"""Read the kernel's files."""

import os
from functools import partial
from pathlib import Path


def read(path: Path) -> str:
    """A sleeping sensor answers EAGAIN. This raises OSError for it, where `read_text` raises TypeError."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        data = b"".join(iter(partial(os.read, descriptor, 2**16), b""))
    finally:
        os.close(descriptor)
    return data.decode(errors="replace").strip("\0 \n")


def text_of(path: Path) -> str:
    """Return a file's text, or nothing: which files exist and answer differs from board to board."""
    try:
        return read(path)
    except OSError:
        return ""
