"""What changed between two snapshots."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import pyarrow as pa
from pydantic import BaseModel

from ops.jobs.corpus_stats.store import StoredSnapshot, rows_of
from ops.model.contact_details import hide_contact_details
from ops.model.rows import Row
from ops.runs.run import Run


class Differences(BaseModel):
    """The number of ids with each kind of difference between two snapshots. `changed` includes the last two kinds."""

    added: int = 0
    removed: int = 0
    changed: int = 0
    unchanged: int = 0
    became_public: int = 0
    no_longer_public: int = 0


def compare(run: Run, name: str, earlier: StoredSnapshot, later: StoredSnapshot) -> tuple[Differences, dict[str, int]]:
    """List the changes to projects or documents. Returns the ids counted by kind of change, and by changed column."""
    table = run.table(f"changed_{name}", f"The {name} that differ", ["Change", "Id", "Name", "Columns"])
    kinds = Counter[str]()
    by_column = Counter[str]()
    with run.progress(f"Comparing {name}") as progress:
        for id, before, after in _by_id(earlier.table(name), later.table(name)):
            progress.advance()
            if before == after:
                kinds["unchanged"] += 1
                continue
            kind = "added" if not before else "removed" if not after else "changed"
            kinds[kind] += 1
            sealed = _has_visibility(before + after, "sealed")  # in either, or the other would reveal its name
            columns = [] if kind != "changed" else ["visibility"] if sealed else _differing(before, after)
            by_column.update(columns)
            was_public = _has_visibility(before, "public")
            is_public = _has_visibility(after, "public")
            if kind == "changed" and was_public != is_public:
                kind = "became_public" if is_public else "no_longer_public"
                kinds[kind] += 1
            shown_name = "" if sealed else (after or before)[0]["name"] or ""
            table.add(kind.replace("_", " "), id, shown_name, ", ".join(columns))
    return Differences(**kinds), dict(by_column)


def _by_id(earlier: pa.Table, later: pa.Table) -> Iterator[tuple[str, list[Row], list[Row]]]:
    """Yield each id with its rows in each snapshot. A document that is being moved has two."""
    merged = heapq.merge(_in_order(earlier, 0), _in_order(later, 1), key=lambda entry: entry[0])
    for id, entries in groupby(merged, key=lambda entry: entry[0]):
        sides: tuple[list[Row], list[Row]] = ([], [])
        for _, side, row in entries:
            sides[side].append(row)
        yield id, *sides


def _in_order(table: pa.Table, side: int) -> Iterator[tuple[str, int, Row]]:
    # Dates are only compared here, and integers convert to Python much faster than timestamps.
    plain = pa.schema([f.with_type(pa.int64()) if pa.types.is_timestamp(f.type) else f for f in table.schema])
    for row in rows_of(table.cast(plain).sort_by([(column, "ascending") for column in table.column_names])):
        row["name"] = row["name"] and hide_contact_details(row["name"])  # a snapshot from 0.1 still has them
        yield row["id"], side, row


def _has_visibility(rows: list[Row], visibility: str) -> bool:
    return any(row["visibility"] == visibility for row in rows)


def _differing(before: list[Row], after: list[Row]) -> list[str]:
    return [column for column in after[0] if {row[column] for row in before} != {row[column] for row in after}]
