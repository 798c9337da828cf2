"""Render a run folder as one HTML file, which needs no other file and no network."""

from __future__ import annotations

import base64
import hashlib
import importlib
import os
import traceback
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from ops.errors import Refused
from ops.reports import common, formatting
from ops.reports.blocks import Block, Grid, Section, Selection, Text
from ops.reports.charts import label
from ops.reports.embedding import MAX_REPORT_BYTES, Embedded, embed
from ops.reports.history import History, Link, has_index
from ops.reports.lists import KIND_OF_CHANGE, UNSHOWN_COLUMNS, WholeList
from ops.reports.verdict import ending_of, judge
from ops.runs.catalog import JOBS, CatalogEntry
from ops.runs.files import replace_file
from ops.runs.folder import RunFolder
from ops.runs.origin import open_notebook
from ops.runs.outcome import JobOutcome, SavedRun
from ops.runs.parameters import did_you_mean
from ops.runs.result import Result

NOTICE_BYTES = 10_000  # kept free for saying which lists were cut
MAX_FOLDED_ROWS = 200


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
    "label": label,
    "mode": _mode,
    "href": lambda file, folder: quote(os.fsencode(os.path.relpath(file, folder))),
    "kind": lambda block: type(block).__name__,
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}
_templates.tests["numeric"] = formatting.is_numeric
_templates.globals |= {"KIND_OF_CHANGE": KIND_OF_CHANGE, "UNSHOWN_COLUMNS": UNSHOWN_COLUMNS}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def _catalog_entry(job: str) -> CatalogEntry:
    if job not in JOBS:
        raise Refused(f"This demi-ops has no job named {job}.")
    return JOBS[job]


def report_module(job: str) -> ModuleType:
    """Import the module that has the job's SECTIONS, and its OUTCOME model."""
    _catalog_entry(job)
    return importlib.import_module(f"ops.reports.jobs.{job}")


def sections_of(job: str) -> dict[str, Section]:
    return {**report_module(job).SECTIONS, **common.SECTIONS}


def blocks_of(title: str, result: Result, folder: RunFolder) -> Iterator[Block]:
    """Yield the blocks of the section with this title, if the job has such a section."""
    if section := sections_of(result.job).get(title):
        # The common sections can be read even when the job's outcome is damaged.
        outcome = JobOutcome() if title in common.SECTIONS else report_module(result.job).OUTCOME.of(result)
        yield from filter(None, section(SavedRun(folder, result, outcome)))


@dataclass(frozen=True)
class RenderedSection:
    """A section as HTML. After a fault, `html` has the blocks that came before the fault."""

    html: Markup
    fault: str = ""
    lists: Sequence[WholeList] = ()


def show_section(
    title: str,
    result: Result,
    folder: RunFolder,
    *,
    for_a_notebook: Callable[[Block], Block] | None = None,
    listed_above: Container[str] = (),
) -> RenderedSection:
    """Render one section. A fault is returned and not raised, so that the other sections can still be read.

    A notebook gives `for_a_notebook`, which rewords each block.
    """
    if title not in sections_of(result.job):
        raise Refused(f"The report has no section {title!r}. {did_you_mean(title, sections_of(result.job))}")
    notebook_folder = folder.path if for_a_notebook else None
    parts = []
    lists = []
    fault = ""
    try:
        for block in blocks_of(title, result, folder):
            shown = for_a_notebook(block) if for_a_notebook else block
            if not (isinstance(block, Grid) and block.name):
                parts.append(render("block.html", block=shown, folder=notebook_folder))
                if for_a_notebook and open_notebook(os.environ):
                    parts += _rows_behind_counts(block, result, folder)
            elif block.name in listed_above:
                pointer = Text(f"{block.title}: {block.total_rows:,}, listed above.", Selection(block.name))
                parts.append(render("block.html", block=pointer, folder=notebook_folder))
            else:
                whole = WholeList(block, result, folder.path)
                rows = whole.first_rows(for_print=not for_a_notebook)
                parts.append(render("list.html", list=whole, rows=rows, folder=notebook_folder))
                lists.append(whole)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__}: {error!s:.200} ({Path(place.filename).name}, line {place.lineno})"
    return RenderedSection(Markup("".join(parts)), fault, lists)


def _rows_behind_counts(block: Block, result: Result, folder: RunFolder) -> Iterator[str]:
    """Render, folded, the rows that each of a table's counts links to. A notebook has no script to filter a list."""
    if not isinstance(block, Grid):
        return
    lists: dict[str, WholeList] = {}
    for (number, place), selection in block.opens.items():
        if selection.where:
            if selection.name not in lists:
                lists[selection.name] = WholeList(_list_named(selection.name, result, folder), result, folder.path)
            rows, total = lists[selection.name].rows_where(selection.where, MAX_FOLDED_ROWS)
            labels = [cell for cell in block.rows[number][: min(place, 2)] if isinstance(cell, str)]
            label = " · ".join(labels) or block.columns[place]
            if rows:
                yield render("cell_rows.html", label=label, list=lists[selection.name], rows=rows, total=total)


def _list_named(name: str, result: Result, folder: RunFolder) -> Grid:
    blocks = (block for title in sections_of(result.job) for block in blocks_of(title, result, folder))
    return next(block for block in blocks if isinstance(block, Grid) and block.name == name)


def heading(result: Result, folder: RunFolder, links: Sequence[Link] = ()) -> dict[str, Any]:
    """Return the values that the first screen's template needs. `links` lead to the run's related runs."""
    return {"result": result, "verdict": judge(result, folder, links), "title": _catalog_entry(result.job).title}


def write_report(folder: RunFolder, history: History | None = None) -> None:
    """Write the run's report.html. Give `history` if the runs around this one have been read already."""
    result = folder.load()
    links = (history or History.around(folder)).links_of(folder)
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
        "stamp": _stamp(result, folder, links),
        "links": links,
        "folder": folder.path,
        "has_index": has_index(folder),
        **heading(result, folder, links),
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


def has_final_report(folder: RunFolder, history: History | None = None) -> bool:
    """Say whether the run has ended, and its report shows its result and its related runs as they are now."""
    result = folder.load()
    if ending_of(result, folder) == "running" or not folder.report_file.exists():
        return False
    links = (history or History.around(folder)).links_of(folder)
    with folder.report_file.open(encoding="utf-8", errors="replace") as report:
        return f'"{_stamp(result, folder, links)}"' in report.read(1024)


def _stamp(result: Result, folder: RunFolder, links: Sequence[Link]) -> str:
    """Return the text by which a report's head names the state of the run that it shows."""
    stamp = f"{ending_of(result, folder)} cut_off={result.cut_off} saved_at={result.saved_at}"
    related = repr([(link.relation, link.run.path.name, link.page.name) for link in links])
    return f"{stamp} links={hashlib.sha256(related.encode()).hexdigest()[:12]}" if links else stamp
