"""The one rule for the command's output: what can't be shown is dropped, and never changes how a run ends."""

from __future__ import annotations

import io
import sys
from typing import Any, TextIO


class _Lossy(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:  # the pipe's reader has ended, the terminal has hung up, or the disk is full
            return len(data)


def outlive_the_reader() -> None:
    """Replace stdout and stderr with streams that never raise. run.log and the report have all that they show."""
    sys.stdout = _lossy(sys.stdout)
    sys.stderr = _lossy(sys.stderr)


def _lossy(stream: TextIO | None) -> TextIO:
    if stream is None:  # the command was started with it closed
        return io.StringIO()
    raw = _Lossy(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, errors="backslashreplace", line_buffering=True)
