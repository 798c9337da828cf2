"""What a chunk copies from its document: the stamp (the parent fields that search filters on) and the ACL."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ops.model import acl
from ops.model.changes import BOOKKEEPING
from ops.model.documents import LIST_FIELDS, own_read
from ops.model.extraction import claimed_chunks
from ops.model.rows import ITEM_HASH, Row, timestamp
from ops.model.values import to_number, to_timestamp

VERSION_1_FIELDS = ("projectId", *LIST_FIELDS.values())
VERSION = "parentFieldsVersion"
MAX_FIELDS = 7  # a Cosmos patch sets at most 10, and the version, parentStampedAt and itemHash take 3

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,127}")  # needs no quoting in Cosmos or in AI Search
_CHUNK_OWN_FIELDS = (
    *("id", "chunkId", "documentId", "chunkIndex", "pageNumber", "pageNumbered", "content", "extractedAt"),
    *("read", "isPublished", "ttl", VERSION, "parentStampedAt", ITEM_HASH),
)

NEVER_STAMPED, OLD_VERSION = "never stamped", "old version"


@dataclass(frozen=True)
class ParentFields:
    """The fields that a chunk copies from its document, and the version that the app gives to that list."""

    names: tuple[str, ...] = VERSION_1_FIELDS
    version: int = 1

    def __post_init__(self) -> None:
        for name in self.added:
            if objection := self.objection_to_adding(name):
                raise ValueError(objection)
        if dropped := [name for name in VERSION_1_FIELDS if name not in self.names]:
            raise ValueError(f"lacks {', '.join(dropped)}, which the app filters on. Give the whole list")
        if len(self.names) > MAX_FIELDS:
            raise ValueError(f"has {len(self.names)} fields, but one Cosmos patch of a chunk has room for {MAX_FIELDS}")
        if self.added and self.version == 1:
            raise ValueError(
                f"adds {', '.join(self.added)} at version 1, so chunks that lack a new field would pass as stamped. "
                "Set CHUNK_PARENT_FIELDS_VERSION to the app's new version"
            )

    def objection_to_adding(self, name: str) -> str | None:
        """Say why this name can't be added to the parent fields, or return None."""
        if not _PLAIN_NAME.fullmatch(name):
            return f"{name!r} isn't a field name, which is a letter and then letters, digits or _"
        if name.lower() in map(str.lower, _CHUNK_OWN_FIELDS):
            return f"{name} is a chunk's own field, and a stamp would overwrite it"
        if name in {*BOOKKEEPING, "updatedAt"}:
            return f"{name} records the writes to a document, and isn't part of its content"
        others = (other for other in (*VERSION_1_FIELDS, *self.names) if other != name)
        if clashes := [other for other in others if other.lower() == name.lower()]:
            return f"{name} differs from {clashes[0]} only by case"
        return None

    @property
    def added(self) -> tuple[str, ...]:
        """The fields added after version 1."""
        return tuple(name for name in self.names if name not in VERSION_1_FIELDS)

    @property
    def indexed(self) -> tuple[str, ...]:
        """The fields that the chunks index must copy and filter on."""
        return (*self.names, VERSION)

    def of(self, row: Row) -> Row:
        """Return the parent fields of a document or a chunk, each as text or null. An absent field is null."""
        return {name: _as_text(row.get(name)) for name in self.names}

    def stamp(self, document: Row, instant: str) -> Row:
        """Return the values to set on the document's chunks: its parent fields, their version and the instant."""
        return {**self.of(document), VERSION: self.version, "parentStampedAt": instant}

    def is_behind(self, chunk: Row) -> bool:
        """Say whether the chunk was stamped at an earlier version, or never."""
        return (version_of(chunk) or 0) < self.version

    def is_ahead(self, chunk: Row) -> bool:
        """Say whether the chunk was stamped at a later version, whose extra fields this run doesn't know."""
        return (version_of(chunk) or 0) > self.version

    def why_stale(self, chunk: Row, wanted: Row) -> tuple[str, ...]:
        """Return NEVER_STAMPED, OLD_VERSION or the names of the fields that differ. Empty if the stamp is current."""
        if version_of(chunk) is None:
            return (NEVER_STAMPED,)
        if self.is_behind(chunk):
            return (OLD_VERSION,)
        return tuple(name for name, value in wanted.items() if chunk.get(name) != value)


def _as_text(value: object) -> str | None:
    """Convert a number or a boolean to text as the app's JavaScript does. A list or an object becomes None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    number = to_number(value)
    return None if number is None else str(number)


def version_of(chunk: Row) -> float | None:
    version = chunk.get(VERSION)
    return version if type(version) in (int, float) else None


def stamp_clears_a_field(chunk: Row, wanted: Row) -> bool:
    return any(value is None and chunk.get(name) is not None for name, value in wanted.items())


def wanted_chunk_read(chunk: Row, document: Row) -> list[str] | None:
    """Return the ACL to patch onto the chunk, or None if the chunk needs no patch or its document is sealed.

    Search checks each hit's document, so a chunk that is wider than its document exposes nothing. And no push would
    widen the chunk again, so only a hold narrows it. A narrower chunk is widened to its document's ACL.
    """
    if acl.is_sealed(document) or not isinstance(document.get("read"), list):
        return None
    read, limit = chunk.get("read"), chunk_limit(document)
    if not isinstance(read, list):
        return list(document["read"])
    if limit is not None and acl.is_wider(read, limit):
        return limit
    if acl.is_wider(document["read"], read):
        return list(document["read"])
    return read if chunk.get("isPublished") not in (None, acl.is_public(read)) else None


def chunk_limit(document: Row) -> list[str] | None:
    """Return the widest ACL that a hold or a seal allows the document's chunks, or None without either."""
    if not (acl.is_held(document) or acl.is_sealed(document)):
        return None
    # A takedown puts the held level in ownRead. `read` may be lower, if the project has narrowed since.
    own = own_read(document)
    own_is_held_level = not acl.is_sealed(document) and not acl.is_public(own)
    return list(own if own_is_held_level and not acl.is_wider(document["read"], own) else document["read"])


def lacks_text(document: Row, chunks: int) -> bool:
    """Say whether the document has fewer chunks than it claims."""
    return chunks < claimed_chunks(document)


def without_item_hash(chunk: Row) -> Row:
    """Return the chunk with a null itemHash, so that the app's next ingest doesn't take it for unchanged."""
    return chunk | {ITEM_HASH: None} if chunk.get(ITEM_HASH) else chunk


def stamped_at(chunk: Row) -> str:
    """Return the chunk's parentStampedAt, or "", which sorts before every instant."""
    instant = chunk.get("parentStampedAt")
    return instant if isinstance(instant, str) else ""


def is_from_the_future(chunk: Row, now: str) -> bool:
    """Say whether the chunk's stamp is later than both `now` and the chunk's `_ts`.

    `_ts` is on Cosmos's clock, so a slow clock on this machine can't make a good stamp look like a future one.
    """
    return stamped_at(chunk) > max(now, to_timestamp((chunk.get("_ts", 0) + 1) * 1000) or "")


def is_flagged(document: Row) -> bool:
    return document.get("parentFieldsPending") is True


def stamp_instant(document: Row, walk_began: str) -> str:
    """Return the parentStampedAt to write, which orders competing stamps: the pending token, else the walk's start."""
    return (is_flagged(document) and to_timestamp(document.get("parentFieldsPendingAt"))) or walk_began


def next_token(document: Row, now: datetime) -> str:
    """Return a pending token (parentFieldsPendingAt) later than the stored token, even if that is in the future."""
    stored = to_timestamp(document.get("parentFieldsPendingAt"))
    return timestamp(max(now, datetime.fromisoformat(stored) + timedelta(milliseconds=1)) if stored else now)


def current_copy(copies: Sequence[Row]) -> Row:
    """Return the current copy of a document: the copy whose move marker names another, else the last updated."""

    def rank(row: Row) -> tuple[bool, str, str]:
        others = [other.get("projectId") for other in copies if other is not row]
        is_move_target = row.get("movedFromEtag") is not None and row.get("movedFromProjectId") in others
        return is_move_target, to_timestamp(row.get("updatedAt")) or "", str(row.get("projectId"))

    return max(copies, key=rank)
