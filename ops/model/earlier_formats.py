"""Readers of what earlier releases stored, in DEMI's rows and on operators' machines. Nothing writes these any more."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ops.model.rows import Row
from ops.model.sources import source

# Version 0.1

CHUNKS_OWED = "chunksOwed"  # a document's field, which meant what parentFieldsPending does now
OPEN_DELETE_FILE = "open-delete.json"
OPEN_DELETE_FORMAT = 1


@dataclass(frozen=True)
class OpenDelete:
    """The content of open-delete.json: the delete that was under way. A delete mark on the row says that now."""

    container: str
    row: Row
    chunks: list[Row]
    source: str
    format: int = OPEN_DELETE_FORMAT


def attention_in_details(details: Mapping[str, Any]) -> list[str]:
    """Return the reasons for attention of a result.json that has no `attention`."""
    owed = [check["subject"] for check in details.get("orderChecks") or () if check["passed"] is False]
    incomplete = ["The rollout isn't complete."] if details.get("complete") is False else []
    return [*incomplete, *(f"An earlier step is owed: {subject}." for subject in owed)]


def work_in_wording(headline: str, changed_rows: int | None) -> bool | None:
    """Say whether a run found work, for a result.json that has no `drift`. None means that nothing tells."""
    if changed_rows == 0 and headline.startswith("Nothing"):
        return False
    return True if changed_rows else None


def offers_a_live_run(next_command: str | None) -> bool:
    """Say whether a dry run had changes to make, for a result.json that has no forecast."""
    return "--live" in (next_command or "")


# Version 0.2

JOURNALLED_FILE_KEY = "_s3Key"  # a field that was added to each index row in the journal
PARKED_HOLDS_ADVICE = "Have the app's owners give what sources.formerEagle holds to its project, and remove that field"


def parked_holds(row: Row) -> dict[str, Row]:
    """Return, by Eagle id, the holds and edits that a relink was handing to another row when it was cut off."""
    return source(row, "formerEagle")


def parked_limits(row: Row, projects: Iterable[Row]) -> Iterator[object]:
    """Yield the read list of each parked hold that once was this row's, or that belongs to its Eagle project."""
    for other in projects:
        for eagle_id, former in parked_holds(other).items():
            is_set_by_staff = any(former.get(name) for name in ("levelHeldAt", "isDeleted", "demiOwnedAt"))
            is_this_project = other["id"] == row["id"] or row.get("eagleId") in (eagle_id, other.get("eagleId") or "")
            if is_set_by_staff and is_this_project:
                yield former.get("read")
