"""A delete that is under way, and text that comes back after one.

A delete begins with one write that soft-deletes the row, resets its extraction state and marks it. From then on the row
is hidden and claims no text, and any run can see that the delete is ours to finish. A push drops the mark, which
calls the delete off.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from ops.model import acl
from ops.model.chunks import ParentFields, chunk_read, is_pending
from ops.model.documents import EXTRACTION, NOT_EXTRACTED
from ops.model.rows import Row
from ops.model.values import as_object, to_timestamp

MARK: Final = "opsDelete"
_REMEMBERED: Final = ("read", "isDeleted", "levelHeldAt")
_FILE: Final = ("s3Key", "fileSize", "uploadSha256")


def is_marked(row: Row) -> bool:
    return MARK in row


def marked(container: str, row: Row, now: str) -> Row:
    """The row as the first write of its delete leaves it."""
    mark = row.get(MARK) or {"at": now, "was": {name: row[name] for name in _REMEMBERED if name in row}}
    hidden = row | {MARK: mark, "isDeleted": True} | (NOT_EXTRACTED if container == "documents" else {})
    read = acl.narrowed(row.get("read"), acl.read_for(acl.STAFF))
    return hidden if read == row.get("read") else acl.with_read(hidden, read)


def unmarked(row: Row) -> Row:
    """The row without our soft delete. Its text may be gone, so its extraction state isn't put back."""
    if not is_marked(row):
        return row
    was = as_object(as_object(row[MARK]).get("was"))
    plain = {name: value for name, value in row.items() if name not in (MARK, "isDeleted")}
    plain |= {"isDeleted": was["isDeleted"]} if "isDeleted" in was else {}
    is_level_ours = was.get("levelHeldAt") == row.get("levelHeldAt") and not acl.is_sealed(row)
    return acl.with_read(plain, was["read"]) if is_level_ours and isinstance(was.get("read"), list) else plain


def is_same_file(one: Row, other: Row) -> bool:
    """A value that either row lacks says nothing."""
    return all(one[name] == other[name] for name in _FILE if one.get(name) and other.get(name))


def text_fits(then: Row, saved: Sequence[Row], now: Row, present: Sequence[Row]) -> bool:
    """Whether the chunks saved from the row `then` are the text of the row `now`, with no later extraction."""
    is_extracted_anew = now.get("contentExtracted") and now.get("contentExtractedAt") != then.get("contentExtractedAt")
    is_open = not acl.is_sealed(now) and not is_marked(now)
    return is_open and is_same_file(then, now) and not is_extracted_anew and _latest(present) <= _latest(saved)


def with_extraction_of(then: Row, now: Row) -> Row:
    """The row `now`, claiming the text that `then` had."""
    state = {name: then[name] for name in EXTRACTION if name in then}
    return state | now | {name: state[name] for name in NOT_EXTRACTED if name in state}


def chunk_put_back(chunk: Row, then: Row, now: Row, fields: ParentFields) -> Row:
    """A saved chunk, with what it missed while the app couldn't reach it."""
    if is_pending(then) or fields.of(then) != fields.of(now):
        chunk = chunk | fields.of(now)
    read = chunk_read(chunk, now)
    return chunk if read is None else acl.with_read(chunk, read)


def _latest(chunks: Sequence[Row]) -> str:
    return max((to_timestamp(chunk.get("extractedAt")) or "" for chunk in chunks), default="")
