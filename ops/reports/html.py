"""A run folder as one HTML file, which needs no other file and no network."""

from __future__ import annotations

import base64
import hashlib
import importlib
import traceback
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2
from markupsafe import Markup

from ops.errors import Refused
from ops.reports import common, formatting
from ops.reports.blocks import Block, Grid, Section, Selection, Text
from ops.reports.charts import label
from ops.reports.embedding import MAX_REPORT_BYTES, Embedded, embed
from ops.reports.lists import KIND_OF_CHANGE, UNSHOWN_COLUMNS, WholeList
from ops.reports.verdict import ending_of, judge, key_facts
from ops.runs.catalog import JOBS, CatalogEntry
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder
from ops.runs.outcome import JobOutcome, SavedRun
from ops.runs.result import Result

NOTICE_BYTES = 10_000  # kept free for saying which lists were cut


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
    "readable": formatting.readable,
    "as_differences": formatting.as_differences,
    "key_facts": key_facts,
    "label": label,
    "mode": _mode,
    "kind": lambda block: type(block).__name__,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}
_templates.tests["numeric"] = formatting.is_numeric
_templates.globals |= {"KIND_OF_CHANGE": KIND_OF_CHANGE, "UNSHOWN_COLUMNS": UNSHOWN_COLUMNS}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def _listed(job: str) -> CatalogEntry:
    if job not in JOBS:
        raise Refused(f"This demi-ops has no job named {job}.")
    return JOBS[job]


def report_module(job: str) -> ModuleType:
    _listed(job)
    return importlib.import_module(f"ops.reports.jobs.{job}")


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
    lists: Sequence[WholeList] = ()


def show_section(
    title: str,
    result: Result,
    folder: RunFolder,
    *,
    in_notebook: bool = False,
    reword: Callable[[Block], Block] = lambda block: block,
    listed_above: Container[str] = (),
) -> Shown:
    """Render one section. A fault in it is returned and not raised, so that the rest can still be read."""
    section = sections_of(result.job)[title]
    notebook_folder = folder.path if in_notebook else None
    parts = []
    lists = []
    fault = ""
    try:
        for block in map(reword, filter(None, _blocks(title, section, result, folder))):
            if not (isinstance(block, Grid) and block.name):
                parts.append(render("block.html", block=block, folder=notebook_folder))
            elif block.name in listed_above:
                pointer = Text(f"{block.title}: {block.total_rows:,}, listed above.", Selection(block.name))
                parts.append(render("block.html", block=pointer, folder=notebook_folder))
            else:
                whole = WholeList(block, result, folder.path)
                rows = whole.first_rows(for_print=not in_notebook)
                parts.append(render("list.html", list=whole, rows=rows, marked=block.marked, folder=notebook_folder))
                lists.append(whole)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__}: {error!s:.200} ({Path(place.filename).name}, line {place.lineno})"
    return Shown(Markup("".join(parts)), fault, lists)


def heading(result: Result, folder: RunFolder) -> dict[str, Any]:
    """Return the values that the first screen's template needs."""
    return {"result": result, "verdict": judge(result, folder), "title": _listed(result.job).title}


def write_report(folder: RunFolder) -> None:
    result = folder.load()
    titles = list(sections_of(result.job))
    if result.failed_gates:  # otherwise the verdict says that they passed, and the changes matter more
        titles.sort(key=lambda title: title != "Gates")
    sections = {}
    lists: list[WholeList] = []
    for title in titles:
        shown = show_section(title, result, folder, listed_above={each.name for each in lists})
        lists += shown.lists
        if shown.html or shown.fault:
            sections[title] = shown
    values = {
        "sections": sections,
        "has_lists": bool(lists),
        "stamp": _stamp(result, folder),
        **heading(result, folder),
        **_script(),
    }

    def page(data: Embedded) -> bytes:
        return render("report.html", data=data, **values).encode(errors="backslashreplace")

    room = MAX_REPORT_BYTES - NOTICE_BYTES - len(page(embed([], MAX_REPORT_BYTES)))
    replace_file(folder.report_file, page(embed(lists, room)))


def _script() -> dict[str, str]:
    """Return the page's script, and the hash by which its security policy allows that script and no other."""
    script = files("ops.reports").joinpath("templates/report.js").read_text(encoding="utf-8")
    return {
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }


def has_final_report(folder: RunFolder) -> bool:
    """Say whether the run has ended, and its report was made from its result as that is now."""
    result = folder.load()
    if ending_of(result, folder) == "running" or not folder.report_file.exists():
        return False
    with folder.report_file.open(encoding="utf-8", errors="replace") as report:
        return _stamp(result, folder) in report.read(1024)


def _stamp(result: Result, folder: RunFolder) -> str:
    """Return the text by which a report's head names the state of the run that it shows."""
    return f"{ending_of(result, folder)} cut_off={result.cut_off} saved_at={result.saved_at}"
