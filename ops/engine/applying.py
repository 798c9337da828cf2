"""The phases of an apply: mark, write, delete, repair, hide and confirm."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from ops.engine.confirming import confirm
from ops.engine.deleting import Deleting
from ops.engine.draft import Draft
from ops.engine.follow_ups import FollowUps
from ops.engine.hiding import Hiding
from ops.engine.indexes import INDEXED, Indexes
from ops.engine.open_delete import end_open_delete
from ops.engine.repairing import Repairing
from ops.engine.sending import Sender
from ops.engine.session import Session
from ops.engine.text import DocumentText
from ops.engine.writing import Writing
from ops.errors import Failed, Interrupted, OpsError
from ops.model.changes import Change
from ops.model.planner import Planner
from ops.model.rows import Row

IndexRows = tuple[str, list[Row]]  # a container, and a batch of rows for its index


class Applying:
    def __init__(self, session: Session, draft: Draft, planner: Planner) -> None:
        self._session = session
        self._draft = draft
        self._indexes = Indexes(session)
        self._follow_ups = FollowUps(session)
        self._text = DocumentText(session, self._indexes)
        sender = Sender(session, self._follow_ups, self._indexes)
        self._hiding = Hiding(session, sender, draft.children)
        self._writing = Writing(session, draft, planner, sender, self._hiding, self._text)
        self._deleting = Deleting(session, draft.plan, self._writing, self._hiding, self._text, self._indexes)
        self.repairing = Repairing(session, draft.plan, self._indexes, self._follow_ups)

    def carry_out(
        self, linked: Collection[str], texts: Iterable[tuple[Row, list[Row]]], index_rows: Iterable[IndexRows]
    ) -> None:
        if not self._session.terms.only_mends:
            end_open_delete(self._session, self._deleting, self._text, self._indexes)
        self._deleting.begin(self._deletes_that_a_cap_would_disguise())
        try:
            self._write(linked)
            self._put_back(texts, index_rows)
            self._delete(linked)
            self.repairing.carry_out()
        except Interrupted:
            raise
        except (OpsError, OSError):
            with suppress(OpsError, OSError):  # a project may have narrowed, and Cosmos may not be what failed
                self._hide_what_is_left()
            raise
        self._hide_what_is_left()
        confirm(self._session)
        if "documents" in self._session.terms.containers:
            self._follow_ups.judge()

    def _deletes_that_a_cap_would_disguise(self) -> Iterator[Change]:
        """Capped instead of deleted, these would look unpublished to a rerun, and be held."""
        draft = self._draft
        opening = {change.id for change in draft.plan.rewrites("projects") if change.opens_a_project}
        for change in draft.plan.deletes("documents"):
            project_id = change.row.get("projectId")
            if project_id in opening or not draft.parents.is_public(project_id):
                yield change

    def _write(self, linked: Collection[str]) -> None:
        """Projects come first, since they cap the rest."""
        plan, write = self._draft.plan, self._writing.write
        projects = sorted(plan.writes("projects"), key=lambda change: change.opens_a_project)
        # A twin gives up its part only once its Track row is stored.
        twins = [each for each in projects if each.id in linked and each.row.get("foldedInto") and not each.narrows]
        write("Writing projects", [each for each in projects if each not in twins], len(projects) - len(twins), linked)
        write("Folding twins", twins, len(twins), linked)
        self._writing.revisit("projects", self._staying(linked))
        self._hiding.cap_children(self._draft.scope & self._session.parents_at_stake)
        for container in self._session.terms.containers:
            if container != "projects":
                write(f"Writing {container}", plan.writes(container), plan.count(container))
        if self._session.terms.only_mends:  # no etag guards a chunk against a takedown of its document
            self._writing.revisit("chunks", (change.id for change in plan.writes("chunks") if change.widens))

    def _put_back(self, texts: Iterable[tuple[Row, list[Row]]], index_rows: Iterable[IndexRows]) -> None:
        session = self._session
        for then, chunks in texts:
            try:
                self._text.put_back(then, chunks)
            except Failed as error:
                session.fail(Change("documents", then, then), f"Its chunks couldn't be put back. {error}")
            session.run.safe_point()
        for container, rows in index_rows:
            self._indexes.put_back(container, rows)

    def _delete(self, linked: Collection[str]) -> None:
        """Children come first. A project that was to go, and stays, is then decided like any other."""
        plan = self._draft.plan
        for container in sorted(self._session.terms.containers, key=lambda name: name == "projects"):
            if plan.count(container, deletes=True):
                self._deleting.delete(container, self._has_failed)
                if container != "projects":  # one that stays may have to be hidden instead
                    self._writing.revisit(container, self._deleting.not_begun)
        spared = () if self._has_failed() else (change.id for change in plan.deletes("projects"))
        self._writing.revisit("projects", {*self._staying(linked), *spared})

    def _hide_what_is_left(self) -> None:
        """Hide whatever is still too visible, whether our writes, the app's or an earlier run's left it so."""
        session, scope = self._session, self._draft.scope
        has_parents = scope or session.parents_at_stake or session.terms.is_undo
        if has_parents:
            session.proof.invalidate_notification_cache()
            writes_documents = "documents" in session.terms.containers
            try:
                self._hiding.cap_documents(session.parents_at_stake.union(scope if writes_documents else ()))
            except Failed:  # the other containers may still take writes
                self._hiding.cap_children(session.parents_at_stake | scope)
                raise
            self._hiding.cap_children(session.parents_at_stake | scope)
        self._indexes.try_again()
        for container in INDEXED:
            if has_parents or container in session.terms.containers:
                self._indexes.narrow_all(container)
        if "projects" in session.terms.containers and not session.terms.only_mends:
            self._indexes.clear_emptied_projects()
        self._indexes.warn_if_behind()

    def _staying(self, project_ids: Collection[str]) -> set[str]:
        """Narrowed before its delete, a project would look unpublished to a rerun."""
        return set(project_ids) - {change.id for change in self._draft.plan.deletes("projects")}

    def _has_failed(self) -> bool:
        return len(self._session.failures) > 0 or self._follow_ups.has_failed
