"""Carrying out a plan's writes. A change is decided again, on a fresh look, whenever its grounds may have gone."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import MAX_BATCH_OPERATIONS
from ops.demi.rows import read_projects
from ops.engine.draft import Draft
from ops.engine.hiding import Hiding
from ops.engine.sending import Sender
from ops.engine.session import MAX_ROUNDS, Session
from ops.engine.text import DocumentText
from ops.errors import Failed
from ops.model.changes import Change, Decision, Note
from ops.model.origin import can_be_looked_up, eagle_id
from ops.model.parents import Parents
from ops.model.planner import Found, Planner
from ops.model.rows import Row


class Writing:
    def __init__(
        self, session: Session, draft: Draft, planner: Planner, sender: Sender, hiding: Hiding, text: DocumentText
    ) -> None:
        self._session = session
        self._plan = draft.plan
        self._planned = Parents(draft.parents.projects, session.proof.is_notification, dict(session.limits))
        self._planner = planner
        self._rules = draft.rules
        self._sender = sender
        self._hiding = hiding
        self._text = text
        self._projects = dict(draft.parents.projects)  # each as it was when we last looked
        self._eagle_error = ""

    def write(self, label: str, changes: Iterable[Change], total: int, linked: Collection[str] = ()) -> None:
        """Make creates, updates and moves. `linked` rows depend on other rows, which no etag of theirs guards."""
        if not total:
            return
        with self._session.run.progress(label, total) as progress:
            for batch in batched(changes, MAX_BATCH_OPERATIONS):
                doubtful = [change for change in batch if change.id in linked or self._needs_a_fresh_look(change)]
                ids = {change.id for change in doubtful}
                self._carry_out([change for change in batch if change.id not in ids], doubtful)
                progress.advance(len(batch))

    def revisit(self, container: str, ids: Iterable[str]) -> None:
        """Decide these stored rows again, and make whatever is still owed to them."""
        for batch in batched(sorted(ids), MAX_BATCH_OPERATIONS):
            copies = self._session.copies(container, batch).values()
            self._carry_out([], [Change(container, found[0], found[0]) for found in copies if found])

    def _needs_a_fresh_look(self, change: Change) -> bool:
        """Whether Eagle or a parent must vouch for the row first, or the plan holds only part of it."""
        id = eagle_id(change.container, change.row)
        is_new_project = change.opens_a_project and id is not None and can_be_looked_up(id)
        return (
            self._rules.needs_proof(change) or is_new_project or change.widens or self._session.terms.abridges(change)
        )

    def _carry_out(self, ready: list[Change], doubtful: list[Change]) -> None:
        assumed = self._planned
        for _ in range(MAX_ROUNDS + 1):
            doubtful += self._send(ready, assumed)
            if not doubtful:
                return
            ready, assumed = self._decide_again(doubtful)
            doubtful = []
        for change in ready:
            self._session.fail(change, f"Another writer changed it during each of {MAX_ROUNDS} attempts.")

    def _send(self, changes: list[Change], assumed: Parents) -> list[Change]:
        """Returns the changes to decide again."""
        again: list[Change] = []
        for _, group in itertools.groupby(changes, key=lambda change: change.partition):
            batch = list(group)
            outdated = self._outdated(batch, assumed)
            ready = [self._text.after_a_called_off_delete(change) for change in batch if change.id not in outdated]
            conflicts = self._sender.send(ready)
            # A document that has just lost its second copy may have been due to move on.
            unsettled = [each for each in ready if each.existing and each.source] + self._doubled(ready)
            merged = [Change(each.container, each.row, each.row) for each in unsettled]
            conflicted = {change.id for change in conflicts}
            again += [change for change in batch if change.id in outdated | conflicted]
            again += [each for each in merged if each.id not in conflicted]
        return [change for change in again if not self._session.has_failed_on(change)]

    def _doubled(self, sent: list[Change]) -> list[Change]:
        """The new documents that landed just as the app filed them under another project."""
        new = [change for change in sent if change.container == "documents" and change.before is None]
        copies = self._session.copies("documents", [change.id for change in new], "c.id")
        return [change for change in new if len(copies[change.id]) > 1]

    def _outdated(self, batch: list[Change], assumed: Parents) -> set[str]:
        """An etag guards neither a row's parent or children, nor a create against a copy in another partition."""
        container, ids = batch[0].container, {change.id for change in batch}
        if container == "projects":
            return ids if batch[0].opens_a_project and not self._hiding.prepare_opening(batch[0]) else set()
        if container != "documents":
            return set()
        project_id = batch[0].row.get("projectId")
        now = self._look_at_parents([project_id])
        if (now.of(project_id), now.eagle_id_of(project_id)) != (
            assumed.of(project_id),
            assumed.eagle_id_of(project_id),
        ):
            return ids
        new = [change for change in batch if change.existing is None]
        copies = self._session.copies("documents", [change.id for change in new], "c.id, c._etag")
        return {change.id for change in new if _etags(copies[change.id]) != _etags(change.stored_copies)}

    def _decide_again(self, changes: list[Change]) -> tuple[list[Change], Parents]:
        """The changes to make instead, and the parents that they assume."""
        found = self._look_again(changes)
        # A row that was there and is gone was deleted on purpose.
        gone = {change.id for change in changes if change.before is not None and not found.copies[change.id]}
        changes_by_id = {change.id: change for change in changes}
        copies = {id: rows for id, rows in found.copies.items() if id not in gone}
        try:
            found = self._with_answers(Found(found.container, copies, found.parents), changes)
            decisions = self._rules.vet(found, self._planner(found), is_gated=True)
        except Failed as error:
            self._eagle_error = str(error)
            for change in changes:
                self._session.fail(change, f"It couldn't be decided again. {error}")
            return [], found.parents
        instead = [each for each in decisions if isinstance(each, Change) and each.desired is not None]
        by_id = defaultdict(list)
        for decision in decisions:
            by_id[decision.id].append(decision)
            if isinstance(decision, Note) and decision.kind == "failed":
                self._session.fail(changes_by_id[decision.id], decision.text)
        for id, change in changes_by_id.items():
            reason = "Another writer deleted it" if id in gone else _shortfall(change, copies[id], by_id[id])
            if reason and not change.is_noop and not self._session.has_failed_on(change):
                self._session.overtaken(change, copies.get(id, []), reason)
        return sorted(instead, key=lambda change: (not change.narrows, str(change.partition))), found.parents

    def _look_again(self, changes: list[Change]) -> Found:
        session, container = self._session, changes[0].container
        if container == "projects":
            self._projects = read_projects(session.fresh("projects"))
            copies = {each.id: [self._projects[each.id]] if each.id in self._projects else [] for each in changes}
            return Found(container, copies, self._look_at_parents([]))
        copies = session.copies(container, [change.id for change in changes])
        rows = [*(change.row for change in changes), *itertools.chain.from_iterable(copies.values())]
        session.proof.invalidate_notification_cache()
        parent_ids = {row.get("projectId") for row in rows} if container == "documents" else ()
        return Found(container, copies, self._look_at_parents(parent_ids))

    def _with_answers(self, found: Found, changes: list[Change]) -> Found:
        if not self._session.terms.follows_eagle:
            return found
        if self._eagle_error:  # each further request would spend a whole retry budget
            raise Failed(self._eagle_error)
        planned = [each.row for change in changes for each in self._plan.of_row(found.container, change.id)]
        rows = [*planned, *found.rows]
        return Found(found.container, found.copies, found.parents, self._session.proof.ask(found.container, rows))

    def _look_at_parents(self, project_ids: Iterable[object]) -> Parents:
        session = self._session
        if ids := [id for id in project_ids if isinstance(id, str)]:
            for id, rows in session.copies("projects", ids).items():
                self._projects.pop(id, None)
                if rows:
                    self._projects[id] = rows[0]
        return Parents(dict(self._projects), session.proof.is_notification, dict(session.limits))


def _etags(rows: Iterable[Row]) -> list[str]:
    return [row["_etag"] for row in rows]


def _shortfall(change: Change, copies: list[Row], own: list[Decision]) -> str:
    """Why the row won't become what the change meant it to, or nothing if it will, or already is."""
    instead = [each for each in own if isinstance(each, Change) and not each.is_noop]
    meant = {name: change.row.get(name) for name in (change.fields if change.before else ["id"])}
    rows = [each.row for each in instead] or copies
    if any(meant == {name: row.get(name) for name in meant} for row in rows):
        return ""
    if note := next((each for each in own if isinstance(each, Note)), None):
        return "It would now change in a way that wasn't reviewed" if note.kind == "deferred" else note.text
    if change.widens and not any(each.widens for each in instead):
        return "Eagle or staff have hidden it since the plan was made"
    return "" if instead else "Another writer got there first"
