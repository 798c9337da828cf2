"""The phases of an apply, in order: mark, write, put back, delete, repair, hide and confirm."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Protocol

from ops.engine.apply.batches import BatchSender
from ops.engine.apply.caps import Caps
from ops.engine.apply.confirmation import confirm
from ops.engine.apply.context import ApplyContext
from ops.engine.apply.deletes import Announce, Deletes
from ops.engine.apply.follow_ups import FollowUps
from ops.engine.apply.new_text import NewText, TextSource
from ops.engine.apply.open_delete import end_open_delete
from ops.engine.apply.repairs import Repairs
from ops.engine.apply.search_sync import INDEX_OF, SearchSync
from ops.engine.apply.text import DocumentText
from ops.engine.apply.text_removal import TextRemoval
from ops.engine.apply.updates import Updates
from ops.errors import Failed, Interrupted, OpsError
from ops.model.changes import Change, Note
from ops.model.recovery import Addition
from ops.model.repairs import PutBack
from ops.model.rows import Row
from ops.runs.services import IndexName


class SavedData(Protocol):
    """The content of a plan's put-backs, which is too large for the plan itself."""

    def texts(self, document_ids: Iterable[str]) -> Iterable[tuple[Row, list[Row]]]:
        """Yield each document's row as it was when its chunks were saved, with those chunks."""

    def index_rows(self) -> Iterable[tuple[IndexName, list[Row]]]:
        """Yield batches of index rows, each as visible as it may be now."""

    def additions(self) -> Iterable[Addition]:
        """Yield the new text that is to be removed again."""


class Phases:
    def __init__(self, context: ApplyContext, chunk_counters: dict[str, int], announce: Announce) -> None:
        self._context = context
        self._plan = context.plan
        self._containers = context.bounds.containers
        self._search = SearchSync(context)
        self._follow_ups = FollowUps(context, chunk_counters)
        self._text = DocumentText(context, self._search)
        sender = BatchSender(context, self._follow_ups, self._search)
        self._caps = Caps(context, sender)
        self._updates = Updates(context, sender, self._caps, self._text)
        self._deletes = Deletes(context, self._updates, self._caps, self._text, self._search, announce)

    def run(self, saved: SavedData | None, source: TextSource | None) -> None:
        if self._context.policy.finishes_earlier_writes:
            end_open_delete(self._context, self._deletes, self._text)
        self._deletes.mark_early(self._deletes_to_mark_before_narrowing())
        try:
            self._write()
            if saved:
                self._put_back(saved)
            if source:
                NewText(self._context, source).add_all()
            self._delete()
            Repairs(self._context, self._search, self._follow_ups).make_all()
        except Interrupted:
            raise
        except (OpsError, OSError):
            with suppress(OpsError, OSError):  # a project may have narrowed, and Cosmos may not be what failed
                self._hide()
            raise
        self._hide()
        confirm(self._context)
        if "documents" in self._containers and self._context.policy.restamps_chunks:
            self._follow_ups.record_gates()

    def _deletes_to_mark_before_narrowing(self) -> Iterator[Change]:
        """Yield the deletes that a cap would reach first. A rerun would then take them for drafts, and spare them."""
        opening = {change.id for change in self._plan.rewrites("projects") if change.opens_a_project}
        for change in self._plan.deletes("documents"):
            project_id = change.row.get("projectId")
            if project_id in opening or not self._context.draft.parents.is_public(project_id):
                yield change

    def _write(self) -> None:
        """Make the creates, updates and moves. Projects come first, since they cap the rest."""
        plan, updates, draft = self._plan, self._updates, self._context.draft
        is_cosmos_first = self._context.policy.hides_cosmos_first
        if is_cosmos_first:
            self._search.pause()
        projects = sorted(plan.writes("projects"), key=lambda change: change.opens_a_project)
        # A twin can be folded only once its Track row is stored.
        twins = [
            each
            for each in projects
            if each.id in draft.linked_projects and each.row.get("foldedInto") and not each.narrows
        ]
        updates.make("Writing projects", [each for each in projects if each not in twins], len(projects) - len(twins))
        updates.make("Folding twins", twins, len(twins))
        updates.revisit("projects", self._linked_projects_that_stay())
        self._caps.cap_children(set() if is_cosmos_first else draft.scope & self._context.parents_at_stake)
        for container in (name for name in self._containers if name != "projects"):
            if container == "chunks" and is_cosmos_first:  # the public is served index rows, and never a chunk itself
                self._narrow_indexes()
            updates.make(f"Writing {container}", plan.writes(container), plan.count(container))
            updates.revisit(container, draft.documents_to_recheck if container == "documents" else ())
        # No etag guards a raised chunk against a takedown of its document.
        updates.revisit("chunks", (change.id for change in plan.writes("chunks") if change.widens))

    def _put_back(self, saved: SavedData) -> None:
        context = self._context
        for then, chunks in saved.texts(each.id for each in self._plan.put_backs() if each.kind == "text"):
            try:
                with context.journal.doing([PutBack("text", "documents", then["id"])]):
                    if not self._text.put_back(then, chunks):
                        reason = "Its text wasn't put back, because it was sealed, deleted or extracted meanwhile"
                        context.journal.note(Note("documents", {"id": then["id"]}, reason, "blocked"))
            except Failed as error:
                context.fail(Change("documents", then, then), f"Its chunks couldn't be put back. {error}")
            context.run.safe_point()
        for index, rows in saved.index_rows():
            planned = {work: row for row in rows if self._plan.includes(work := PutBack("index row", index, row["id"]))}
            with context.journal.doing(planned):
                self._search.put_back(index, list(planned.values()))
        TextRemoval(context).undo_all(saved.additions())

    def _delete(self) -> None:
        """Make the deletes, children first. A row that stays after all is decided again, and may then be hidden."""
        for container in sorted(self._containers, key=lambda name: name == "projects"):
            if self._plan.count(container, deletes=True):
                not_begun = self._deletes.delete_all(container, self._has_failed)
                if container != "projects":
                    self._updates.revisit(container, not_begun)
        to_delete = () if self._has_failed() else (change.id for change in self._plan.deletes("projects"))
        self._updates.revisit("projects", {*self._linked_projects_that_stay(), *to_delete})

    def _hide(self) -> None:
        """Hide whatever is still too visible, whether our writes, the app's or an earlier run's left it so."""
        context, scope = self._context, self._context.draft.scope
        if scope or context.parents_at_stake:
            context.proof.invalidate_notification_cache()
            try:
                self._caps.cap_documents(
                    context.parents_at_stake.union(scope if "documents" in self._containers else ())
                )
            except Failed:  # the other containers may still take writes
                self._caps.cap_children(context.parents_at_stake | scope)
                raise
            self._caps.cap_children(context.parents_at_stake | scope)
        self._narrow_indexes()
        if "projects" in self._containers and context.policy.finishes_earlier_writes:
            self._search.clear_emptied_projects()
        self._search.warn_if_behind()

    def _narrow_indexes(self) -> None:
        self._search.try_again()
        for container in INDEX_OF:
            if self._context.draft.scope or self._context.parents_at_stake or container in self._containers:
                self._search.narrow_all(container)

    def _linked_projects_that_stay(self) -> set[str]:
        """Leave out those that are to be deleted. If one were narrowed first, a rerun would spare it as unpublished."""
        return self._context.draft.linked_projects - {change.id for change in self._plan.deletes("projects")}

    def _has_failed(self) -> bool:
        return bool(self._context.failed) or self._follow_ups.has_failed
