"""The report of a corpus-stats run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from ops.errors import OpsError
from ops.jobs.corpus_stats.compare import Differences
from ops.jobs.corpus_stats.job import CorpusStatsOutcome
from ops.jobs.corpus_stats.lists import CHECKS
from ops.jobs.corpus_stats.store import FOLDER
from ops.reports.blocks import Block, Command, Grid, Section, Selection, Text, listing
from ops.reports.charts import bars
from ops.reports.snapshot import Snapshot, documents, listed, open_snapshot, places
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell

OUTCOME = CorpusStatsOutcome

ROWS_SHOWN = 10
FINDINGS_SHOWN = 3
_LISTED_AS = {
    "added": ["added"],
    "removed": ["removed"],
    "changed": ["changed", "became public", "no longer public"],
    "became_public": ["became public"],
    "no_longer_public": ["no longer public"],
}

View = Callable[[Snapshot], Iterable[Block | None]]


@lru_cache(maxsize=1)
def _opened(folder: Path, started_at: datetime) -> Snapshot:
    """Open the snapshot once for all sections. `started_at` tells apart two runs that used the same folder."""
    return open_snapshot(folder)


def _from_snapshot(*views: View) -> Callable[[SavedRun[CorpusStatsOutcome]], Iterator[Block | None]]:
    def section(run: SavedRun[CorpusStatsOutcome]) -> Iterator[Block | None]:
        if not run.outcome.counted:
            return
        try:
            snapshot = _opened(run.folder.path, run.result.started_at)
        except OpsError as error:
            yield Text(f"This section can't be shown. {error}")
            return
        for view in views:
            yield from view(snapshot)

    return section


def changes(run: SavedRun[CorpusStatsOutcome]) -> Iterator[Block | None]:
    now = run.outcome.counted
    earlier = run.outcome.earlier
    if not (now and now.changes and earlier and run.outcome.changed_columns):
        return
    yield Text(f"Since the snapshot of {earlier.taken_at:%Y-%m-%d %H:%M} UTC.")
    kinds = [kind.replace("_", " ").capitalize() for kind in Differences.model_fields]
    rows: list[list[Cell]] = [
        ["Projects", earlier.counts.projects, now.projects, *dict(now.changes["projects"]).values()],
        ["Documents", earlier.counts.documents, now.documents, *dict(now.changes["documents"]).values()],
        ["Chunks", earlier.counts.chunks, now.chunks, *[""] * len(kinds)],
    ]
    opens = {
        (number, place): Selection(f"changed_{name}", {"Change": _LISTED_AS[kind]})
        for number, name in enumerate(("projects", "documents"))
        for place, (kind, count) in enumerate(now.changes[name], start=3)
        if count and kind in _LISTED_AS
    }
    yield Grid("", ["", "Then", "Now", *kinds], rows, opens=opens)
    for name, columns in run.outcome.changed_columns.items():
        yield bars(f"Changed {name}, by column", columns, opens=partial(_changed_in, name))
        yield listing(run.result, f"changed_{name}", first=ROWS_SHOWN)


def _changed_in(table: str, column: str) -> Selection:
    return Selection(f"changed_{table}", {"Columns": [column]})


def projects(run: SavedRun[CorpusStatsOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "documents_by_project", first=ROWS_SHOWN)
    yield from _from_snapshot(places.places)(run)


def quality(run: SavedRun[CorpusStatsOutcome]) -> Iterator[Block | None]:
    if not run.outcome.counted or not (found := run.outcome.counted.quality):
        return
    clean_last = sorted(CHECKS, key=lambda name: found[name] == 0)
    opens = {(number, 1): Selection(name) for number, name in enumerate(clean_last) if found[name]}
    exposed = [clean_last.index("public_under_non_public")] if found["public_under_non_public"] else []
    yield Grid(
        "", ["Check", "Found"], [[CHECKS[name], found[name]] for name in clean_last], marked=exposed, opens=opens
    )
    for name in CHECKS:
        yield listing(run.result, name, first=FINDINGS_SHOWN)


def the_snapshot(run: SavedRun[CorpusStatsOutcome]) -> Iterator[Block]:
    if not (counts := run.outcome.counted):
        return
    for_chunks = counts.chunk_request_charge
    cost = f"Taking the snapshot cost {counts.request_charge:,.0f} request units (RU)."
    if for_chunks is None:
        yield Text(f"{cost} Chunks weren't counted.")
    else:
        yield Text(f"{cost} Counting chunks cost {for_chunks:,.0f} RU of that, which --skip-chunks saves.")
    if run.result.parameters.get("snapshot"):
        yield Text("This run only opened the snapshot, which cost nothing.")
    yield Text("The snapshot has no document text and no contact details, but it does name rows that aren't public.")
    code = f"from ops.reports.snapshot import open_snapshot; s = open_snapshot({str(run.folder.path / FOLDER)!r})"
    yield Command("Copy the folder anywhere. This gives s.projects, s.documents and s.chunks as DataFrames:", code)


SECTIONS: dict[str, Section] = {
    "At a glance": _from_snapshot(documents.at_a_glance),
    "Changes": changes,
    "Projects": projects,
    "Documents": _from_snapshot(documents.by_project, documents.years, documents.kinds),
    "Files": _from_snapshot(documents.files),
    "Visibility": _from_snapshot(documents.visibility),
    "Search coverage": _from_snapshot(documents.extraction, documents.stamps),
    "Data quality": quality,
    "Every row": _from_snapshot(places.every_project, listed.every_document),
    "The snapshot": the_snapshot,
}
