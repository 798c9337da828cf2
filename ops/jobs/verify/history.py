"""Which of our runs changed a row, as far as the journals in the runs folder say."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from ops.engine import Entry, Journal
from ops.errors import Refused
from ops.model.changes import differing_fields
from ops.model.naming import plural
from ops.runs.catalog import JOBS
from ops.runs.outcome import JobOutcome
from ops.runs.result import Part
from ops.runs.run import Run

MAX_FIELDS_NAMED = 6


class EarlierChange(Part):
    when: str
    job: str
    user: str | None
    what: str
    run: str


def earlier_changes(run: Run, container: str, id: str) -> Iterator[EarlierChange]:
    """Yield what each earlier run did to the row, the newest first."""
    for earlier in run.earlier(JobOutcome, *JOBS):
        result, path = earlier.result, earlier.folder.path
        if not Journal.is_in(path):
            continue
        try:
            with closing(Journal.open(path)) as journal:
                what = "; ".join(_changes(journal, container, id, has_passed=result.status == "passed"))
        except Refused as error:
            what = f"unknown: {error}"
        if what:
            when = f"{result.started_at:%Y-%m-%d %H:%M} UTC"
            yield EarlierChange(when=when, job=result.job.replace("_", "-"), user=result.user, what=what, run=str(path))


def _changes(journal: Journal, container: str, id: str, *, has_passed: bool) -> Iterator[str]:
    """Describe one journal's writes. A run that broke off may have landed a write that its journal doesn't mark."""
    entries = [entry for entry in journal.history(container, id) if entry.landed or entry.is_in_doubt or not has_passed]
    if entries and (what := _of_the_row(entries)):
        yield what if entries[-1].landed else f"{what}, if that landed"
    if journal.has_deleted_index_row(container, id):
        yield "deleted its index row"
    if container == "documents" and (chunks := journal.count_chunks_of(id)):
        yield f"changed {chunks:,} of its chunks"
    added, is_in_doubt = journal.count_chunks_added_to(id)
    if added:
        yield f"gave it {plural(added, 'chunk')}" + (", if that landed" if is_in_doubt else "")
    if container == "documents" and (rows := journal.count_indexed_chunks_of(id)):
        yield f"deleted {rows:,} index rows of its text"


def _of_the_row(entries: list[Entry]) -> str:
    before, after = entries[0].before, entries[-1].after
    if len({entry.partition for entry in entries}) > 1:
        return "moved it"
    if after is None or before is None:
        return "deleted it" if after is None else "created it"
    names = differing_fields(before, after)
    more = " and more" if len(names) > MAX_FIELDS_NAMED else ""
    return f"set {', '.join(names[:MAX_FIELDS_NAMED])}{more}" if names else ""
