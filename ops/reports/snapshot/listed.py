"""The report's list of every document. The breakdowns count these same cells, so each count can link to its rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

import pandas as pd

from ops.model.naming import SEALED
from ops.reports.blocks import Block, Grid, Selection
from ops.reports.snapshot.figures import NONE
from ops.reports.snapshot.frames import Snapshot

FIRST_ROWS = 5
YEARS_DRAWN = 40
UNKNOWN = "Unknown"
SIZE_BANDS = {
    "Empty": 0,
    "Under 100 kB": 1,
    "100 kB to 1 MB": 1e5,
    "1 to 10 MB": 1e6,
    "10 to 100 MB": 1e7,
    "100 MB or more": 1e8,
}
EXTRACTED = "Extracted"
WITHOUT_TEXT = ("Failed", "Not extracted")
UNREADABLE_FLAG = "Unreadable flag"
DELETED = "deleted in Eagle"
PENDING = "waiting for a stamp"


def documents_where(**where: str | tuple[str, ...]) -> Selection:
    """Return a filter on the list of documents, as in `documents_where(file_type="pdf")`."""
    cells = {name: (value,) if isinstance(value, str) else value for name, value in where.items()}
    return Selection("documents", {name.replace("_", " ").capitalize(): values for name, values in cells.items()})


def with_chunks(state: str) -> str:
    """Return the Notes text for a document that has stamped, outdated or unstamped chunks."""
    return f"{state} chunks"


@lru_cache(maxsize=1)
def listed(snapshot: Snapshot) -> pd.DataFrame:
    """Return a row of display cells for each document. A sealed document has only its id and its visibility."""
    documents = snapshot.documents
    bands = pd.cut(
        documents["file_size"].astype(float), [*SIZE_BANDS.values(), math.inf], labels=list(SIZE_BANDS), right=False
    )
    cells = {
        "name": documents["name"].fillna(""),
        "project": (documents["project"] + " (" + documents["project_id"] + ")").fillna(documents["project_id"]),
        "type": documents["type"],
        "milestone": documents["milestone"],
        "phase": documents["phase"],
        "year": _years(snapshot),
        "file_type": documents["file_type"],
        "size": bands.astype("string").fillna(UNKNOWN),
        "text": _text_states(documents),
        "notes": _notes(snapshot),
    }
    rows = pd.DataFrame(cells).astype("string").fillna(NONE)
    is_sealed = documents["visibility"] == "sealed"
    rows.loc[is_sealed] = ""
    rows.loc[is_sealed, "name"] = SEALED
    rows.insert(0, "id", documents["id"])
    rows.insert(3, "visibility", documents["visibility"])
    return rows


def every_document(snapshot: Snapshot) -> Iterator[Block]:
    rows = listed(snapshot).sort_values(["project", "name"], key=lambda column: column.replace("", None))
    if not rows.empty:
        columns = [name.replace("_", " ").capitalize() for name in rows.columns]
        yield Grid("Every document", columns, rows.to_numpy().tolist(), name="documents", first=FIRST_ROWS)


def _years(snapshot: Snapshot) -> pd.Series[str]:
    posted = snapshot.documents["date_posted"].dt.year
    last = snapshot.manifest.taken_at.year
    first = last - YEARS_DRAWN
    years: pd.Series[str] = posted.astype("Int64").astype("string").fillna("No date")
    return years.mask(posted < first, f"Before {first}").mask(posted > last, f"After {last}")


def _text_states(documents: pd.DataFrame) -> pd.Series[str]:
    failed, not_extracted = WITHOUT_TEXT
    states = pd.Series(not_extracted, index=documents.index, dtype="string")
    states = states.mask(documents["is_extracted"].isna(), UNREADABLE_FLAG)
    states = states.mask(documents["extraction_failed"].fillna(False), failed)
    return states.mask(documents["is_extracted"].fillna(False), EXTRACTED)


def _notes(snapshot: Snapshot) -> pd.Series[str]:
    documents = snapshot.documents
    masks = {DELETED: documents["is_deleted"], PENDING: documents["stamp_pending"]}
    for state in ("stamped", "outdated", "unstamped"):
        having = snapshot.chunks.loc[snapshot.chunks[state].fillna(0) > 0, "document_id"]
        masks[with_chunks(state)] = documents["id"].isin(having)
    notes = pd.Series("", index=documents.index, dtype="string")
    for note, applies in masks.items():
        notes = notes.mask(applies.fillna(False), notes + ", " + note)
    return notes.str.removeprefix(", ")
