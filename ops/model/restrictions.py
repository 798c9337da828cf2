"""Restrictions: the seals, soft deletes and holds on a document or its project. A seed brings none of them back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from ops.model import acl
from ops.model.chunks import chunk_limit
from ops.model.naming import has_sealed_level
from ops.model.rows import Row
from ops.model.twins import later_holds
from ops.model.values import to_timestamp

Owner = Literal["document", "project"]
Kind = Literal["seal", "soft delete", "hold"]
_FIELD_OF: Final[dict[Kind, str]] = {"seal": "sealedAt", "soft delete": "isDeleted", "hold": "levelHeldAt"}


@dataclass(frozen=True)
class Restriction:
    on: Owner
    kind: Kind
    level: int
    since: str | None = None

    def __str__(self) -> str:
        return f"a {self.kind} on {'it' if self.on == 'document' else 'its project'}"


class Restrictions:
    """Answers for any document, given as its stored copies, under the projects as they were read."""

    def __init__(self, projects: Iterable[Row]) -> None:
        self.projects = {row["id"]: row for row in projects}
        self._by_eagle_id: defaultdict[str, list[Row]] = defaultdict(list)
        for row in self.projects.values():
            if row.get("eagleId"):
                self._by_eagle_id[row["eagleId"]].append(row)

    def in_place(self, copies: Sequence[Row]) -> list[Restriction]:
        """Return the restrictions on the document and its project, with any that a twin hasn't passed on yet."""
        projects = self._rows("project", copies)
        twins = [twin for row in projects for twin in self._twins_with_later_holds(row)]
        found = [each for row in copies for each in _on_row("document", row)]
        found += [each for row in projects + twins for each in _on_row("project", row)]
        return list(dict.fromkeys(found))

    def lost(self, saved: Iterable[Restriction], copies: Sequence[Row]) -> list[Restriction]:
        """Return the saved restrictions that are gone although staff didn't lift them.

        Lifting one leaves its field on the row, as null. A row that was made anew lacks the field.
        """
        return [
            each
            for each in self.gone(saved, copies)
            if not any(_FIELD_OF[each.kind] in row for row in self._rows(each.on, copies))
        ]

    def gone(self, saved: Iterable[Restriction], copies: Sequence[Row]) -> list[Restriction]:
        """Return the saved restrictions that are no longer in place, whether they were lost or lifted."""
        now = {(each.on, each.kind) for each in self.in_place(copies)}
        return [each for each in saved if (each.on, each.kind) not in now]

    def _rows(self, owner: Owner, copies: Sequence[Row]) -> list[Row]:
        if owner == "document":
            return list(copies)
        return [self.projects[id] for row in copies if (id := str(row.get("projectId"))) in self.projects]

    def _twins_with_later_holds(self, project: Row) -> list[Row]:
        return [row for row in self._by_eagle_id.get(project.get("eagleId") or "", ()) if later_holds(project, row)]


def has_seal(restrictions: Iterable[Restriction]) -> bool:
    return any(each.kind == "seal" for each in restrictions)


def _on_row(owner: Owner, row: Row) -> Iterator[Restriction]:
    if acl.is_sealed(row) or (owner == "project" and has_sealed_level(row)):
        yield Restriction(owner, "seal", acl.SEALED, to_timestamp(row.get("sealedAt")))
    if owner == "document" and row.get("isDeleted"):
        yield Restriction(owner, "soft delete", acl.STAFF)
    if acl.is_held(row):
        read = chunk_limit(row) if owner == "document" else row["read"]
        yield Restriction(owner, "hold", acl.level(read), to_timestamp(row["levelHeldAt"]))
