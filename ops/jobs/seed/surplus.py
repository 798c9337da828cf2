"""Which stored rows Eagle has deleted. Absence from the fetch isn't proof, so each is held unless all agrees."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ops.demi.work_file import WorkFile
from ops.engine.proof import Proof
from ops.model import acl
from ops.model.changes import HIDDEN_REASON
from ops.model.deletion import is_being_deleted
from ops.model.documents import parent_ref
from ops.model.parents import Parents
from ops.model.registry import Registry
from ops.model.rows import Row

KEPT = "It is named in keep_ids"
NOT_PUBLIC = "It isn't public, so an anonymous fetch can't see it"

Verdict = tuple[Row, str | None]
"""A row that the fetch didn't produce, and why it is held. Without a reason it is surplus."""


@dataclass(frozen=True)
class Surplus:
    proof: Proof
    stored: Parents
    keep: frozenset[str]
    include_unpublished: bool

    def of_documents(self, work: WorkFile, matters: Callable[[Row], bool] = lambda row: True) -> Iterator[Verdict]:
        for batch in work.unfetched():
            rows = [row for copies in batch.copies.values() for row in copies if _is_eagles_own(row) and matters(row)]
            verdicts = [(row, self._why_document_is_held(row, len(batch.copies[row["id"]]))) for row in rows]
            yield from self._asked_again("documents", verdicts)

    def of_projects(self, rows: list[Row], is_emptied: Callable[[str], bool]) -> Iterator[Verdict]:
        """Track rows never go."""
        eagle_only = (row for row in rows if row.get("sourceSystem") == "eagle")
        verdicts = [(row, self._why_held(row, row["id"], row.get("eagleId"))) for row in eagle_only]
        for row, reason in self._asked_again("projects", verdicts):
            yield row, reason or (None if is_emptied(row["id"]) else "It has documents that stay")

    def _asked_again(self, container: str, verdicts: list[Verdict]) -> Iterator[Verdict]:
        unheld = [row for row, reason in verdicts if reason is None]
        objections = self.proof.objections(container, unheld, self.stored) if unheld else {}
        return ((row, reason or objections.get(row["id"])) for row, reason in verdicts)

    def _why_document_is_held(self, row: Row, copies: int) -> str | None:
        project_id = row.get("projectId")
        reason = self._why_held(row, row["id"], project_id, self.stored.eagle_id_of(project_id))
        return reason or ("It has a copy under another project" if copies > 1 else None)

    def _why_held(self, row: Row, *names: object) -> str | None:
        if acl.level(row.get("read")) == acl.SEALED:
            return "It is sealed"
        if not self.keep.isdisjoint(names):
            return KEPT
        was_public = acl.is_public(row.get("read")) or is_being_deleted(row) or HIDDEN_REASON in row  # until we hid it
        if not was_public and not self.include_unpublished:
            return NOT_PUBLIC
        return None


def dropped_documents(copies: dict[str, list[Row]], records: dict[str, Row], registry: Registry) -> Iterator[Verdict]:
    """The stored documents that Eagle serves, and that the fetch made no row for."""
    for id, record in records.items():
        if registry.parent_of(parent_ref(record)) is None:
            reason = "Eagle serves it, but its parent isn't in the registry"
            yield from ((row, reason) for row in copies[id] if _is_eagles_own(row))


def _is_eagles_own(row: Row) -> bool:
    return row.get("sourceSystem") == "eagle" and row.get("eagleId") in (None, row["id"])
