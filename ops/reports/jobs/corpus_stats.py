"""The report of a corpus-stats run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from ops.errors import OpsError
from ops.jobs.corpus_stats.compare import COUNTERS
from ops.jobs.corpus_stats.quality import CHECKS
from ops.jobs.corpus_stats.store import FOLDER
from ops.reports.blocks import Block, Command, Grid, Section, Text, listing
from ops.reports.charts import bars
from ops.reports.snapshot import Snapshot, documents, open_snapshot, places
from ops.runs.folder import RunFolder
from ops.runs.result import Cell, Result

TITLE = "Corpus stats"
ROWS_SHOWN, FINDINGS_SHOWN = 10, 3

Part = Callable[[Snapshot], Iterable[Block | None]]


@lru_cache(maxsize=1)
def _opened(folder: Path, started_at: datetime) -> Snapshot:
    """Read once for all sections. The start tells apart two runs that used the same folder."""
    return open_snapshot(folder)


def _from_snapshot(*parts: Part) -> Callable[[Result, RunFolder], Iterator[Block | None]]:
    def section(result: Result, folder: RunFolder) -> Iterator[Block | None]:
        if result.counters.get("documents") is None:
            return
        try:
            snapshot = _opened(folder.path, result.started_at)
        except OpsError as error:
            yield Text(f"This can't be shown. {error}")
            return
        for part in parts:
            yield from part(snapshot)

    return section


def _first(count: int, grid: Grid | None) -> Grid | None:
    return grid and replace(grid, rows=grid.rows[:count])


def changes(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    if not (counted := result.counters.get("changes")):
        return
    earlier = result.details["earlier"]
    yield Text(f"Since the snapshot of {datetime.fromisoformat(earlier['taken_at']):%Y-%m-%d %H:%M} UTC.")
    rows: list[list[Cell]] = []
    for name in ("projects", "documents", "chunks"):
        kinds = [counted[name][kind] if name in counted else "" for kind in COUNTERS]
        rows.append([name.capitalize(), earlier["counts"][name], result.counters[name], *kinds])
    yield Grid("", ["", "Then", "Now", *(kind.replace("_", " ").capitalize() for kind in COUNTERS)], rows)
    for name in ("projects", "documents"):
        yield bars(f"Changed {name}, by column", result.details["changed_columns"][name])
        yield _first(ROWS_SHOWN, listing(result, f"changed_{name}"))


def projects(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    yield _first(ROWS_SHOWN, listing(result, "documents_by_project"))
    yield from _from_snapshot(places.places)(result, folder)


def quality(result: Result, folder: RunFolder) -> Iterator[Block | None]:
    if not (found := result.counters.get("quality")):
        return
    clean_last = sorted(CHECKS, key=lambda name: found[name] == 0)
    yield Grid("", ["Check", "Found"], [[CHECKS[name], found[name]] for name in clean_last])
    for name in CHECKS:
        yield _first(FINDINGS_SHOWN, listing(result, name))


def the_snapshot(result: Result, folder: RunFolder) -> Iterator[Block]:
    counters = result.counters
    if counters.get("documents") is None:
        return
    total, for_chunks = counters["request_charge"], counters["chunk_request_charge"]
    cost = f"Taking the snapshot cost {total:,.0f} request units (RU)."
    if for_chunks is None:
        yield Text(f"{cost} Chunks weren't counted.")
    else:
        yield Text(f"{cost} Counting chunks cost {for_chunks:,.0f} RU of that, which --skip-chunks saves.")
    if result.parameters.get("snapshot"):
        yield Text("This run only opened it, which cost nothing.")
    yield Text("The snapshot has no document text and no contact details, but it does name rows that aren't public.")
    code = f"from ops.reports.snapshot import open_snapshot; s = open_snapshot({str(folder.path / FOLDER)!r})"
    yield Command("Copy the folder anywhere. This gives s.projects, s.documents and s.chunks as DataFrames:", code)


SECTIONS: dict[str, Section] = {
    "At a glance": _from_snapshot(documents.at_a_glance),
    "Changes": changes,
    "Projects": projects,
    "Documents": _from_snapshot(documents.years, documents.kinds),
    "Files": _from_snapshot(documents.files),
    "Visibility": _from_snapshot(documents.visibility),
    "Search coverage": _from_snapshot(documents.extraction, documents.stamps),
    "Data quality": quality,
    "The snapshot": the_snapshot,
}
