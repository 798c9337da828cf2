"""The work in a plan that isn't a change of a row's values: repairs and put-backs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ops.model.changes import Change

RepairKind = Literal[
    "narrow",  # merge a narrower read into the index rows that are too visible
    "narrow orphans",  # cap at staff the index rows that a hidden project has, and that have no row in Cosmos
    "reindex",  # have the indexer pull the rows that the index lacks
    "unindex",  # delete an index row that has no row in Cosmos
    "restamp",  # copy the document's parent fields onto its chunks
]


@dataclass(frozen=True, slots=True)
class Repair:
    """Work that makes index rows or chunks agree with the row that they copy."""

    kind: RepairKind
    container: str
    id: str  # of the project or document, also when the repair is of its chunks
    chunk_id: str = ""  # of the orphan to delete


@dataclass(frozen=True, slots=True)
class PutBack:
    """Saved data that is to be stored again: a document's chunks, or one row of an index."""

    kind: Literal[
        "text",  # chunks that a run deleted, from its journal
        "index row",
        "new text",  # chunks that a document lacks, from a source outside the journal
        "removal",  # of the new text that a run added
    ]
    container: str
    id: str
    chunks: int = 0  # how many the document lacks, or is to lose
    claim: Change | None = None  # the update that marks the document extracted, unless another change covers the row
    fingerprint: str = ""  # of new text and of its row. A review covers the put-back only while this is the same


Work = Repair | PutBack


def key_of(work: Work) -> tuple[str, str, str]:
    """Return what tells this work from all other, in a plan and in a journal."""
    return f"{work.kind} {work.container}", work.id, work.chunk_id if isinstance(work, Repair) else work.fingerprint
