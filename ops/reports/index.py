"""Write index.html, which lists the runs in a folder, and keep it and the reports up to date."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from ops.errors import OpsError
from ops.reports.history import History, has_index, page_of
from ops.reports.html import has_final_report, heading, render, write_report
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder, folders_in, runs_in


def write_index(root: Path) -> Path:
    """Write the index of the runs under `root`, newest first. A folder that can't be read is named below them."""
    history = History(runs_in(root))
    runs: dict[str, dict[str, Any]] = {}
    unreadable = {}
    for folder in folders_in(root):
        try:
            result, links = folder.load(), history.links_of(folder)
            runs[folder.path.name] = {
                "page": page_of(folder),
                "links": links,
                "holds_the_only_text": history.holds_the_only_text(folder, result),
                **heading(result, folder, links),
            }
        except Exception as error:
            unreadable[folder.path.name] = str(error)
    newest_first = dict(sorted(runs.items(), key=lambda run: run[1]["result"].started_at, reverse=True))
    page = render("index.html", root=root, runs=newest_first, unreadable=unreadable)
    replace_file(root / "index.html", page.encode(errors="backslashreplace"))
    return root / "index.html"


def refresh_index(folder: RunFolder) -> None:
    """Write the index that lists this run, if there is to be one."""
    if has_index(folder):
        write_index(folder.path.parent)


def publish(folder: RunFolder) -> None:
    """Bring up to date the run's report, the reports of its related runs, and the index."""
    update_reports(folder)
    refresh_index(folder)


def update_reports(folder: RunFolder) -> None:
    """Write the run's report, and those of its related runs, where they are out of date."""
    history = History.around(folder)
    if not has_final_report(folder, history):
        write_report(folder, history)
    for link in history.links_of(folder):
        with suppress(OSError, OpsError):  # the folder may be another user's
            if link.run.report_file.exists() and not has_final_report(link.run):
                write_report(link.run)
