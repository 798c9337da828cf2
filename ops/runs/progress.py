"""The run's log, and progress with rate and ETA: a bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import logging
import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from ops.runs.origin import open_notebook

LINE_EVERY_S = 2.0
FILE_ONLY = {"is_for_the_file": True}  # as a log call's `extra`


def wants_bar(variables: Mapping[str, str]) -> bool:
    """Say whether to draw progress bars. A kernel has no terminal, so the command sets DEMI_PROGRESS."""
    if chosen := variables.get("DEMI_PROGRESS", "").strip():
        return chosen == "bar"
    return bool(open_notebook(variables)) or sys.stderr.isatty()


def open_log(path: Path, bar: bool) -> logging.Logger:
    """Return a logger for the file and the screen. With a bar, progress lines go only to the file."""
    log = logging.Logger("demi-ops")
    formatter = logging.Formatter("%(asctime)sZ %(message)s", "%Y-%m-%dT%H:%M:%S")
    formatter.converter = time.gmtime
    screen = _Screen(logging.INFO if bar else logging.DEBUG)
    for handler in (logging.FileHandler(path, encoding="utf-8", errors="backslashreplace"), screen):
        handler.setFormatter(formatter)
        log.addHandler(handler)
    screen.addFilter(lambda record: record.exc_info is None and not hasattr(record, "is_for_the_file"))
    return log


class _Screen(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            tqdm.write(self.format(record), file=sys.stdout)
        except (OSError, UnicodeError):
            self.handleError(record)  # a closed terminal must not end a run


class Progress:
    """The progress of one task. Each update is also a safe point: `on_update` raises when the run should stop."""

    def __init__(
        self, label: str, total: int | None, log: logging.Logger, on_update: Callable[[], None], *, bar: bool
    ) -> None:
        self.label = label
        self._total = total
        self._log = log
        self._on_update = on_update
        self.done = 0
        self._logged = 0
        self._started = time.monotonic()
        self._last_line = self._started
        width = min(shutil.get_terminal_size().columns - 1, 100)
        screen = sys.stdout if open_notebook(os.environ) else sys.stderr  # JupyterLab paints stderr red
        self._bar = tqdm(
            desc=label, total=total, file=screen, unit="", mininterval=0.5, ncols=width, leave=False, disable=not bar
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._bar.close()
        if self.done != self._logged:
            self._write_line()

    def page(self, done: int, total: int) -> None:
        """Record that a page has arrived, and always log a line for it."""
        self._total = total
        self._bar.total = total
        self._move_to(done, line=True)

    def reach(self, done: int, total: int) -> None:
        """Record how far another thread has got."""
        self._total = self._bar.total = total
        self.advance(done - self.done)

    def advance(self, count: int = 1) -> None:
        self._move_to(self.done + count, line=time.monotonic() - self._last_line >= LINE_EVERY_S)

    def _move_to(self, done: int, *, line: bool) -> None:
        self._bar.update(done - self.done)
        self.done = done
        if line:
            self._write_line()
        self._on_update()

    def _write_line(self) -> None:
        self._last_line = time.monotonic()
        self._logged = self.done
        rate = self.done / max(self._last_line - self._started, 1e-6)
        if self._total and rate:
            eta = tqdm.format_interval(max(self._total - self.done, 0) / rate)
            self._log.debug(f"{self.label}: {self.done:,} of {self._total:,}, {rate:,.0f}/s, ETA {eta}")
        else:
            self._log.debug(f"{self.label}: {self.done:,}, {rate:,.0f}/s")
