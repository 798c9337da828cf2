"""Sending creates, updates and moves. Each is journalled first, written under a guard, and counted when it lands."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from ops.clients.cosmos_writer import NOT_FOUND, Create, Delete, Outcome, Replace
from ops.demi.rows import copies_of
from ops.engine.follow_ups import FollowUps
from ops.engine.indexes import Indexes
from ops.engine.session import Session, may_have_landed
from ops.errors import Failed
from ops.model.changes import Change, is_same_row
from ops.model.follow_ups import has_follow_ups, with_follow_ups
from ops.model.rows import Row, partition_of

MAX_FAILED_BATCHES = 3
LANDED = Outcome(200)


class Sender:
    def __init__(self, session: Session, follow_ups: FollowUps, indexes: Indexes) -> None:
        self._session = session
        self._follow_ups = follow_ups
        self._indexes = indexes
        self._failed_batches = 0

    def send(self, changes: Iterable[Change]) -> list[Change]:
        """Neighbours in one partition share a batch. Returns the changes that met another writer."""
        conflicts = []
        for _, batch in itertools.groupby(changes, key=lambda change: (change.container, change.partition)):
            conflicts += self._send(list(batch))
            if self._failed_batches == MAX_FAILED_BATCHES:
                self._failed_batches = 0
                raise Failed(f"{MAX_FAILED_BATCHES} batches in a row failed. {self._session.last_error}")
        return conflicts

    def _send(self, batch: list[Change]) -> list[Change]:
        session, container = self._session, batch[0].container
        misaligned = self._follow_ups.misaligned(batch)
        now = datetime.now(UTC)
        fields = session.run.target.settings.parent_fields
        has_search = session.run.services.has_search
        sent = [
            with_follow_ups(
                each, now, session.updated_at, fields, has_chunks_to_align=each.id in misaligned, has_search=has_search
            )
            for each in batch
        ]
        session.journal.record(map(session.terms.as_kept, sent))
        outcomes = self._write_rows(sent)
        written = [change for change, outcome in zip(sent, outcomes, strict=True) if outcome.landed]
        removals = self._remove_old_copies([change for change in written if change.source])
        outcomes = [removals.get(change.id, outcome) for change, outcome in zip(sent, outcomes, strict=True)]
        for change, outcome in zip(sent, outcomes, strict=True):
            if not outcome.landed and not outcome.conflicted:
                session.run.stop.check()
                session.fail(change, outcome.error)
        self._failed_batches = self._failed_batches + 1 if all(map(session.has_failed_on, sent)) else 0
        self._indexes.narrow(container, [change.row for change in written if change.narrows or change.source])
        session.run.stop.check()
        if container == "documents":
            done = [change.row for change, outcome in zip(sent, outcomes, strict=True) if outcome.landed]
            unfinished = [row["id"] for row in done if has_follow_ups(row)]
            self._follow_ups.finish(unfinished, misaligned.intersection(unfinished))
        return [change for change, outcome in zip(batch, outcomes, strict=True) if outcome.conflicted]

    def _write_rows(self, batch: Sequence[Change]) -> list[Outcome]:
        """A change that only finishes a move or a follow-up has nothing to write here."""
        writer, ledger = self._session.container(batch[0].container), self._session.ledger
        needed = {at: change for at, change in enumerate(batch) if change.desired != change.existing or change.fields}
        operations = [
            Replace(change.row, change.existing["_etag"]) if change.existing else Create(change.row)
            for change in needed.values()
        ]
        answers = dict(zip(needed, writer.write(batch[0].partition, operations), strict=True))
        outcomes = [answers.get(at, LANDED) for at in range(len(batch))]
        for change, outcome in zip(batch, outcomes, strict=True):
            if outcome.landed:
                self._count_row(change)
            elif (outcome.conflicted and outcome.was_resent) or may_have_landed(outcome):
                ledger.doubt(change)
        # A conflict may be with our own write, if its reply was lost.
        conflicted = {at: batch[at] for at, outcome in answers.items() if outcome.conflicted and outcome.was_resent}
        copies = copies_of(writer, [change.id for change in conflicted.values()])
        for at, change in conflicted.items():
            ledger.resolve_doubt(change)
            if any(_is_our_write(copy, change) for copy in copies[change.id]):
                outcomes[at] = LANDED
                self._count_row(change)
        return outcomes

    def _count_row(self, change: Change) -> None:
        session = self._session
        if change.source is None:
            session.land(change)
        elif change.existing is None:
            session.ledger.begin(change)
        session.journal.mark_landed(change.container, change.row)

    def _remove_old_copies(self, moves: list[Change]) -> dict[str, Outcome]:
        """By id. The chunks and index rows belong to the id, so they stay."""
        session, documents = self._session, self._session.container("documents")
        outcomes = self._withdraw_copies_of_deleted(moves)
        leaving = [(change, change.source) for change in moves if change.source and change.id not in outcomes]
        for partition, group in itertools.groupby(leaving, key=lambda pair: partition_of("documents", pair[1])):
            pairs = list(group)
            answers = documents.write(partition, [Delete(old["id"], old["_etag"]) for _, old in pairs])
            for (change, old), outcome in zip(pairs, answers, strict=True):
                outcomes[change.id] = LANDED if outcome.status == NOT_FOUND else outcome
                is_anothers = not (outcome.landed or outcome.was_resent or session.ledger.has_begun(change))
                if outcomes[change.id].landed:
                    session.land(replace(change, source=None) if is_anothers else change)
                    session.journal.mark_landed("documents", old)
                elif may_have_landed(outcome) or change.fields:
                    session.ledger.begin(change)
        return outcomes

    def _withdraw_copies_of_deleted(self, moves: list[Change]) -> dict[str, Outcome]:
        """A create can't be guarded by the old copy's etag, so the app may have deleted or moved what we copied.

        Another run may also have finished our move. It gives the new copy a new flag first, and then that one stays.
        """
        documents, outcomes = self._session.container("documents"), {}
        new = [change for change in moves if change.existing is None]
        copies = copies_of(documents, [change.id for change in new])
        for change in new:
            ours = next((copy for copy in copies[change.id] if _is_as_we_created_it(copy, change)), None)
            partitions = [partition_of("documents", copy) for copy in copies[change.id]]
            if ours and partition_of("documents", change.source or {}) not in partitions:
                withdrawn = documents.write_one(change.partition, Delete(change.id, ours["_etag"]))
                is_gone = withdrawn.landed or withdrawn.status == NOT_FOUND
                outcomes[change.id] = Outcome(NOT_FOUND) if is_gone else withdrawn
                if is_gone:
                    self._session.ledger.call_off(change)
        return outcomes


def _is_our_write(copy: Row, change: Change) -> bool:
    was_written = change.existing is None or copy["_etag"] != change.existing["_etag"]
    same_markers = copy.get("movedFromEtag") == change.row.get("movedFromEtag")
    return was_written and same_markers and is_same_row(copy, change.desired)


def _is_as_we_created_it(copy: Row, move: Change) -> bool:
    return _is_our_write(copy, move) and copy.get("parentFieldsPendingAt") == move.row.get("parentFieldsPendingAt")
