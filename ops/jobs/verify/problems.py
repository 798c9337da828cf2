"""Everything that verify can find, with how bad it is and what mends it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

from ops.demi.orphans import HOW_TO_GET_TEXT_BACK
from ops.model.earlier_formats import PARKED_HOLDS_ADVICE
from ops.model.naming import has_sealed_level, row_cells
from ops.model.origin import can_be_looked_up
from ops.model.relinks import RELINK_ADVICE
from ops.model.rows import Row

Severity = Literal["exposed", "missing", "stale"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Mender = Literal["verify", "seed", "reconcile_review", "rollout", "person"]


@dataclass(frozen=True)
class Problem:
    code: str
    severity: Severity
    text: str
    mender: Mender = "verify"
    advice: str = ""  # for a person


@dataclass(frozen=True, slots=True)
class Finding:
    problem: Problem
    container: str
    id: str
    cells: tuple[str, ...]  # Kind, Id, Name and Under
    detail: str = ""
    parent: str | None = None  # of a document

    @classmethod
    def of(cls, problem: Problem, container: str, row: Row, detail: str = "", *, is_sealed: bool = False) -> Self:
        """Of a sealed row it keeps only the id."""
        is_sealed = is_sealed or has_sealed_level(row)
        parent = None if is_sealed or container != "documents" else row.get("projectId")
        cells = row_cells(container, row, is_sealed=is_sealed)
        return cls(problem, container, row["id"], cells, "" if is_sealed else detail, parent)

    @classmethod
    def of_a_whole(cls, problem: Problem, kind: str, name: str, detail: str) -> Self:
        """Of an index or an indexer."""
        return cls(problem, kind, name, (kind, name, "", ""), detail)

    @property
    def selector(self) -> str:
        """What to give --ids. Eagle finds an id that reads as a number only in its project's list."""
        is_unfindable = self.problem is NOT_STORED and not can_be_looked_up(self.id)
        return self.parent if self.parent and is_unfindable else self.id

    @property
    def order(self) -> tuple[int, str, str]:
        return SEVERITIES.index(self.problem.severity), self.problem.code, self.id


# Eagle and the rows
HIDDEN_IN_EAGLE = Problem("hidden_in_eagle", "exposed", "It is more visible than Eagle allows", "seed")
FILE_REPLACED = Problem("file_replaced", "stale", "Eagle gives it another file key, which needs a review", "seed")
GONE_FROM_EAGLE = Problem("gone_from_eagle", "exposed", "It is public, and Eagle doesn't serve it", "seed")
NOT_STORED = Problem("not_stored", "missing", "Its source has it, and DEMI doesn't", "seed")
SHOWN_IN_EAGLE = Problem("shown_in_eagle", "missing", "It is less visible than Eagle allows", "seed")
DIFFERS_FROM_EAGLE = Problem("differs_from_eagle", "stale", "It differs from its source", "seed")
RELINK = Problem("relink", "stale", "Track gives it another Eagle id, which needs a review", "seed")
RELINK_BLOCKED = Problem(
    "relink_blocked", "stale", "Track gives it another Eagle id, and no run may", "person", RELINK_ADVICE
)
RELINK_CUT_OFF = Problem("relink_cut_off", "stale", "Its relink was cut off", "person", PARKED_HOLDS_ADVICE)

# A row and its parent
WIDER_THAN_PARENT = Problem("wider_than_parent", "exposed", "It is more visible than its parent")
WIDER_THAN_COPY = Problem("wider_than_copy", "exposed", "An old copy is more visible than the current one")
DELETED_BUT_SHOWN = Problem("deleted_but_shown", "exposed", "It is soft-deleted, and more than staff can see it")
PUBLISHED_BUT_HIDDEN = Problem("published_but_hidden", "exposed", "isPublished is true, and read[] isn't public")
PUBLIC_BUT_UNPUBLISHED = Problem("public_but_unpublished", "missing", "read[] is public, and isPublished isn't true")
NO_READ = Problem("no_read", "missing", "It has no read[]", "seed")
NO_READ_OF_ITS_OWN = replace(NO_READ, mender="person", advice="Set its level in DEMI")
NO_PARENT = Problem(
    "no_parent", "missing", "Its project has no row", "person", "Seed its project, or restore the run that deleted that"
)
TWO_COPIES = Problem("two_copies", "stale", "It has a copy under another project", "seed")
DELETE_CUT_OFF = Problem("delete_cut_off", "stale", "Its delete was cut off", "reconcile_review")
FLAG_STUCK = Problem("flag_stuck", "stale", "Its re-stamp was never finished")

# A document and its chunks
TEXT_TOO_WIDE = Problem("text_too_wide", "exposed", "Its chunks are more visible than its hold allows")
SEALED_TEXT = Problem(
    "sealed_text",
    "exposed",
    "It is sealed, and its chunks aren't",
    "person",
    "No run writes under a seal. Seal it again",
)
TEXT_WITHOUT_ROW = Problem(
    "text_without_row", "stale", "It has chunks and no row", "person", "Seed or restore it, or have the app purge it"
)
PUBLIC_TEXT_WITHOUT_ROW = replace(TEXT_WITHOUT_ROW, code="public_text_without_row", severity="exposed")
TEXT_TOO_NARROW = Problem("text_too_narrow", "missing", "Its chunks are less visible than it is")
NO_TEXT = Problem("no_text", "missing", "It is extracted, and lacks chunks", "person", HOW_TO_GET_TEXT_BACK.rstrip("."))
TEXT_FLAG = Problem("text_flag", "stale", "isPublished on its chunks disagrees with their read[]")
STAMPS = Problem("stamps", "stale", "Its chunks don't carry its parent fields")

# Cosmos and the indexes
INDEX_WIDER = Problem("index_wider", "exposed", "Search shows it to more people than Cosmos does")
TEXT_INDEX_WIDER = Problem("text_index_wider", "exposed", "Search shows its text to more people than Cosmos does")
PUBLIC_INDEX_ONLY = Problem("public_index_only", "exposed", "It is public in search, and has no row")
PUBLIC_TEXT_INDEX_ONLY = Problem(
    "public_text_index_only", "exposed", "Search has public text of it that no chunk holds"
)
NOT_INDEXED = Problem("not_indexed", "missing", "It isn't in search")
TEXT_NOT_INDEXED = Problem("text_not_indexed", "missing", "Some of its text isn't in search")
INDEX_NARROWER = Problem("index_narrower", "missing", "Search shows it to fewer people than Cosmos does")
TEXT_INDEX_NARROWER = Problem(
    "text_index_narrower", "missing", "Search shows its text to fewer people than Cosmos does"
)
INDEX_ONLY = Problem("index_only", "stale", "It is in search, and has no row")
TEXT_INDEX_ONLY = Problem("text_index_only", "stale", "Search has text of it that no chunk holds")
INDEX_DIFFERS = Problem("index_differs", "stale", "Its index row differs from Cosmos")
TEXT_INDEX_DIFFERS = Problem("text_index_differs", "stale", "The index rows of its text differ from Cosmos")

# An index as a whole
INDEXER = Problem("indexer", "stale", "Changes aren't reaching the index", "person", "Mend it in the search service")
NOT_ROLLED_OUT = Problem("not_rolled_out", "stale", "The index lacks the parent fields", "rollout")
NAMELESS_ROWS = Problem(
    "nameless_rows", "stale", "Some rows name no document or chunk", "person", "Find what wrote them, and delete them"
)
