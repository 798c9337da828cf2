"""What a row or a chunk should be, going by DEMI alone. This is verify's planner."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ops.clients.cosmos import Container
from ops.demi.rows import copies_of
from ops.jobs.verify import problems
from ops.jobs.verify.problems import Problem
from ops.model import acl
from ops.model.changes import Change
from ops.model.chunks import current_copy, wanted_chunk_read
from ops.model.documents import no_wider_than, own_read
from ops.model.moves import no_wider_than_other_copies
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row


def mended(container: str, row: Row, copies: Sequence[Row], parents: Parents) -> tuple[Row, list[Problem]]:
    """A project or document, no more visible than it may be, and what was wrong with it."""
    if acl.is_sealed(row) or not isinstance(row.get("read"), list):
        return row, []
    found = []

    def mend(problem: Problem, better: Row) -> Row:
        if better["read"] != row["read"] or better.get("isPublished") is not row.get("isPublished"):
            found.append(problem)
            return better
        return row

    if container == "documents":
        row = mend(problems.WIDER_THAN_PARENT, parents.capped(row))
        row = mend(problems.WIDER_THAN_COPY, no_wider_than_other_copies(row, copies))
    if row.get("isDeleted"):
        limit = {"read": acl.read_for(acl.STAFF), "ownRead": own_read(row)}
        row = mend(problems.DELETED_BUT_SHOWN, no_wider_than(row, limit, keeps_own=container == "documents"))
    if acl.is_public(row["read"]):
        row = mend(problems.PUBLIC_BUT_UNPUBLISHED, acl.with_read(row, row["read"]))
    elif row.get("isPublished"):
        row = mend(problems.PUBLISHED_BUT_HIDDEN, acl.with_read(row, row["read"]))
    return row, found


class Mender:
    def __init__(self, documents: Container) -> None:
        self._documents = documents

    def __call__(self, found: Found) -> Iterator[Change]:
        if found.container == "chunks":
            yield from self._of_chunks(found.rows)
            return
        for copies in found.copies.values():
            for row in copies:
                yield Change(found.container, row, mended(found.container, row, copies, found.parents)[0])

    def _of_chunks(self, chunks: list[Row]) -> Iterator[Change]:
        self._documents.catch_up()
        documents = copies_of(self._documents, [chunk["documentId"] for chunk in chunks])
        for chunk in chunks:
            if not (copies := documents[chunk["documentId"]]):
                continue
            document = no_wider_than_other_copies(current_copy(copies), copies)
            if (read := wanted_chunk_read(chunk, document)) is not None:
                yield Change("chunks", chunk, acl.with_read(chunk, read))
