"""Hiding is complete: no child stays more visible than its project, and none is published along with it unproven."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import MAX_BATCH_OPERATIONS
from ops.engine.children import Children
from ops.engine.proof import Proof
from ops.engine.sending import Sender
from ops.engine.session import MAX_ROUNDS, Session
from ops.engine.terms import Terms
from ops.model import acl
from ops.model.changes import Change
from ops.model.exposure import STAFF_ONLY, audience, limited_to
from ops.model.origin import can_be_denied, eagle_id, hidden_as_denied, is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.rows import CHILD_CONTAINERS, Row
from ops.model.selection import Selection
from ops.runs.services import Services

MAX_PASSES = MAX_ROUNDS + 3  # an undo widens one level of children in each


def caps_before_opening(project: Row, documents: Sequence[Row], proof: Proof, terms: Terms) -> list[Change]:
    """Cap the documents that the project's cascade mustn't publish: those that are excluded, or that Eagle denies."""
    parents = Parents({project["id"]: project}, proof.is_notification)
    at_stake = [row for row in documents if audience("documents", row).level > acl.STAFF]
    struck = [row for row in at_stake if _stays_hidden("documents", row, terms.selection)]
    public = (row for row in at_stake if audience("documents", row).level == acl.PUBLIC)
    others = () if terms.republish else (row for row in public if row not in struck)
    askable = [row for row in others if can_be_denied("documents", row) and not proof.is_kept(row, parents)]
    answers = proof.ask("documents", askable)
    # Guard: denied documents before a project opens
    denied = [row for row in askable if _is_denied_under(parents, row, answers[str(eagle_id("documents", row))])]
    if denied:
        proof.same_eagle.require_for_documents()
    return [
        *(Change("documents", row, limited_to("documents", row, STAFF_ONLY)) for row in struck),
        *(Change("documents", row, hidden_as_denied(row)) for row in denied),
    ]


def caps_of_excluded_children(project_id: str, services: Services, selection: Selection) -> list[Change]:
    """Cap the own ACL of each comment period or other child that was excluded by its id, and is hidden."""
    caps = []
    for name in CHILD_CONTAINERS if selection.excluded.rows else ():
        if (container := services.container(name)).exists():
            for row in container.among("id", sorted(selection.excluded.rows)):
                is_at_stake = row.get("projectId", project_id) == project_id and audience(name, row).level > acl.STAFF
                if is_at_stake and _stays_hidden(name, row, selection):
                    caps.append(Change(name, row, limited_to(name, row, STAFF_ONLY)))
    return caps


def _stays_hidden(container: str, row: Row, selection: Selection) -> bool:
    return selection.excludes(container, row) and not acl.is_public(row.get("read"))


def _is_denied_under(parents: Parents, document: Row, record: Row | None) -> bool:
    """A hidden document that Eagle files under another project waits for that one's level."""
    if record is None:
        return True
    return not parents.is_named_by(record, document.get("projectId")) and not acl.is_public(document.get("read"))


class Hiding:
    def __init__(self, session: Session, sender: Sender, children: Children) -> None:
        self._session = session
        self._sender = sender
        self._children = children

    def prepare_opening(self, project: Change) -> bool:
        """Cap what the project mustn't show. Returns whether the project may now be written."""
        session = self._session
        caps = caps_of_excluded_children(project.id, session.run.services, session.terms.selection)
        if self._sender.send(caps) or any(map(session.has_failed_on, caps)):
            return False
        if session.terms.republish and not session.terms.selection.excluded.rows:
            return True
        documents = self._session.fresh("documents").query("SELECT * FROM c", partition=project.id)
        return all(self._cap_denied(project.row, rows) for rows in batched(documents, 500))

    def _cap_denied(self, project: Row, documents: list[Row]) -> bool:
        session = self._session
        for _ in range(MAX_ROUNDS):
            caps = caps_before_opening(project, documents, session.proof, session.terms)
            if caps and not session.terms.republish and not self._is_served(project):  # it may only hide them too
                return False
            conflicts = self._sender.send(caps)
            if any(map(session.has_failed_on, caps)):
                return False
            if not conflicts:
                return True
            copies = session.container("documents").with_ids([change.id for change in conflicts])
            documents = [row for row in copies if row.get("projectId") == project["id"]]
        return False

    def cap_children(self, project_ids: Collection[str]) -> None:
        # Guard: a project's other children
        if project_ids:
            self._until_none_is_left(lambda parents: self._children.changes(project_ids, parents, self._session.fresh))

    def hide_children(self, project_id: str) -> bool:
        """Cap at staff all but the documents under a project, whatever its level. Returns whether that is done."""
        fresh = self._session.fresh
        return self._until_none_is_left(
            lambda parents: self._children.changes([project_id], parents.with_hidden([project_id]), fresh)
        )

    def cap_documents(self, parent_ids: Collection[str]) -> None:
        """The app's cascade can't reach a document that we wrote after it passed, so this looks again."""

        def caps(parents: Parents) -> Iterator[Change]:
            hidden = [id for id in sorted(parent_ids) if not parents.is_public(id)]
            for row in self._session.fresh("documents").among("projectId", hidden):
                if (capped := parents.capped(row)) != row:
                    yield Change("documents", row, capped)

        self._until_none_is_left(caps)

    def _until_none_is_left(self, find: Callable[[Parents], Iterable[Change]]) -> bool:
        """Make the caps that `find` gives, until it gives none. Returns whether all of them landed."""
        session = self._session
        failed: set[tuple[str, str]] = set()
        for _ in range(MAX_PASSES):
            parents, batch = session.read_parents(), list[Change]()
            changes = (change for change in find(parents) if (change.container, change.id) not in failed)
            for batch in batched(changes, MAX_BATCH_OPERATIONS):
                # Looked at after the rows were read, so a cascade that this misses changes their etags.
                if session.read_parents().projects != parents.projects:
                    break
                self._sender.send(batch)
                failed |= {(change.container, change.id) for change in batch if session.has_failed_on(change)}
            if not batch:
                return not failed
        for change in batch:
            session.fail(change, f"It was still more visible than its parent after {MAX_PASSES} passes.")
        return False

    def _is_served(self, project: Row) -> bool:
        return not is_owned_by_eagle("projects", project) or any(
            self._session.proof.ask("projects", [project]).values()
        )
