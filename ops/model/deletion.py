"""The delete mark (`opsDelete`), and the rules for putting a deleted document's chunks back.

A delete begins with one write that soft-deletes the row, resets its extraction state and adds the delete mark. From
then on the row is hidden and claims no text, and any run can finish the delete. A push drops the delete mark, which
calls the delete off.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from ops.model import acl
from ops.model.chunks import ParentFields, is_flagged, lacks_text, wanted_chunk_read, without_item_hash
from ops.model.documents import EXTRACTION, NOT_EXTRACTED
from ops.model.extraction import last_extracted_at
from ops.model.rows import Row
from ops.model.values import as_object

DELETE_MARK: Final = "opsDelete"
_SAVED_IN_DELETE_MARK: Final = ("read", "isDeleted", "levelHeldAt", *NOT_EXTRACTED)


def is_being_deleted(row: Row) -> bool:
    # Guard: any run finishes a delete
    return DELETE_MARK in row


def with_delete_mark(container: str, row: Row, now: str, host: str, folder: str) -> Row:
    """Return the row as the first write of its delete leaves it. `host` and `folder` say where its journal is."""
    was = {name: row[name] for name in _SAVED_IN_DELETE_MARK if name in row}
    delete_mark = row.get(DELETE_MARK) or {"at": now, "host": host, "folder": folder, "was": was}
    hidden = row | {DELETE_MARK: delete_mark, "isDeleted": True} | (NOT_EXTRACTED if container == "documents" else {})
    read = acl.narrowed(row.get("read"), acl.read_for(acl.STAFF))
    return hidden if read == row.get("read") else acl.with_read(hidden, read)


def without_delete_mark(row: Row) -> Row:
    """Undo the delete mark and its soft delete. The chunks may be gone, so the extraction state stays reset."""
    if not is_being_deleted(row):
        return row
    was = _fields_before_delete(row)
    plain = {name: value for name, value in row.items() if name not in (DELETE_MARK, "isDeleted")}
    plain |= {"isDeleted": was["isDeleted"]} if "isDeleted" in was else {}
    is_unchanged_by_staff = was.get("levelHeldAt") == row.get("levelHeldAt") and not acl.is_sealed(row)
    return acl.with_read(plain, was["read"]) if is_unchanged_by_staff and isinstance(was.get("read"), list) else plain


def with_text_reclaimed(row: Row, chunks: int) -> Row:
    """Return a row under delete with its earlier extraction state, if this many chunks are all of its text."""
    was = _fields_before_delete(row)
    if row.get("contentExtracted") or not was.get("contentExtracted") or lacks_text(was, chunks):
        return row
    return row | {name: was[name] for name in NOT_EXTRACTED if name in was}


def journal_with_lost_text(row: Row, chunks: int) -> str | None:
    """Name the run whose journal has the chunks that a cut-off delete removed, or return None if none are missing."""
    delete_mark, was = as_object(row.get(DELETE_MARK)), _fields_before_delete(row)
    if not delete_mark or row.get("contentExtracted"):
        return None
    if "folder" not in delete_mark:  # version 0.2 recorded neither its run nor whether there was text
        return None if chunks else f"the run that began its delete at {delete_mark.get('at')}"
    return f"{delete_mark['folder']} on {delete_mark.get('host')}" if lacks_text(was, chunks) else None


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


def _fields_before_delete(row: Row) -> Row:
    return as_object(as_object(row.get(DELETE_MARK)).get("was"))


def can_put_text_back(old_row: Row, saved: Sequence[Row], row: Row, present: Sequence[Row]) -> bool:
    """Say whether chunks saved from `old_row` may go back: `row` isn't sealed, under delete or extracted since."""
    has_new_text = row.get("contentExtracted") and row.get("contentExtractedAt") != old_row.get("contentExtractedAt")
    is_writable = not acl.is_sealed(row) and not is_being_deleted(row)
    return is_writable and not has_new_text and last_extracted_at(present) <= last_extracted_at(saved)


def with_extraction_of(old_row: Row, row: Row) -> Row:
    """Return `row` with the extraction state that `old_row` had."""
    state = {name: old_row[name] for name in EXTRACTION if name in old_row}
    return state | row | {name: state[name] for name in NOT_EXTRACTED if name in state}


def chunk_to_put_back(chunk: Row, old_row: Row, row: Row, fields: ParentFields) -> Row:
    """Return a saved chunk with the stamp and ACL that `row` now needs. A chunk that needs neither stays exact."""
    restored = chunk | fields.of(row) if is_flagged(old_row) or fields.of(old_row) != fields.of(row) else chunk
    if (read := wanted_chunk_read(restored, row)) is not None:
        restored = acl.with_read(restored, read)
    return chunk if restored == chunk else without_item_hash(restored)
