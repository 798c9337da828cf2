"""Make or remake reports, for `demi-ops render`."""

from __future__ import annotations

import sys
from pathlib import Path

from ops.cli.launch import EXIT_CODES
from ops.reports.dead_runs import complete_if_dead
from ops.reports.history import History
from ops.reports.html import has_final_report, write_report
from ops.reports.index import publish, write_index
from ops.reports.notebook import run_folder_of
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder, folders_in, runs_in
from ops.runs.paths import run_folder_for


def render_path(path: Path) -> int:
    """Make a run's report, or every report in a runs folder. Return the run's exit code, so that 0 means passed."""
    if path.suffix != ".ipynb":
        path = run_folder_for(path)
    if not RunFolder(path).result_file.exists() and folders_in(path):
        return _render_all(path)
    folder = RunFolder(path) if path.is_dir() else run_folder_of(path)
    complete_if_dead(folder)
    write_report(folder)
    publish(folder)
    if path.is_file():
        replace_file(folder.path / "notebook.ipynb", path.read_bytes())
    print(f"Report: {folder.report_file}")
    return EXIT_CODES[folder.load().status]


def _render_all(root: Path) -> int:
    """Make each report that is missing or out of date, and the index. A bad folder is named and passed over."""
    history = History(runs_in(root))
    for folder in folders_in(root):
        try:
            complete_if_dead(folder)
            if not has_final_report(folder, history):
                write_report(folder, history)
        except Exception as error:
            print(f"No report for {folder.path.name}: {error}", file=sys.stderr)
    print(f"Index: {write_index(root)}")
    return 0
