"""What the corpus holds, who may read it, and how much of it can be searched."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from ops.reports.blocks import Block, Chart, Grid, Text
from ops.reports.charts import BLUE, bars, chart, label
from ops.reports.snapshot.figures import counted, percent, shares, size, unsealed
from ops.reports.snapshot.frames import Snapshot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

YEARS_DRAWN = 40
LARGEST_SHOWN = 5
_SIZE_BANDS = {
    "Empty": 0,
    "Under 100 kB": 1,
    "100 kB to 1 MB": 1e5,
    "1 to 10 MB": 1e6,
    "10 to 100 MB": 1e7,
    "100 MB or more": 1e8,
}
_AUDIENCES = {
    "public": "Anyone",
    "idir": "Government employees",
    "staff": "EAO staff",
    "team": "The project's team, or named roles",
    "sealed": "Compliance only",
    "unset": "The row has no read list",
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
    yield Grid("", list(figures), [list(figures.values())])
    if sealed := len(documents) - len(unsealed(documents)):
        yield Text(f"Sealed documents: {sealed:,}. Only their ids are kept, so the breakdowns below leave them out.")


def kinds(snapshot: Snapshot) -> Iterator[Block | None]:
    documents = unsealed(snapshot.documents)
    for column in ("type", "milestone", "phase"):
        yield bars(f"Documents by {column}", counted(documents[column]))


def years(snapshot: Snapshot) -> Iterator[Block]:
    posted = unsealed(snapshot.documents)["date_posted"].dt.year
    last = snapshot.manifest.taken_at.year
    drawn = posted[posted.between(last - YEARS_DRAWN, last)].astype(int)
    if not drawn.empty:
        yield _columns("Documents by year posted (UTC)", drawn.value_counts().sort_index())
    left_out = {
        "without a date": posted.isna().sum(),
        f"dated before {last - YEARS_DRAWN}": (posted < last - YEARS_DRAWN).sum(),
        f"dated after {last}": (posted > last).sum(),
    }
    if any(left_out.values()):
        yield Text("Not drawn: " + ", ".join(f"{count:,} {why}" for why, count in left_out.items() if count) + ".")


def files(snapshot: Snapshot) -> Iterator[Block | None]:
    documents = unsealed(snapshot.documents)
    yield bars("Documents by file type", counted(documents["file_type"]))
    sizes = _sizes(documents)
    bands = pd.cut(sizes, [*_SIZE_BANDS.values(), math.inf], labels=list(_SIZE_BANDS), right=False)
    by_band = {band: int((bands == band).sum()) for band in _SIZE_BANDS} | {"Unknown": len(documents) - len(sizes)}
    yield bars("Documents by size", by_band, largest_first=False)
    if sizes.empty:
        return
    yield Text(
        f"The {len(sizes):,} files of known size total {size(sizes.sum())}. The median is {size(sizes.median())}."
    )
    largest = documents.loc[sizes.nlargest(LARGEST_SHOWN).index].fillna({"name": "", "project": ""})
    rows = [
        [label(row["name"], 200), label(row["project"], 200), row["id"], size(row["file_size"])]
        for row in largest.to_dict("records")
    ]
    yield Grid("The largest files", ["Name", "Project", "Id", "Size"], rows)


def visibility(snapshot: Snapshot) -> Iterator[Block]:
    projects = counted(snapshot.projects["visibility"])
    documents = counted(snapshot.documents["visibility"])
    rows: list[list[str | float]] = [
        [
            level,
            who,
            projects.get(level, 0),
            (count := documents.get(level, 0)),
            percent(count, len(snapshot.documents)),
        ]
        for level, who in _AUDIENCES.items()
        if level in projects or level in documents
    ]
    if rows:
        yield Grid("", ["Level", "Who may read", "Projects", "Documents", "% of documents"], rows)
    if deleted := snapshot.documents["is_deleted"].sum():
        yield Text(f"Documents that Eagle deleted and DEMI keeps: {deleted:,}. They count in every figure here.")


def extraction(snapshot: Snapshot) -> Iterator[Block | None]:
    documents = unsealed(snapshot.documents)
    done = documents["is_extracted"].fillna(False)
    failed = documents["extraction_failed"] & ~done
    unknown = documents["is_extracted"].isna() & ~failed
    states = {"Extracted": done.sum(), "Failed": failed.sum(), "Not extracted": (~done & ~failed & ~unknown).sum()}
    states |= {"Unreadable flag": unknown.sum()} if unknown.any() else {}
    yield shares("Text extraction", "State", "Documents", {state: int(count) for state, count in states.items()})
    yield bars("Documents without text, by file type", counted(documents.loc[~done & ~unknown, "file_type"]))


def stamps(snapshot: Snapshot) -> Iterator[Block | None]:
    counts = snapshot.manifest.counts
    chunks = snapshot.chunks
    if counts.chunks is None:
        yield Text("Chunks weren't counted for this snapshot, so their stamp coverage is unknown.")
    elif counts.chunks:
        states = {
            "Stamped": chunks["stamped"].sum(),
            "Stamped with values that the document no longer has": chunks["outdated"].sum(),
            "Not stamped, or by an older version": chunks["unstamped"].sum(),
            "Their document is missing": chunks.loc[~chunks["has_document"], "chunks"].sum(),
            "Their document is sealed": counts.sealed_chunks,
        }
        shown = {state: int(count) for state, count in states.items() if count or state == "Stamped"}
        yield shares("Stamp coverage", "State", "Chunks", shown)
        yield Text(
            "A chunk is a passage of a document's text. Filtered search finds it only once it is stamped with the "
            "document's project, type, milestone, phase and author type."
        )
    if pending := snapshot.documents["stamp_pending"].sum():
        yield Text(f"Documents flagged as waiting for a new stamp: {pending:,}.")


def _sizes(documents: pd.DataFrame) -> pd.Series[float]:
    """As floats, because a sum of 64-bit integers wraps around without a word."""
    return documents["file_size"].dropna().astype(float)


def _columns(title: str, counts: pd.Series[int]) -> Chart:
    def draw(axes: Axes) -> None:
        drawn = axes.bar(counts.index, counts, color=BLUE)
        axes.bar_label(
            drawn, [f"{count:,}" for count in counts], padding=3, rotation=0 if counts.max() < 1000 else 90, fontsize=8
        )
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.margins(x=0.01, y=0.2)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)

    return chart(title, "; ".join(f"{year}: {count:,}" for year, count in counts.items()), draw)
