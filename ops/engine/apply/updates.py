"""Carrying out a plan's creates, updates and moves.

A change is decided again, on a fresh look, after a conflict and whenever no etag guards what it depends on.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import MAX_BATCH_OPERATIONS
from ops.demi.rows import read_projects
from ops.engine.apply.batches import BatchSender
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.caps import Caps
from ops.engine.apply.context import KEPT_CHANGING, MAX_ROUNDS, ApplyContext
from ops.engine.apply.text import DocumentText
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change, Decision, Note
from ops.model.origin import can_be_looked_up, eagle_id
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row

_NOT_REVIEWED = "It would now change in a way that wasn't reviewed"


class Updates:
    def __init__(self, context: ApplyContext, sender: BatchSender, caps: Caps, text: DocumentText) -> None:
        self._context = context
        self._draft = draft = context.draft
        self._sender = sender
        self._caps = caps
        self._text = text
        self._planned_parents = replace(draft.parents, limits=dict(context.limits))
        self._projects = dict(draft.parents.projects)  # each as it was when we last read it
        self._eagle = Breaker()

    def make(self, label: str, changes: Iterable[Change], total: int) -> None:
        """Make these planned changes. `label` and `total` are for the progress line."""
        if not total:
            return
        with self._context.run.progress(label, total) as progress:
            for batch in batched(changes, MAX_BATCH_OPERATIONS):
                doubtful = list(filter(self._needs_a_fresh_look, batch))
                ids = {change.id for change in doubtful}
                self._send_until_settled([change for change in batch if change.id not in ids], doubtful)
                progress.advance(len(batch))

    def revisit(self, container: str, ids: Iterable[str]) -> None:
        """Decide these stored rows again, and make whatever changes they still need."""
        for batch in batched(sorted(ids), MAX_BATCH_OPERATIONS):
            copies = self._context.copies(container, batch).values()
            self._send_until_settled([], [Change(container, found[0], found[0]) for found in copies if found])

    def _needs_a_fresh_look(self, change: Change) -> bool:
        """Say whether the change depends on Eagle or on another row, or the plan holds only part of its row."""
        id = eagle_id(change.container, change.row)
        opens_an_eagle_project = change.opens_a_project and id is not None and can_be_looked_up(id)
        is_linked = change.container == "projects" and change.id in self._draft.linked_projects
        needs_proof = self._draft.rules.needs_proof(change)
        return (
            is_linked or needs_proof or opens_an_eagle_project or change.widens or self._draft.bounds.abridges(change)
        )

    def _send_until_settled(self, ready: list[Change], doubtful: list[Change]) -> None:
        """Send the `ready` changes. Decide the `doubtful` ones again, with any that conflict, and send the result."""
        parents = self._planned_parents
        for _ in range(MAX_ROUNDS + 1):
            doubtful += self._send(ready, parents)
            if not doubtful:
                return
            ready, parents = self._decide_again(doubtful)
            doubtful = []
        for change in ready:
            self._context.fail(change, KEPT_CHANGING)

    def _send(self, changes: list[Change], assumed: Parents) -> list[Change]:
        """Send the changes whose `assumed` parents still hold, and return those that must be decided again."""
        again: list[Change] = []
        for _, group in itertools.groupby(changes, key=lambda change: change.partition):
            batch = list(group)
            outdated = self._outdated(batch, assumed)
            ready = [self._text.with_text_reclaimed(change) for change in batch if change.id not in outdated]
            conflicted = {change.id for change in self._sender.send(ready)}
            unsettled = [each for each in ready if self._had_two_copies(each)] + self._created_twice(ready)
            again += [change for change in batch if change.id in outdated | conflicted]
            again += [Change(each.container, each.row, each.row) for each in unsettled if each.id not in conflicted]
        return [change for change in again if not self._context.has_failed_on(change)]

    def _had_two_copies(self, change: Change) -> bool:
        """Say whether a document must be looked at again: it may be due to move on, or its other copy be sealed."""
        if change.container != "documents" or change.existing is None:
            return False
        return change.source is not None or len(self._draft.plan.of_row("documents", change.id)) > 1

    def _created_twice(self, sent: list[Change]) -> list[Change]:
        """Return the new documents that the app filed under another project just as we created them."""
        new = [change for change in sent if change.container == "documents" and change.before is None]
        copies = self._context.copies("documents", [change.id for change in new], "c.id")
        return [change for change in new if len(copies[change.id]) > 1]

    def _outdated(self, batch: list[Change], assumed: Parents) -> set[str]:
        """Check what no etag guards: a row's parent, its children, and copies elsewhere. Return the ids that fail."""
        first, ids = batch[0], {change.id for change in batch}
        if first.container == "projects":
            return ids if first.opens_a_project and not self._caps.prepare_to_open(first) else set()
        if first.container != "documents":
            return set()
        project_id = first.row.get("projectId")
        now = self._read_parents([project_id])
        if now.of(project_id) != assumed.of(project_id) or now.eagle_id_of(project_id) != assumed.eagle_id_of(
            project_id
        ):
            return ids
        new = [change for change in batch if change.existing is None]
        copies = self._context.copies("documents", [change.id for change in new], "c.id, c._etag")
        return {change.id for change in new if _etags(copies[change.id]) != _etags(change.stored_copies)}

    def _decide_again(self, changes: list[Change]) -> tuple[list[Change], Parents]:
        """Read the rows again and ask the planner. Return the changes to make now, and the parents that they assume."""
        context, found = self._context, self._read_again(changes)
        # A row that was there and is gone was deleted on purpose, and isn't made again.
        gone = {change.id for change in changes if change.before is not None and not found.copies[change.id]}
        found = replace(found, copies={id: rows for id, rows in found.copies.items() if id not in gone})
        try:
            with self._eagle.attempt() if self._draft.policy.planner_needs_eagle else nullcontext():
                found = self._with_eagles_answers(found, changes)
                decisions = self._draft.rules.vet(found, self._draft.planner(found), is_applying=True)
        except Failed as error:
            for change in changes:
                context.fail(change, f"It couldn't be decided again. {error}")
            return [], found.parents
        self._note_shortfalls(changes, found, decisions)
        instead = [each for each in decisions if isinstance(each, Change) and each.desired is not None]
        return sorted(instead, key=lambda change: (not change.narrows, str(change.partition))), found.parents

    def _note_shortfalls(self, changes: list[Change], found: Found, decisions: list[Decision]) -> None:
        """Record each planned change that the new decisions won't make, and why."""
        context, planned = self._context, {change.id: change for change in changes}
        by_id = defaultdict(list)
        for decision in decisions:
            by_id[decision.id].append(decision)
            if isinstance(decision, Note) and decision.kind == "failed":
                context.fail(planned[decision.id], decision.text)
            elif isinstance(decision, Note) and decision.kind == "deferred" and planned[decision.id].is_noop:
                self._note_unplanned_deferral(decision)
        for id, change in planned.items():
            copies = found.copies.get(id)
            reason = "Another writer deleted it" if copies is None else _shortfall(change, copies, by_id[id])
            if reason and not change.is_noop and not context.has_failed_on(change):
                context.note_overtaken(change, copies or [], reason)

    def _note_unplanned_deferral(self, note: Note) -> None:
        """Record, once, a change that only a second look at a row has found, such as after the end of its move."""
        if (note.container, note.id) not in self._deferred:
            self._deferred.add((note.container, note.id))
            self._context.journal.note(replace(note, text=_NOT_REVIEWED, kind="overtaken"))

    @cached_property
    def _deferred(self) -> set[tuple[str, str]]:
        """The container and id of each row that is already reported as waiting for a review."""
        return {(note.container, note.id) for note in self._draft.plan.notes() if note.kind == "deferred"}

    def _read_again(self, changes: list[Change]) -> Found:
        context, container = self._context, changes[0].container
        if container == "projects":
            self._projects = read_projects(context.fresh("projects"))
            copies = {each.id: [self._projects[each.id]] if each.id in self._projects else [] for each in changes}
            return Found(container, copies, self._read_parents([]))
        copies = context.copies(container, [change.id for change in changes])
        rows = [*(change.row for change in changes), *itertools.chain.from_iterable(copies.values())]
        context.proof.invalidate_notification_cache()
        parent_ids = {row.get("projectId") for row in rows} if container == "documents" else ()
        return Found(container, copies, self._read_parents(parent_ids))

    def _with_eagles_answers(self, found: Found, changes: list[Change]) -> Found:
        if not self._draft.policy.planner_needs_eagle:
            return found
        planned = [each.row for change in changes for each in self._draft.plan.of_row(found.container, change.id)]
        return replace(found, answers=self._context.proof.ask(found.container, [*planned, *found.rows]))

    def _read_parents(self, project_ids: Iterable[object]) -> Parents:
        """Read these projects again, and return them with all the others as they were last read."""
        context, ids = self._context, {id for id in project_ids if isinstance(id, str)}
        # A twin's hold counts too, and this run may have lifted it.
        eagle_ids = {self._projects[id].get("eagleId") for id in ids & self._projects.keys()} - {None}
        ids |= {id for id, row in self._projects.items() if acl.is_held(row) and row.get("eagleId") in eagle_ids}
        for id, rows in context.copies("projects", sorted(ids)).items():
            self._projects.pop(id, None)
            if rows:
                self._projects[id] = rows[0]
        return Parents(dict(self._projects), context.proof.is_notification, dict(context.limits))


def _etags(rows: Iterable[Row]) -> list[str]:
    return [row["_etag"] for row in rows]


def _shortfall(change: Change, copies: list[Row], decisions: list[Decision]) -> str:
    """Say why the row won't get the values that the change planned. The result is empty if it will, or has them."""
    instead = [each for each in decisions if isinstance(each, Change) and not each.is_noop]
    fields = set(change.fields) if change.before else {"id"}
    # isPublished only follows read, and a re-stamp that raised a chunk first has set both.
    planned = {name: change.row.get(name) for name in fields - ({"isPublished"} if "read" in fields else set())}
    if any(planned == {name: row.get(name) for name in planned} for row in [each.row for each in instead] or copies):
        return ""
    if note := next((each for each in decisions if isinstance(each, Note)), None):
        return _NOT_REVIEWED if note.kind == "deferred" else note.text
    if change.widens and not any(each.widens for each in instead):
        return "Eagle or staff have hidden it since the plan was made"
    return "" if instead else "Another writer got there first"
