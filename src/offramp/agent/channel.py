"""The agent's side of the link: marked lines of JSON on standard input and output."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

MARK = b"@offramp "


class Channel:
    def __init__(self) -> None:
        # Runtimes print to standard output, so that now leads to standard error.
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._lock = threading.Lock()

    def send(self, **message: Any) -> None:
        with self._lock:
            self._out.write(MARK + json.dumps(message).encode() + b"\n")
            self._out.flush()


def received(line: bytes) -> dict[str, Any] | None:
    """Return a line's message. Login scripts print lines that have none, and a dropped link cuts one."""
    _, mark, text = line.partition(MARK)
    return json.loads(text) if mark and text.endswith(b"\n") else None
