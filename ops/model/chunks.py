"""What a chunk takes from its document: the parent fields, so that search can filter on them, and who may read it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ops.model import acl
from ops.model.changes import BOOKKEEPING
from ops.model.documents import LIST_FIELDS, own_read
from ops.model.rows import ITEM_HASH, Row, timestamp
from ops.model.values import to_number, to_timestamp

FIRST_FIELDS = ("projectId", *LIST_FIELDS.values())
VERSION = "parentFieldsVersion"
MAX_FIELDS = 7  # a Cosmos patch sets ten, and a stamp takes three for its version, its instant and itemHash

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,127}")  # what both Cosmos queries and AI Search take as it is
_A_CHUNKS_OWN = (
    *("id", "chunkId", "documentId", "chunkIndex", "pageNumber", "pageNumbered", "content", "extractedAt"),
    *("read", "isPublished", "ttl", VERSION, "parentStampedAt", ITEM_HASH),
)

NEVER_STAMPED, OLD_VERSION = "never stamped", "old version"


@dataclass(frozen=True)
class ParentFields:
    """The fields that a chunk copies from its document, and the version that the app gives to that list."""

    names: tuple[str, ...] = FIRST_FIELDS
    version: int = 1

    def __post_init__(self) -> None:
        for name in self.added:
            if objection := self.objection_to_adding(name):
                raise ValueError(objection)
        if dropped := [name for name in FIRST_FIELDS if name not in self.names]:
            raise ValueError(f"lacks {', '.join(dropped)}, which the app filters on. Give the whole list")
        if len(self.names) > MAX_FIELDS:
            raise ValueError(f"has {len(self.names)} fields, and one patch of a chunk has room for {MAX_FIELDS}")
        if self.added and self.version == 1:
            raise ValueError(
                f"adds {', '.join(self.added)} at version 1, so chunks without that would pass as stamped. "
                "Set CHUNK_PARENT_FIELDS_VERSION to the app's new version"
            )

    def objection_to_adding(self, name: str) -> str | None:
        """Why a field of that name can't be a parent field beside these."""
        if not _PLAIN_NAME.fullmatch(name):
            return f"{name!r} isn't a field name, which is a letter and then letters, digits or _"
        if name.lower() in map(str.lower, _A_CHUNKS_OWN):
            return f"{name} is a chunk's own field, and a stamp would overwrite it"
        if name in {*BOOKKEEPING, "updatedAt"}:
            return f"{name} records the writes to a document, and says nothing about it"
        others = (other for other in (*FIRST_FIELDS, *self.names) if other != name)
        if twins := [other for other in others if other.lower() == name.lower()]:
            return f"{name} differs from {twins[0]} only by case"
        return None

    @property
    def added(self) -> tuple[str, ...]:
        """Those that came after version 1."""
        return tuple(name for name in self.names if name not in FIRST_FIELDS)

    @property
    def indexed(self) -> tuple[str, ...]:
        """The fields that the chunks index must copy and filter on."""
        return (*self.names, VERSION)

    def of(self, row: Row) -> Row:
        """The values on a document or a chunk. Each is text or null, and absent is null."""
        return {name: _as_text(row.get(name)) for name in self.names}

    def stamp(self, document: Row, instant: str) -> Row:
        """The fields that a walk sets on the document's chunks."""
        return {**self.of(document), VERSION: self.version, "parentStampedAt": instant}

    def is_behind(self, chunk: Row) -> bool:
        """Whether the chunk was stamped at an earlier version, or never."""
        return (version_of(chunk) or 0) < self.version

    def is_ahead(self, chunk: Row) -> bool:
        """Whether the chunk was stamped at a later version, which has fields that these lack."""
        return (version_of(chunk) or 0) > self.version

    def why_stale(self, chunk: Row, wanted: Row) -> tuple[str, ...]:
        """NEVER_STAMPED, OLD_VERSION or the names of the fields that drifted. Empty when the chunk is right."""
        if version_of(chunk) is None:
            return (NEVER_STAMPED,)
        if self.is_behind(chunk):
            return (OLD_VERSION,)
        return tuple(name for name, value in wanted.items() if chunk.get(name) != value)


def _as_text(value: object) -> str | None:
    """A number or a boolean is spelt as the app's JavaScript spells it. A list or an object has no text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    number = to_number(value)
    return None if number is None else str(number)


def version_of(chunk: Row) -> float | None:
    version = chunk.get(VERSION)
    return version if type(version) in (int, float) else None


def loses_a_value(chunk: Row, wanted: Row) -> bool:
    return any(value is None and chunk.get(name) is not None for name, value in wanted.items())


def chunk_read(chunk: Row, document: Row) -> list[str] | None:
    """Return the read list that the chunk should get, or None when it is right or its document is sealed.

    Search checks each hit's document, so a chunk that is wider than its document exposes nothing. And no push would
    raise it again, so only a hold narrows it. One that is narrower than its document is raised to that.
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
    """Return the widest read list that a hold or a seal leaves to the document's chunks, or None without either."""
    if not (acl.is_held(document) or acl.is_sealed(document)):
        return None
    # A takedown puts the hold's level in ownRead, and the project may have lowered read since.
    own = own_read(document)
    is_the_holds_level = not acl.is_sealed(document) and not acl.is_public(own)
    return list(own if is_the_holds_level and not acl.is_wider(document["read"], own) else document["read"])


def lacks_text(document: Row, chunks: int) -> bool:
    """Say whether the document is marked extracted, with more chunks than these. contentPageCount counts chunks."""
    return bool(document.get("contentExtracted")) and chunks < (to_number(document.get("contentPageCount")) or 0)


def as_rewritten(chunk: Row) -> Row:
    """Return the chunk without its itemHash, which no longer describes it once we have changed a value."""
    return chunk | {ITEM_HASH: None} if chunk.get(ITEM_HASH) else chunk


def stamped_at(chunk: Row) -> str:
    """Empty, which sorts before every instant, when the chunk has none."""
    instant = chunk.get("parentStampedAt")
    return instant if isinstance(instant, str) else ""


def is_from_the_future(chunk: Row, now: str) -> bool:
    """Whether the chunk's stamp is later than both `now` and the second in which Cosmos last wrote the chunk.

    Cosmos's clock is asked too, so that a stamp doesn't look like this only because ours is slow.
    """
    return stamped_at(chunk) > max(now, to_timestamp((chunk.get("_ts", 0) + 1) * 1000) or "")


def is_flagged(document: Row) -> bool:
    return document.get("parentFieldsPending") is True


def stamp_instant(document: Row, walk_began: str) -> str:
    """What orders our stamps among those of other walks: the pending token, or else the start of the walk."""
    return (is_flagged(document) and to_timestamp(document.get("parentFieldsPendingAt"))) or walk_began


def next_token(document: Row, now: datetime) -> str:
    """A pending token later than the document's own, even when the clock that minted that one ran ahead of ours."""
    stored = to_timestamp(document.get("parentFieldsPendingAt"))
    return timestamp(max(now, datetime.fromisoformat(stored) + timedelta(milliseconds=1)) if stored else now)


def current_copy(copies: Sequence[Row]) -> Row:
    """Of a document's rows in several partitions, the one that a move marked as current, or else the latest."""

    def rank(row: Row) -> tuple[bool, str, str]:
        others = [other.get("projectId") for other in copies if other is not row]
        is_being_deleted = row.get("movedFromEtag") is not None and row.get("movedFromProjectId") in others
        return is_being_deleted, to_timestamp(row.get("updatedAt")) or "", str(row.get("projectId"))

    return max(copies, key=rank)
