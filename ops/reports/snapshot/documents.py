"""The snapshot report's sections on documents: their kinds, sizes, visibility, extraction and stamps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from ops.reports.blocks import Bars, Block, Grid, Selection, Text
from ops.reports.charts import bars, label
from ops.reports.snapshot import listed as cells
from ops.reports.snapshot.figures import counted, percent, shares, size, unsealed
from ops.reports.snapshot.frames import Snapshot
from ops.reports.snapshot.listed import documents_where, listed, with_chunks

LARGEST_SHOWN = 5
_AUDIENCES = {
    "public": "Anyone",
    "idir": "Government employees",
    "staff": "EAO staff",
    "team": "The project's team, or named roles",
    "sealed": "Compliance only",
    "unset": "The row has no read list",
}
_STAMP_STATES = {
    "stamped": "Stamped",
    "outdated": "Stamped with values that the document no longer has",
    "unstamped": "Not stamped, or by an older version",
}


def at_a_glance(snapshot: Snapshot) -> Iterator[Block]:
    documents = snapshot.documents
    if documents.empty:
        return
    figures: dict[str, str | int | None] = {
        "Projects": len(snapshot.projects),
        "Documents": len(documents),
        "Public": f"{percent((documents['visibility'] == 'public').sum(), len(documents))}%",
        "Text extracted": f"{percent(documents['is_extracted'].sum(), len(unsealed(documents)))}%",
        "Size of files": size(_sizes(documents).sum()) if documents["file_size"].notna().any() else None,
        "Chunks": snapshot.manifest.counts.chunks,
    }
    opens = {
        (0, 0): Selection("projects"),
        (0, 1): documents_where(),
        (0, 2): documents_where(visibility="public"),
        (0, 3): documents_where(text=cells.EXTRACTED),
    }
    yield Grid("", list(figures), [list(figures.values())], opens=opens)
    if sealed := len(documents) - len(unsealed(documents)):
        text = f"Sealed documents: {sealed:,}. Only their ids are kept, so the breakdowns below leave them out."
        yield Text(text, documents_where(visibility="sealed"))


def by_project(snapshot: Snapshot) -> Iterator[Block | None]:
    yield _breakdown("Documents by project", "project", _counts(snapshot, "project"))


def kinds(snapshot: Snapshot) -> Iterator[Block | None]:
    for column in ("type", "milestone", "phase"):
        yield _breakdown(f"Documents by {column}", column, _counts(snapshot, column))


def years(snapshot: Snapshot) -> Iterator[Block | None]:
    counts = _counts(snapshot, "year")
    in_order = {year: counts[year] for year in sorted(counts, key=lambda year: (not year.startswith("Before"), year))}
    yield _breakdown("Documents by year posted (UTC)", "year", in_order, largest_first=False)


def files(snapshot: Snapshot) -> Iterator[Block | None]:
    yield _breakdown("Documents by file type", "file_type", _counts(snapshot, "file_type"))
    by_band = dict.fromkeys([*cells.SIZE_BANDS, cells.UNKNOWN], 0) | _counts(snapshot, "size")
    yield _breakdown("Documents by size", "size", by_band, largest_first=False)
    documents = unsealed(snapshot.documents)
    sizes = _sizes(documents)
    if sizes.empty:
        return
    yield Text(
        f"The {len(sizes):,} files of known size total {size(sizes.sum())}. The median is {size(sizes.median())}."
    )
    largest = documents.loc[sizes.nlargest(LARGEST_SHOWN).index].fillna({"name": "", "project": ""})
    rows = [
        [label(row["name"]), label(row["project"]), row["id"], size(row["file_size"])]
        for row in largest.to_dict("records")
    ]
    yield Grid("The largest files", ["Name", "Project", "Id", "Size"], rows)


def visibility(snapshot: Snapshot) -> Iterator[Block]:
    projects = counted(snapshot.projects["visibility"])
    documents = counted(snapshot.documents["visibility"])
    rows: list[list[str | float]] = []
    opens = {}
    for level, who in _AUDIENCES.items():
        if level in projects:
            opens[len(rows), 2] = Selection("projects", {"Visibility": [level]})
        if level in documents:
            opens[len(rows), 3] = documents_where(visibility=level)
        if level in projects or level in documents:
            count = documents.get(level, 0)
            rows.append([level, who, projects.get(level, 0), count, percent(count, len(snapshot.documents))])
    if rows:
        yield Grid("", ["Level", "Who may read", "Projects", "Documents", "% of documents"], rows, opens=opens)
    if deleted := snapshot.documents["is_deleted"].sum():
        text = f"Documents that Eagle deleted and DEMI keeps: {deleted:,}. They count in every figure here."
        yield Text(text, documents_where(notes=cells.DELETED))


def extraction(snapshot: Snapshot) -> Iterator[Block | None]:
    states = dict.fromkeys([cells.EXTRACTED, *cells.WITHOUT_TEXT], 0) | _counts(snapshot, "text")
    yield shares("Text extraction", "Documents", states, {state: documents_where(text=state) for state in states})
    rows = listed(snapshot)
    without_text = partial(documents_where, text=cells.WITHOUT_TEXT)
    yield bars(
        "Documents without text, by file type",
        counted(rows.loc[rows["text"].isin(cells.WITHOUT_TEXT), "file_type"]),
        opens=lambda file_type: without_text(file_type=file_type),
    )


def stamps(snapshot: Snapshot) -> Iterator[Block | None]:
    counts = snapshot.manifest.counts
    chunks = snapshot.chunks
    if counts.chunks is None:
        yield Text("Chunks weren't counted for this snapshot, so their stamp coverage is unknown.")
    elif counts.chunks:
        states = {words: chunks[state].sum() for state, words in _STAMP_STATES.items()}
        opens = {words: documents_where(notes=with_chunks(state)) for state, words in _STAMP_STATES.items()}
        states["Their document is missing"] = chunks.loc[~chunks["has_document"], "chunks"].sum()
        opens["Their document is missing"] = Selection("chunks_without_document")
        states["Their document is sealed"] = counts.sealed_chunks
        opens["Their document is sealed"] = documents_where(visibility="sealed")
        shown = {state: int(count) for state, count in states.items() if count or state == "Stamped"}
        yield shares("Stamp coverage", "Chunks", shown, opens)
        yield Text(
            "A chunk is a passage of a document's text. Filtered search finds it only once it is stamped with the "
            "document's project, type, milestone, phase and author type."
        )
    if pending := snapshot.documents["stamp_pending"].sum():
        yield Text(f"Documents flagged as waiting for a new stamp: {pending:,}.", documents_where(notes=cells.PENDING))


def _counts(snapshot: Snapshot, column: str) -> dict[str, int]:
    return counted(unsealed(listed(snapshot))[column])


def _breakdown(title: str, column: str, counts: Mapping[str, int], *, largest_first: bool = True) -> Bars | None:
    return bars(title, counts, largest_first=largest_first, opens=lambda value: documents_where(**{column: value}))


def _sizes(documents: pd.DataFrame) -> pd.Series[float]:
    """Return the known file sizes as floats, because a sum of 64-bit integers overflows silently."""
    return documents["file_size"].dropna().astype(float)
