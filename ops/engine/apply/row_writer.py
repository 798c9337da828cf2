"""The one writer of Cosmos rows. A change is journalled, sent under an etag, and then its fate is journalled."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ops.clients.cosmos_writer import NOT_FOUND, Create, Delete, Operation, Patch, Replace, WriteResult
from ops.demi.rows import copies_of
from ops.engine.journal import EntryNumbers, Fate, Journal, Purpose
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import Change, differing_fields, is_same_row
from ops.model.rows import Partition, Row, partition_of
from ops.runs.run import Run

_LANDED = WriteResult(200)


@dataclass
class Write:
    """One change, and what became of it."""

    change: Change
    entries: EntryNumbers
    outcome: WriteResult = _LANDED  # of its last request. A move has two
    is_row_stored: bool = False  # true also for a move whose old copy couldn't be removed
    was_old_copy_gone: bool = False

    @property
    def is_noop(self) -> bool:
        """Whether it altered no value and removed no copy, as when another run has just finished the same move."""
        return (replace(self.change, source=None) if self.was_old_copy_gone else self.change).is_noop


class RowWriter:
    """Making one fails unless the run is live and its gates have passed."""

    def __init__(self, run: Run, as_recorded: Callable[[Change], Change] = lambda change: change) -> None:
        self.run = run
        self.clients = run.writers()
        self._as_recorded = as_recorded
        self.has_unanswered_write = False  # among those that have no entry in the journal

    @cached_property
    def journal(self) -> Journal:
        return Journal.begin(self.run)

    def write(
        self, changes: Sequence[Change], purpose: Purpose | None = None, chunks: Sequence[Row] = ()
    ) -> list[Write]:
        """Make changes that share a container and a partition. `chunks` are journalled with them.

        A change that alters nothing is only journalled, unless it has a `purpose`.
        """
        entries = self.journal.record(map(self._as_recorded, changes), purpose, chunks)
        writes = list(map(Write, changes, entries))
        fates: dict[int, Fate] = {each.old_copy: "not written" for each in entries if each.old_copy}
        try:
            self._write_rows([each for each in writes if purpose or _alters_the_row(each.change)], fates)
            for each in writes:
                each.is_row_stored = each.outcome.landed
                if each.entries.row and each.is_row_stored:
                    fates[each.entries.row] = "landed"
            moves = [each for each in writes if each.change.source and each.is_row_stored]
            self._remove_old_copies(self._withdraw_if_original_is_gone(moves, fates), fates)
        finally:
            self.journal.settle(fates)
        return writes

    def write_unjournalled(
        self, container: str, partition: Partition, operations: Sequence[Operation]
    ) -> list[WriteResult]:
        """Send what needs no entry of its own: flags, stamps, and the chunks that go with a journalled document."""
        outcomes = self._send(container, partition, operations)
        self.has_unanswered_write |= any(each.is_in_doubt and not each.landed for each in outcomes)
        return outcomes

    def touch(self, container: str, rows: Iterable[Row]) -> None:
        """Write rows unchanged, since only a newer _ts makes the indexer pull one. A conflict has done that too."""
        touchable = (row for row in rows if "read" in row and not acl.is_sealed(row))
        for partition, group in itertools.groupby(touchable, key=lambda row: partition_of(container, row)):
            patches = [Patch(row["id"], {"read": row["read"]}, row["_etag"]) for row in group]
            outcomes = self.write_unjournalled(container, partition, patches)
            self.require_answers(outcomes)
            # Cosmos may skip a patch that changes no value, and then neither the etag nor _ts moves.
            if skipped := [patch.id for patch, each in zip(patches, outcomes, strict=True) if each.etag == patch.etag]:
                self._replace_unchanged(container, partition, skipped)

    def _replace_unchanged(self, container: str, partition: Partition, ids: list[str]) -> None:
        stored = (row for row in self.run.services.container(container).with_ids(ids) if not acl.is_sealed(row))
        replaces = [Replace(row, row["_etag"]) for row in stored if partition_of(container, row) == partition]
        outcomes = self.write_unjournalled(container, partition, replaces)
        self.require_answers(outcomes)
        if any(each.etag == sent.etag for sent, each in zip(replaces, outcomes, strict=True)):
            raise Failed(
                f"Cosmos gives no newer _ts to a row of {container} that is written unchanged. Reset its indexer."
            )

    def require_answers(self, outcomes: Iterable[WriteResult]) -> None:
        """Raise unless each write landed or met a conflict."""
        for outcome in outcomes:
            if not outcome.landed and not outcome.conflicted:
                self.run.stop.check()
                raise Failed(outcome.error)

    def _send(self, container: str, partition: Partition, operations: Sequence[Operation]) -> list[WriteResult]:
        return self.clients.container(container).write(partition, operations)

    def _write_rows(self, writes: list[Write], fates: dict[int, Fate]) -> None:
        if not writes:
            return
        container, partition = writes[0].change.container, writes[0].change.partition
        outcomes = self._send(container, partition, [_operation(each.change) for each in writes])
        for each, outcome in zip(writes, outcomes, strict=True):
            each.outcome = outcome
            _settle(fates, each.entries.row, outcome)
        # After a lost reply the request was sent again, so a conflict may be with our own write.
        unsure = [each for each in writes if each.outcome.conflicted and each.outcome.is_in_doubt]
        copies = copies_of(self.run.services.container(container), [each.change.id for each in unsure])
        for each in unsure:
            if _shows_our_write(copies[each.change.id], each.change):
                each.outcome = _LANDED
            elif _may_show_our_write(copies[each.change.id], each.change):
                continue
            _settle(fates, each.entries.row, WriteResult(each.outcome.status))

    def _withdraw_if_original_is_gone(self, moves: list[Write], fates: dict[int, Fate]) -> list[Write]:
        """Delete each new copy whose original the app has deleted or moved meanwhile, and return the other moves.

        The create couldn't be guarded by the original's etag. If another run has finished our move instead, it has
        given the new copy a new flag first, and that copy stays.
        """
        new = [each for each in moves if each.change.existing is None]
        copies = copies_of(self.run.services.container("documents"), [each.change.id for each in new])
        ended = set()
        for each in new:
            change, stored = each.change, copies[each.change.id]
            ours = next((copy for copy in stored if _is_as_we_created_it(copy, change)), None)
            left = partition_of("documents", change.source or {})
            if ours and all(partition_of("documents", copy) != left for copy in stored):
                [outcome] = self.write_unjournalled("documents", change.partition, [Delete(change.id, ours["_etag"])])
                is_gone = outcome.landed or outcome.status == NOT_FOUND
                each.outcome = WriteResult(NOT_FOUND) if is_gone else outcome
                if is_gone and each.entries.row:
                    fates[each.entries.row] = "withdrawn"
                ended.add(change.id)
        return [each for each in moves if each.change.id not in ended]

    def _remove_old_copies(self, moves: list[Write], fates: dict[int, Fate]) -> None:
        """Delete the copies that these moves leave. Chunks and index rows belong to the document's id, so they stay."""
        leaving = [(each, each.change.source) for each in moves if each.change.source]
        for partition, group in itertools.groupby(leaving, key=lambda pair: partition_of("documents", pair[1])):
            pairs = list(group)
            outcomes = self._send("documents", partition, [Delete(old["id"], old["_etag"]) for _, old in pairs])
            for (each, _), outcome in zip(pairs, outcomes, strict=True):
                each.was_old_copy_gone = outcome.status == NOT_FOUND
                each.outcome = _LANDED if each.was_old_copy_gone else outcome
                if each.was_old_copy_gone and each.entries.old_copy:
                    fates[each.entries.old_copy] = "landed" if outcome.is_in_doubt else "already gone"
                else:
                    _settle(
                        fates, each.entries.old_copy, WriteResult(outcome.status) if outcome.conflicted else outcome
                    )


def _settle(fates: dict[int, Fate], entry: int | None, outcome: WriteResult) -> None:
    """Give an entry the fate that the outcome shows, or none if the write may or may not have landed."""
    if entry is None:
        return
    if outcome.is_in_doubt and not outcome.landed:
        fates.pop(entry, None)
    else:
        fates[entry] = "landed" if outcome.landed else "not written"


def _alters_the_row(change: Change) -> bool:
    return change.desired != change.existing or bool(change.fields)


def _operation(change: Change) -> Operation:
    if change.existing is None:
        return Create(change.row)
    etag = change.existing["_etag"]
    return Delete(change.id, etag) if change.desired is None else Replace(change.desired, etag)


def _shows_our_write(copies: list[Row], change: Change) -> bool:
    if change.desired is not None:
        return any(_is_our_write(copy, change) for copy in copies)
    # A document that is gone from its partition may only have been moved.
    return not any(
        change.container == "documents" or partition_of(change.container, copy) == change.partition for copy in copies
    )


def _may_show_our_write(copies: list[Row], change: Change) -> bool:
    """Say whether a stored copy has any of our values. Another writer may have followed our write, or made its own."""
    if change.desired is None:
        return False
    here = [copy for copy in copies if partition_of(change.container, copy) == change.partition]
    written = change.fields if change.existing else ["id"]
    return any(not set(written) <= set(differing_fields(copy, change.desired)) for copy in here)


def _is_our_write(copy: Row, change: Change) -> bool:
    was_written = change.existing is None or copy["_etag"] != change.existing["_etag"]
    has_our_markers = copy.get("movedFromEtag") == change.row.get("movedFromEtag")
    return was_written and has_our_markers and is_same_row(copy, change.desired)


def _is_as_we_created_it(copy: Row, move: Change) -> bool:
    return _is_our_write(copy, move) and copy.get("parentFieldsPendingAt") == move.row.get("parentFieldsPendingAt")
