"""Sending creates, updates and moves a batch at a time, each followed by what its index row and its chunks need."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from datetime import UTC, datetime

from ops.engine.apply.breaker import Breaker
from ops.engine.apply.context import ApplyContext
from ops.engine.apply.follow_ups import FollowUps
from ops.engine.apply.search_sync import SearchSync
from ops.errors import Failed
from ops.model.changes import Change
from ops.model.follow_ups import has_follow_ups, with_follow_ups
from ops.model.repairs import Repair

MAX_FAILED_BATCHES = 3


class BatchSender:
    def __init__(self, context: ApplyContext, follow_ups: FollowUps, search: SearchSync) -> None:
        self._context = context
        self._follow_ups = follow_ups
        self._search = search
        self._breaker = Breaker(MAX_FAILED_BATCHES)

    def send(self, changes: Iterable[Change]) -> list[Change]:
        """Make the changes, and return those that met a conflict. Neighbours in one partition share a batch."""
        conflicts = []
        for _, batch in itertools.groupby(changes, key=lambda change: (change.container, change.partition)):
            conflicts += self._send_batch(list(batch))
            if self._breaker.is_open:
                self._breaker.reset()  # the caps that follow a failed run get their own attempts
                raise Failed(f"{MAX_FAILED_BATCHES} batches in a row failed. {self._context.last_error}")
        return conflicts

    def _send_batch(self, batch: list[Change]) -> list[Change]:
        context, container = self._context, batch[0].container
        restamps = container == "documents" and context.policy.restamps_chunks
        misaligned = self._follow_ups.with_misaligned_chunks(batch) if restamps else set()
        writes = context.write([self._as_sent(change, misaligned) for change in batch])
        for each in writes:
            if not each.outcome.landed and not each.outcome.conflicted:
                context.run.stop.check()
                context.fail(each.change, each.outcome.error)
        self._breaker.record(context.last_error if all(map(context.has_failed_on, batch)) else "")
        stored = [each.change for each in writes if each.is_row_stored]
        self._search.narrow(container, [change.row for change in stored if change.narrows or change.source])
        context.run.stop.check()
        if restamps:
            unfinished = [each.change.id for each in writes if each.outcome.landed and has_follow_ups(each.change.row)]
            # A no-op is written only for the sake of what an earlier write left unfinished.
            noops = (each.change.id for each in writes if each.is_noop)
            owed = [Repair("restamp", "chunks", id) for id in noops if id in unfinished]
            with context.journal.doing(owed):
                failed = self._follow_ups.finish(unfinished, misaligned.intersection(unfinished))
                context.journal.tallies["follow_ups"] += sum(each.id not in failed for each in owed)
        return [change for change, each in zip(batch, writes, strict=True) if each.outcome.conflicted]

    def _as_sent(self, change: Change, misaligned: set[str]) -> Change:
        """Add updatedAt, and the flags and markers that say what the write leaves to do."""
        services = self._context.services
        return with_follow_ups(
            change,
            datetime.now(UTC),
            self._context.updated_at,
            services.settings.parent_fields,
            has_chunks_to_align=change.id in misaligned,
            has_search=services.has_search,
        )
