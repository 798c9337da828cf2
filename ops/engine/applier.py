"""Creates, updates and moves. Each is journalled, sent under a guard, and decided again if the row changed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime

from ops.clients.bounded import batched
from ops.clients.cosmos_writer import MAX_BATCH_OPERATIONS, NOT_FOUND, Create, Delete, Outcome, Replace
from ops.engine.chunks import ChunkFollowUps
from ops.engine.parents import Parents
from ops.engine.session import Session
from ops.errors import Failed
from ops.model.changes import Change, is_same_row
from ops.model.follow_ups import is_unfinished, with_follow_ups
from ops.model.rows import Row, partition_of

MAX_ROUNDS = 5
MAX_FAILED_BATCHES = 3

Reconsider = Callable[[Change, list[Row]], list[Change]]
"""Given a change and the stored copies of its row as they are now, the changes to make instead."""


class Applier:
    def __init__(self, session: Session, updated_at: str | None) -> None:
        self._session, self._updated_at = session, updated_at
        self.follow_ups = ChunkFollowUps(session)

    def apply(
        self, label: str, changes: Iterable[Change], total: int, reconsider: Reconsider, parents: Parents | None = None
    ) -> None:
        """Neighbouring changes in one partition share a batch. Documents come with their `parents`."""
        if not total:
            return
        failed_batches = 0
        with self._session.run.progress(label, total) as progress:
            for _, group in itertools.groupby(changes, key=lambda change: change.partition):
                for batch in batched(group, MAX_BATCH_OPERATIONS):
                    failures = len(self._session.failures)
                    self._settle(batch, reconsider, parents)
                    has_failed = len(self._session.failures) - failures >= len(batch)
                    failed_batches = failed_batches + 1 if has_failed else 0
                    if failed_batches == MAX_FAILED_BATCHES:
                        raise Failed(f"{MAX_FAILED_BATCHES} batches in a row failed. {self._session.last_error}")
                    progress.advance(len(batch))

    def _settle(self, batch: list[Change], reconsider: Reconsider, parents: Parents | None) -> None:
        assumed = parents.planned if parents else {}
        for _ in range(MAX_ROUNDS):
            outdated = self._outdated(batch, parents, assumed) if parents else set()
            ready = (change for change in batch if change.id not in outdated)
            by_partition = itertools.groupby(ready, key=lambda change: change.partition)
            conflicts = [change for _, group in by_partition for change in self._send(list(group))]
            batch = self._reconsidered(
                [*(each for each in batch if each.id in outdated), *conflicts], reconsider, parents
            )
            if not batch:
                return
            assumed = parents.now() if parents else {}
        for change in batch:
            self._session.fail(change, f"Another writer changed it during each of {MAX_ROUNDS} attempts.")

    def _outdated(self, batch: list[Change], parents: Parents, assumed: Mapping[str, object]) -> set[str]:
        """An etag guards neither a document's project, nor a create against a copy in another partition."""
        for project_id in {change.partition for change in batch}:
            parents.refresh(project_id, self._session.container("projects"))
        new = [change for change in batch if change.existing is None]
        copies = self._session.copies("documents", [change.id for change in new], "c.id, c._etag")
        return {change.id for change in batch if parents.differs_from(assumed, change.partition)} | {
            change.id
            for change in new
            if [copy["_etag"] for copy in copies[change.id]] != ([change.source["_etag"]] if change.source else [])
        }

    def _send(self, batch: list[Change]) -> list[Change]:
        """Returns the changes that met another writer."""
        session, now = self._session, datetime.now(UTC)
        sent = [with_follow_ups(change, now, self._updated_at) for change in batch]
        session.journal.record(sent)
        conflicts, landed = [], []
        for change, outcome in zip(sent, self._write(sent), strict=True):
            if outcome.landed and change.source is not None:
                outcome = self._remove_old_copy(change, change.source)
            if outcome.landed:
                session.land(change)
                landed.append(change)
            elif outcome.conflicted:
                conflicts.append(change)
            else:
                session.fail(change, outcome.error)
        session.run.stop.check()
        self.follow_ups.finish([change.id for change in landed if is_unfinished(change.row)])
        return conflicts

    def _write(self, batch: Sequence[Change]) -> list[Outcome]:
        """A change that only finishes a move or a follow-up has nothing to write here."""
        needed = {at: change for at, change in enumerate(batch) if change.desired != change.existing}
        operations = [
            Replace(change.row, change.existing["_etag"]) if change.existing else Create(change.row)
            for change in needed.values()
        ]
        writer = self._session.container(batch[0].container)
        outcomes = dict(zip(needed, writer.write(batch[0].partition, operations), strict=True))
        # A conflict may be with our own write, if its reply was lost.
        doubtful = [at for at, outcome in outcomes.items() if outcome.conflicted]
        copies = self._session.copies(writer.name, [batch[at].id for at in doubtful])
        for at in doubtful:
            if any(_is_our_write(copy, batch[at]) for copy in copies[batch[at].id]):
                outcomes[at] = Outcome(200)
        return [outcomes.get(at, Outcome(200)) for at in range(len(batch))]

    def _remove_old_copy(self, change: Change, source: Row) -> Outcome:
        """The chunks and index rows belong to the id, so they stay."""
        documents = self._session.container("documents")
        if change.existing is None:
            copies = self._session.copies("documents", [change.id])[change.id]
            if len(copies) == 1 and _is_our_write(copies[0], change):  # the app deleted what we have just copied
                withdrawn = documents.write_one(change.partition, Delete(change.id, copies[0]["_etag"]))
                return Outcome(NOT_FOUND) if withdrawn.landed else withdrawn
        outcome = documents.write_one(partition_of("documents", source), Delete(source["id"], source["_etag"]))
        return Outcome(204) if outcome.status == NOT_FOUND else outcome

    def _reconsidered(self, changes: list[Change], reconsider: Reconsider, parents: Parents | None) -> list[Change]:
        if not changes:
            return []
        session, container = self._session, changes[0].container
        copies = session.copies(container, [change.id for change in changes])
        if parents is not None:
            for project_id in {copy.get("projectId") for found in copies.values() for copy in found}:
                parents.refresh(project_id, session.container("projects"))
        instead = []
        for change in changes:
            # A row that was there and is gone was deleted on purpose. Our page may predate that.
            is_gone = change.before is not None and not copies[change.id]
            again = [] if is_gone else reconsider(change, copies[change.id])
            if not again:
                session.overtaken(change, f"Another writer {'deleted it' if is_gone else 'got there first'}")
            instead += again
        return instead


def _is_our_write(copy: Row, change: Change) -> bool:
    was_written = change.existing is None or copy["_etag"] != change.existing["_etag"]
    same_markers = copy.get("movedFromEtag") == change.row.get("movedFromEtag")
    return was_written and same_markers and is_same_row(copy, change.desired)
