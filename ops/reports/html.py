"""A run folder as one HTML file, with no script and no network."""

from __future__ import annotations

import base64
import importlib
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2
from markupsafe import Markup

from ops.errors import Refused
from ops.reports import common
from ops.reports.blocks import Block, Section
from ops.reports.verdict import judge
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder
from ops.runs.outcome import JobOutcome, SavedRun
from ops.runs.result import Cell, Result


def _readable(cell: Cell) -> str:
    match cell:
        case None:
            return "unknown"
        case bool():
            return "yes" if cell else "no"
        case int():
            return f"{cell:,}"
        case float():
            return f"{cell:,.1f}"
    return cell


def _is_numeric(cells: Iterable[Cell]) -> bool:
    return all(cell is None or cell == "" or type(cell) in (int, float) for cell in cells)


def _duration(result: Result) -> str:
    minutes, seconds = divmod(round(((result.saved_at or result.started_at) - result.started_at).total_seconds()), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _mode(result: Result) -> str:
    if result.live:
        return "live run"
    if "live" in result.parameters:
        return "dry run"
    return "read only" if result.parameters else "not started"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("ops.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "readable": _readable,
    "duration": _duration,
    "mode": _mode,
    "kind": lambda block: type(block).__name__,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}
_templates.tests["numeric"] = _is_numeric


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def report_module(job: str) -> ModuleType:
    try:
        return importlib.import_module(f"ops.reports.jobs.{job}")
    except ModuleNotFoundError as error:
        raise Refused(f"This demi-ops has no job named {job}.") from error


def sections_of(job: str) -> dict[str, Section]:
    return {**report_module(job).SECTIONS, **common.SECTIONS}


def _blocks(title: str, section: Section, result: Result, folder: RunFolder) -> Iterable[Block | None]:
    # The common sections can be read even when the job's outcome is damaged.
    outcome = JobOutcome() if title in common.SECTIONS else report_module(result.job).OUTCOME.of(result)
    return section(SavedRun(folder, result, outcome))


@dataclass(frozen=True)
class Shown:
    """A section as HTML. After a fault it holds what came before, and says so."""

    html: Markup
    fault: str = ""


def show_section(title: str, result: Result, folder: RunFolder, *, in_notebook: bool = False) -> Shown:
    """Never raises for a fault in the section, so that the rest of the report can still be read."""
    section = sections_of(result.job)[title]
    parts = []
    fault = ""
    try:
        for block in filter(None, _blocks(title, section, result, folder)):
            parts.append(render("block.html", block=block, folder=folder.path if in_notebook else None))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__}: {error!s:.200} ({Path(place.filename).name}, line {place.lineno})"
    return Shown(Markup("".join(parts)), fault)


def heading(result: Result, folder: RunFolder) -> dict[str, Any]:
    """What the first screen's template needs."""
    return {"result": result, "verdict": judge(result, folder), "title": report_module(result.job).TITLE}


def write_report(folder: RunFolder) -> None:
    result = folder.load()
    sections = {title: show_section(title, result, folder) for title in sections_of(result.job)}
    if result.failed_gates:  # otherwise the verdict says that they passed, and the changes matter more
        sections = {"Gates": sections["Gates"]} | sections
    filled = {title: shown for title, shown in sections.items() if shown.html or shown.fault}
    page = render("report.html", sections=filled, **heading(result, folder))
    replace_file(folder.report_file, page.encode(errors="backslashreplace"))


def has_final_report(folder: RunFolder) -> bool:
    """Whether the run has ended and its report says how. One that was made while it ran is out of date."""
    status = folder.load().status
    if status == "running" or not folder.report_file.exists():
        return False
    with folder.report_file.open(encoding="utf-8", errors="replace") as report:
        return f"<title>{status.capitalize()}:" in report.read(1024)
