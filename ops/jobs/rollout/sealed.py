"""Which documents a report may name only by id."""

from __future__ import annotations

from collections.abc import Iterable

from ops.model import acl
from ops.runs.run import Run


def sealed_among(run: Run, document_ids: Iterable[str]) -> set[str]:
    """A document counts as sealed when any copy of it is."""
    copies = run.services.container("documents").among("id", document_ids, "c.id, c.read, c.sealedAt")
    return {row["id"] for row in copies if acl.is_sealed(row)}
