"""Hiding the documents that Eagle denies by id: it has unpublished or deleted them, and DEMI missed the push.

They are capped at staff, without a hold, so that Eagle can publish them again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ops.engine.plan.proof import Proof
from ops.engine.policy import Bounds, Policy
from ops.model import acl
from ops.model.ceiling import CEILING_FLOOR, ceiling
from ops.model.changes import Change, Note, most_hidden
from ops.model.exposure import STAFF_ONLY, audience, is_open_to_the_public, limited_to
from ops.model.origin import (
    came_from_eagle,
    can_be_denied,
    eagle_id,
    hidden_as_denied,
    is_update_image,
)
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import CHILD_CONTAINERS, Row
from ops.runs.services import Services

Copies = Mapping[str, list[Row]]
_UNASKABLE = "Eagle's list lacks it, and its id reads as a number, so Eagle can't be asked. Check it by hand"
_WAITS = "would be capped at staff, since Eagle no longer serves it"


class Denials:
    def __init__(self, services: Services, policy: Policy, bounds: Bounds, proof: Proof) -> None:
        self._services = services
        self._policy = policy
        self._bounds = bounds
        self._proof = proof
        self.to_hide: dict[str, Row] = {}  # by id, each with the copy that a list should name
        self.unaskable: list[Row] = []  # public documents that Eagle's list lacks, and that it can't look up
        self.unreviewed: set[str] = set()  # the denied documents that count against the ceiling

    def find(self, unfetched: Iterable[Copies], parents: Parents) -> Iterator[Note]:
        """Ask Eagle about the documents that its list lacked, and fill `to_hide`. Yield a note on each that stays."""
        selection = self._bounds.selection
        denied: dict[str, Row] = {}
        for copies in unfetched:
            chosen = {id: rows for id, rows in copies.items() if selection.chooses("documents", *rows)}
            yield from self._unaskable(chosen, parents)
            for id in self._denied_among(chosen, parents):
                note = Note("documents", most_hidden(copies[id]), "It is excluded", "excluded").abridged()
                if selection.excludes("documents", *copies[id]):
                    yield note
                else:
                    denied[id] = note.row
        self.unreviewed = {id for id in denied if not self._was_reviewed(id)}
        waiting = self.unreviewed if self.is_over_the_ceiling and not self._bounds.is_for_review else set()
        self.to_hide = {id: row for id, row in denied.items() if id not in waiting}
        yield from (Note("documents", row, _WAITS, "deferred") for id, row in denied.items() if id in waiting)

    def update(self, found: Found) -> None:
        """Follow the answers that Eagle has given about these documents since the plan was made."""
        unserved = {}
        for id, rows in found.copies.items():
            if rows and found.answers.get(str(eagle_id("documents", rows[0]))):
                self.to_hide.pop(id, None)
            elif id not in self.to_hide and id not in self.unreviewed:
                unserved[id] = rows
        denied = self._denied_among(unserved, found.parents)
        self.unreviewed.update(denied)
        if not self.is_over_the_ceiling:
            self.to_hide |= {id: most_hidden(unserved[id]) for id in denied}

    def applied_to(self, document: Row) -> Row:
        return hidden_as_denied("documents", document) if document["id"] in self.to_hide else document

    @property
    def is_over_the_ceiling(self) -> bool:
        return len(self.unreviewed) > CEILING_FLOOR and len(self.unreviewed) > self.ceiling

    @cached_property
    def ceiling(self) -> int:
        return ceiling(self._services.container("documents").count(), self._bounds.max_surplus)

    def caps_before_opening(self, project: Row, documents: Sequence[Row]) -> list[Change]:
        """Return the caps that keep a project's cascade from publishing an excluded document, or a denied one."""
        proof = self._proof
        parents = Parents({project["id"]: project}, proof.is_notification)
        excluded = [row for row in documents if self._is_excluded_and_hidden("documents", row)]
        others = (row for row in documents if self._policy.widening_needs_proof and row not in excluded)
        askable = [
            row
            for row in others
            if is_open_to_the_public("documents", row)
            and can_be_denied("documents", row)
            and not proof.is_kept(row, parents)
        ]
        answers = proof.ask("documents", askable)
        # Guard: denied documents before a project opens
        denied = [row for row in askable if _is_denied_under(parents, row, answers[str(eagle_id("documents", row))])]
        if denied:
            proof.same_eagle.require_for_documents()
        return [
            *(Change("documents", row, limited_to("documents", row, STAFF_ONLY)) for row in excluded),
            *(Change("documents", row, hidden_as_denied("documents", row)) for row in denied),
        ]

    def caps_of_excluded_children(self, project_id: str) -> list[Change]:
        """Return the caps that keep a project's cascade from publishing an excluded comment period or other child."""
        ids, caps = sorted(self._bounds.selection.excluded.rows), []
        for name in CHILD_CONTAINERS if ids else ():
            container = self._services.container(name)
            for row in container.among("id", ids) if container.exists() else ():
                if row.get("projectId", project_id) == project_id and self._is_excluded_and_hidden(name, row):
                    caps.append(Change(name, row, limited_to(name, row, STAFF_ONLY)))
        return caps

    def _is_excluded_and_hidden(self, container: str, row: Row) -> bool:
        """Say whether an excluded row is hidden now, and a cascade would show it to more than staff."""
        is_at_stake = audience(container, row).level > acl.STAFF and not acl.is_public(row.get("read"))
        return is_at_stake and self._bounds.selection.excludes(container, row)

    def _denied_among(self, copies: Copies, parents: Parents) -> list[str]:
        public = [row for rows in copies.values() for row in rows if is_open_to_the_public("documents", row)]
        return list(dict.fromkeys(row["id"] for row in self._proof.denied_documents(public, parents)))

    def _unaskable(self, copies: Copies, parents: Parents) -> Iterator[Note]:
        """Yield a note on each document that Eagle can't look up, if it is public or a cascade would make it so."""
        for rows in copies.values():
            listable = (row for row in rows if came_from_eagle("documents", row) and not is_update_image(row))
            if any(is_open_to_the_public("documents", row) and not can_be_denied("documents", row) for row in listable):
                row = most_hidden(rows)
                if parents.is_public(row.get("projectId")) and not self._proof.is_kept(row, parents):
                    self.unaskable.append(row)
                    yield Note("documents", row, _UNASKABLE, "blocked")

    def _was_reviewed(self, id: str) -> bool:
        shown = self._bounds.reviewed.of_row("documents", id) if self._bounds.reviewed else []
        return any(each.desired is None or audience("documents", each.row).level <= acl.STAFF for each in shown)


def _is_denied_under(parents: Parents, document: Row, record: Row | None) -> bool:
    """Say whether Eagle denies the document, or files this hidden document under another project."""
    if record is None:
        return True
    return not parents.is_named_by(record, document.get("projectId")) and not acl.is_public(document.get("read"))
