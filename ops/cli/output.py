"""Make stdout and stderr drop what can't be written, so that a closed pipe never changes how a run ends."""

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


def ignore_output_errors() -> None:
    """Replace stdout and stderr with streams that never raise. Nothing is lost: run.log and the report have it."""
    sys.stdout = _lossy(sys.stdout)
    sys.stderr = _lossy(sys.stderr)


def _lossy(stream: TextIO | None) -> TextIO:
    if stream is None:  # the command was started with this stream closed
        return io.StringIO()
    raw = _Lossy(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, errors="backslashreplace", line_buffering=True)
