"""What a kernel can learn of the JupyterLab that started it: which files it serves, and what it has saved."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jupyter_core.paths import jupyter_runtime_dir

from ops.clients.decoding import read_json
from ops.errors import OpsError
from ops.runs.origin import open_notebook
from ops.runs.paths import work_folder

RUN_FOLDER_KEY = "demi_ops_run_folder"  # in the metadata of each output that a run displays

Cell = dict[str, Any]


def link_to(file: Path) -> str | None:
    """Return a link to the file for a cell's output, or None if JupyterLab couldn't open it."""
    if not open_notebook(os.environ):
        return None
    with suppress(OpsError, OSError, KeyError):  # another front end has no such file
        server = read_json(Path(jupyter_runtime_dir()) / f"jpserver-{os.environ['JPY_PARENT_PID']}.json")
        if not any(file.is_relative_to(root) for root in (server["root_dir"], Path(server["root_dir"]).resolve())):
            return None
    return quote(os.path.relpath(file))


def saved_notebooks(run_folder: Path) -> Iterator[tuple[Path, float, list[Cell]]]:
    """Yield the path, the time and the cells of this kernel's notebook, if it was saved since the kernel started.

    A kernel isn't told when its notebook is renamed or moved, so any notebook that shows this run counts too.
    """
    if not (name := open_notebook(os.environ)):
        return
    own, work = Path(name).absolute(), work_folder()
    for path in sorted({*own.parent.glob("*.ipynb"), *work.glob("*.ipynb"), *work.glob("[!.]*/*.ipynb")}):
        with suppress(OSError, OpsError, KeyError, TypeError):  # it is being saved, or isn't a notebook
            if (saved_at := path.stat().st_mtime) > _kernel_started_at():
                cells = read_json(path)["cells"]
                if path == own or str(run_folder) in run_folders_shown(cells):
                    yield path, saved_at, cells


def run_folders_shown(cells: list[Cell]) -> list[str]:
    """Return the folders of the runs whose output the cells hold, in the cells' order."""
    outputs = (output for cell in cells for output in cell.get("outputs", []))
    return [folder for output in outputs if (folder := output.get("metadata", {}).get(RUN_FOLDER_KEY))]


def _kernel_started_at() -> float:
    record = logging.makeLogRecord({})  # it knows when logging was imported, which a kernel does as it starts
    return record.created - record.relativeCreated / 1000
