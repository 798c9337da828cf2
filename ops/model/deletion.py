"""A delete that is under way, and text that comes back after one.

A delete begins with one write that soft-deletes the row, resets its extraction state and marks it. From then on the row
is hidden and claims no text, and any run can see that the delete is ours to finish. A push drops the mark, which
calls the delete off.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from ops.model import acl
from ops.model.chunks import ParentFields, as_rewritten, chunk_read, is_flagged, lacks_text
from ops.model.documents import EXTRACTION, NOT_EXTRACTED
from ops.model.rows import Row
from ops.model.values import as_object, to_timestamp

DELETE_MARK: Final = "opsDelete"
_REMEMBERED: Final = ("read", "isDeleted", "levelHeldAt", *NOT_EXTRACTED)


def is_being_deleted(row: Row) -> bool:
    # Guard: any run finishes a delete
    return DELETE_MARK in row


def with_delete_mark(container: str, row: Row, now: str, host: str, folder: str) -> Row:
    """Return the row as the first write of its delete leaves it. `host` and `folder` say where its journal is."""
    was = {name: row[name] for name in _REMEMBERED if name in row}
    mark = row.get(DELETE_MARK) or {"at": now, "host": host, "folder": folder, "was": was}
    hidden = row | {DELETE_MARK: mark, "isDeleted": True} | (NOT_EXTRACTED if container == "documents" else {})
    read = acl.narrowed(row.get("read"), acl.read_for(acl.STAFF))
    return hidden if read == row.get("read") else acl.with_read(hidden, read)


def without_delete_mark(row: Row) -> Row:
    """The row without our soft delete. Its text may be gone, so its extraction state isn't put back."""
    if not is_being_deleted(row):
        return row
    was = _before_the_mark(row)
    plain = {name: value for name, value in row.items() if name not in (DELETE_MARK, "isDeleted")}
    plain |= {"isDeleted": was["isDeleted"]} if "isDeleted" in was else {}
    is_level_ours = was.get("levelHeldAt") == row.get("levelHeldAt") and not acl.is_sealed(row)
    return acl.with_read(plain, was["read"]) if is_level_ours and isinstance(was.get("read"), list) else plain


def with_text_reclaimed(row: Row, chunks: int) -> Row:
    """Return a marked row with the extraction state that the mark reset, if these chunks are all of its text."""
    was = _before_the_mark(row)
    if row.get("contentExtracted") or not was.get("contentExtracted") or lacks_text(was, chunks):
        return row
    return row | {name: was[name] for name in NOT_EXTRACTED if name in was}


def journal_with_lost_text(row: Row, chunks: int) -> str | None:
    """Name the run whose journal has the text of a marked row, if only this many of its chunks are left."""
    mark, was = as_object(row.get(DELETE_MARK)), _before_the_mark(row)
    if not mark or row.get("contentExtracted"):
        return None
    if "folder" not in mark:  # version 0.2 recorded neither its run nor whether there was text
        return None if chunks else f"the run that began its delete at {mark.get('at')}"
    return f"{mark['folder']} on {mark.get('host')}" if lacks_text(was, chunks) else None


def lost_text_warnings(documents: Iterable[tuple[Row, int]]) -> Iterator[str]:
    """Yield a warning for each run whose cut-off delete took text. Each document comes with its number of chunks."""
    by_journal: dict[str, list[str]] = {}
    for row, chunks in documents:
        if journal := journal_with_lost_text(row, chunks):
            by_journal.setdefault(journal, []).append(row["id"])
    for journal, ids in by_journal.items():
        yield (
            f"Documents that come back without their text: {len(ids):,}. To get it back, restore {journal}, "
            f"with --ids {','.join(ids)}. That run was cut off while deleting them, and its journal has the text."
        )


def _before_the_mark(row: Row) -> Row:
    return as_object(as_object(row.get(DELETE_MARK)).get("was"))


def text_fits(then: Row, saved: Sequence[Row], now: Row, present: Sequence[Row]) -> bool:
    """Say whether the chunks saved from the row `then` may go back under the row `now`: it has no later text."""
    is_extracted_anew = now.get("contentExtracted") and now.get("contentExtractedAt") != then.get("contentExtractedAt")
    is_open = not acl.is_sealed(now) and not is_being_deleted(now)
    return is_open and not is_extracted_anew and _latest(present) <= _latest(saved)


def with_extraction_of(then: Row, now: Row) -> Row:
    """The row `now`, claiming the text that `then` had."""
    state = {name: then[name] for name in EXTRACTION if name in then}
    return state | now | {name: state[name] for name in NOT_EXTRACTED if name in state}


def chunk_put_back(chunk: Row, then: Row, now: Row, fields: ParentFields) -> Row:
    """Return a saved chunk with what it missed while it was gone. One that missed nothing stays exact."""
    back = chunk | fields.of(now) if is_flagged(then) or fields.of(then) != fields.of(now) else chunk
    if (read := chunk_read(back, now)) is not None:
        back = acl.with_read(back, read)
    return chunk if back == chunk else as_rewritten(back)


def _latest(chunks: Sequence[Row]) -> str:
    return max((to_timestamp(chunk.get("extractedAt")) or "" for chunk in chunks), default="")
