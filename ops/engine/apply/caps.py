"""Capping a project's children while a plan is applied. No etag guards a row's parent, so these look again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import MAX_BATCH_OPERATIONS
from ops.engine.apply.batches import BatchSender
from ops.engine.apply.context import MAX_ROUNDS, ApplyContext
from ops.model.changes import Change
from ops.model.origin import is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.rows import Row

MAX_PASSES = MAX_ROUNDS + 3  # a restore raises one level of children in each pass


class Caps:
    def __init__(self, context: ApplyContext, sender: BatchSender) -> None:
        self._context = context
        self._sender = sender

    def prepare_to_open(self, project: Change) -> bool:
        """Cap the children that a project's cascade mustn't publish. Return whether the project may now be written."""
        context = self._context
        caps = context.draft.denials.caps_of_excluded_children(project.id)
        if self._sender.send(caps) or any(map(context.has_failed_on, caps)):
            return False
        if not context.policy.widening_needs_proof and not context.bounds.selection.excluded.rows:
            return True
        documents = context.fresh("documents").query("SELECT * FROM c", partition=project.id)
        return all(self._cap_denied(project.row, rows) for rows in batched(documents, 500))

    def cap_documents(self, parent_ids: Collection[str]) -> None:
        """Cap the documents of these parents. The app's cascade misses one that we wrote after it had passed."""

        def caps(parents: Parents) -> Iterator[Change]:
            hidden = [id for id in sorted(parent_ids) if not parents.is_public(id)]
            for row in self._context.fresh("documents").among("projectId", hidden):
                if (capped := parents.capped(row)) != row:
                    yield Change("documents", row, capped)

        self._repeat_until_done(caps)

    def cap_children(self, project_ids: Collection[str]) -> None:
        """Cap the comment periods and other children of these projects."""
        # Guard: a project's other children
        if project_ids:
            self._repeat_until_done(lambda parents: self._child_changes(project_ids, parents))

    def hide_children(self, project_id: str) -> bool:
        """Cap a project's children at staff whatever its level, before its delete. Return whether that is done."""
        return self._repeat_until_done(
            lambda parents: self._child_changes([project_id], parents.with_hidden([project_id]))
        )

    def _child_changes(self, project_ids: Collection[str], parents: Parents) -> Iterator[Change]:
        return self._context.draft.child_walk(parents, is_applying=True).changes(project_ids)

    def _cap_denied(self, project: Row, documents: list[Row]) -> bool:
        context = self._context
        for _ in range(MAX_ROUNDS):
            caps = context.draft.denials.caps_before_opening(project, documents)
            # If Eagle has just unpublished the project again, its denials of the documents mean nothing.
            if caps and context.policy.widening_needs_proof and not self._is_served(project):
                return False
            conflicts = self._sender.send(caps)
            if any(map(context.has_failed_on, caps)):
                return False
            if not conflicts:
                return True
            copies = context.services.container("documents").with_ids([change.id for change in conflicts])
            documents = [row for row in copies if row.get("projectId") == project["id"]]
        return False

    def _is_served(self, project: Row) -> bool:
        return not is_owned_by_eagle("projects", project) or any(
            self._context.proof.ask("projects", [project]).values()
        )

    def _repeat_until_done(self, find: Callable[[Parents], Iterable[Change]]) -> bool:
        """Make the caps that `find` gives, until it gives none. Return whether all of them landed."""
        context = self._context
        failed: set[tuple[str, str]] = set()
        for _ in range(MAX_PASSES):
            parents, batch = context.read_parents(), list[Change]()
            changes = (change for change in find(parents) if (change.container, change.id) not in failed)
            for batch in batched(changes, MAX_BATCH_OPERATIONS):
                # The projects are read after the rows, so a cascade that this misses has changed the rows' etags.
                if context.read_parents().projects != parents.projects:
                    break
                self._sender.send(batch)
                failed |= {(change.container, change.id) for change in batch if context.has_failed_on(change)}
            if not batch:
                return not failed
        for change in batch:
            context.fail(change, f"It was still more visible than its parent after {MAX_PASSES} passes.")
        return False
