"""Giving documents the chunks that they lack, from a source outside the journal.

No etag guards a chunk against a change to its document. So each document is judged again once its chunks are written.
Then it claims them, or they follow its row, or they are taken back.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from ops.clients.bounded import map_in_order
from ops.clients.cosmos_writer import Create, Operation, Replace, WriteResult
from ops.demi.text import in_groups, indexed_chunks, read_stored_text
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.context import KEPT_CHANGING, MAX_ROUNDS, ApplyContext
from ops.engine.apply.text_removal import MAX_FAILED_DOCUMENTS, TextRemoval
from ops.engine.journal import Fate
from ops.errors import Failed, OpsError
from ops.model.changes import Change, Note
from ops.model.extraction import claimed_chunks
from ops.model.recovery import Addition, Recovery, SavedText, StoredText, chunk_under, decide_recovery
from ops.model.rows import Row, timestamp

WRITERS = 4


class TextSource(Protocol):
    def texts(self, document_ids: Sequence[str]) -> Mapping[str, SavedText]:
        """Return each document's saved text, which has no chunks if the source lacks it."""


@dataclass
class _Begun:
    """A document that has been given chunks."""

    addition: Addition
    entry: int


class NewText:
    def __init__(self, context: ApplyContext, source: TextSource) -> None:
        self._context = context
        self._source = source
        self._fields = context.services.settings.parent_fields
        self._open: dict[str, SavedText] = {}  # of the documents that must be judged again
        self._turns: dict[str, int] = {}  # how many each of those has had
        self._begun: dict[str, _Begun] = {}
        self._cosmos = Breaker(MAX_FAILED_DOCUMENTS)
        self._search = Breaker()

    def add_all(self) -> None:
        context = self._context
        planned = (each for each in context.plan.put_backs() if each.kind == "new text")
        sizes = {each.id: claimed_chunks(each.claim.row) if each.claim else each.chunks for each in planned}
        try:
            with context.run.progress("Documents given their text", len(sizes)) as progress:
                for ids in in_groups(sizes):
                    self._take_a_turn(self._source.texts(ids))
                    if self._cosmos.is_open:
                        raise Failed(f"{MAX_FAILED_DOCUMENTS} documents in a row failed. {context.last_error}")
                    progress.advance(len(ids))
        except OpsError:
            with suppress(OpsError):  # a run that is stopped still judges what it has written
                self._finish()
            raise
        self._finish()

    def _finish(self) -> None:
        while self._open:
            self._take_a_turn({})

    def _take_a_turn(self, new: Mapping[str, SavedText]) -> None:
        """Judge the new documents and the open ones, which share one read, and send each what it needs next."""
        texts, self._open = {**self._open, **new}, {}
        stored = read_stored_text(self._context.services, list(texts))
        due = [each for id in texts if (each := self._still_due(id, stored[id], texts[id], may_begin=id in new))]
        self._journal([each for each in due if each.missing])
        operations = {each.row["id"]: self._operations(each, stored[each.row["id"]]) for each in due}
        again = self._claim([each for each in due if not operations[each.row["id"]]])
        again += self._write_chunks([each.row for each in due if operations[each.row["id"]]], operations)
        self._turns = {id: self._turns.get(id, 0) + 1 for id in again}
        self._begun = {id: begun for id, begun in self._begun.items() if id in self._turns}
        for id, turns in self._turns.items():
            if turns < MAX_ROUNDS:
                self._open[id] = texts[id]
            else:
                self._fail(stored[id].copies[0], KEPT_CHANGING)
        self._context.journal.save()

    def _still_due(self, id: str, stored: StoredText, text: SavedText, *, may_begin: bool) -> Recovery | None:
        """Return the recovery if it is still the one that was planned. Otherwise take back what it has added."""
        context = self._context
        now = timestamp(context.run.result.started_at)
        decision: Recovery | Note = Note("documents", {"id": id}, "It has been deleted")
        if stored.copies:
            decision = decide_recovery(stored, text, context.bounds.held_too, self._fields, now)
        if isinstance(decision, Recovery):
            if context.plan.includes(decision.work) and (may_begin or not decision.missing):
                return decision
            decision = Note("documents", decision.row, "It or its saved text changed after the plan was made")
        context.journal.note(replace(decision, kind="overtaken"))
        # Guard: new text is taken back
        if begun := self._begun.pop(id, None):
            TextRemoval(context).take_back(begun.addition, begun.entry)
        return None

    def _journal(self, recoveries: list[Recovery]) -> None:
        if recoveries:
            indexed = self._indexed(recoveries)
            additions = [Addition.of(each, indexed) for each in recoveries]
            for addition, entry in zip(additions, self._context.journal.record_additions(additions), strict=True):
                self._begun[addition.row["id"]] = _Begun(addition, entry)

    def _indexed(self, recoveries: list[Recovery]) -> set[str]:
        """Return the chunks that have an index row. If search can't say, return all, so that no undo deletes one."""
        context, has_warned = self._context, self._search.is_open
        try:
            with self._search.attempt():
                if not context.services.has_search:
                    raise Failed("SEARCH_ENDPOINT isn't set.")
                return {row["chunkId"] for row in indexed_chunks(context.services, (r.row["id"] for r in recoveries))}
        except Failed as error:
            if not has_warned:
                context.run.warn(f"Search couldn't be read, so a restore of this run will delete no index row. {error}")
            return {chunk["id"] for each in recoveries for chunk in each.missing}

    def _operations(self, recovery: Recovery, stored: StoredText) -> list[Operation]:
        """Return the creates of the missing chunks, and the updates of those of ours that their row has left behind."""
        row, begun = recovery.row, self._begun.get(recovery.row["id"])
        operations: list[Operation] = [Create(chunk_under(row, chunk, self._fields)) for chunk in recovery.missing]
        for chunk in filter(begun.addition.made, stored.chunks) if begun else ():
            if (wanted := chunk_under(row, chunk, self._fields)) is not chunk:
                operations.append(Replace(wanted, chunk["_etag"]))
        return operations

    def _write_chunks(self, rows: list[Row], operations: Mapping[str, list[Operation]]) -> list[str]:
        """Send these documents' operations, and return the ids of those to judge again."""
        context, again = self._context, []

        def send(row: Row) -> list[WriteResult]:
            return context.rows.write_unjournalled("chunks", row["id"], operations[row["id"]])

        sent = list(zip(rows, map_in_order(send, rows, WRITERS), strict=True))
        self._settle({row["id"]: outcomes for row, outcomes in sent if isinstance(operations[row["id"]][0], Create)})
        for row, outcomes in sent:
            if error := next((each.error for each in outcomes if not each.landed and not each.conflicted), ""):
                self._fail(row, f"Its chunks couldn't be written. {error}")
            else:
                again.append(row["id"])
            self._cosmos.record(error)
        return again

    def _settle(self, creates: Mapping[str, list[WriteResult]]) -> None:
        """Journal what became of each document's creates, unless one of them got no answer."""
        journal, fates = self._context.journal, dict[int, Fate]()
        for id, outcomes in creates.items():
            created = sum(each.landed or (each.conflicted and each.is_in_doubt) for each in outcomes)
            journal.tallies["chunks_put_back"] += created
            if not any(each.is_in_doubt and not (each.landed or each.conflicted) for each in outcomes):
                fates[self._begun[id].entry] = "landed" if created else "not written"
        journal.settle(fates)

    def _claim(self, recoveries: list[Recovery]) -> list[str]:
        """Have these documents, whose chunks are all there, claim them. Return the ids of those that met a conflict."""
        context, again = self._context, []
        dated = {"updatedAt": context.updated_at}
        claims = [replace(each.claim, desired=each.claim.row | dated) for each in recoveries if each.claim]
        context.journal.tallies["texts_put_back"] += len(recoveries) - len(claims)
        for _, batch in itertools.groupby(claims, key=lambda claim: claim.partition):
            for write in context.write(list(batch), "text claimed"):
                context.journal.tallies["texts_put_back"] += write.outcome.landed
                if write.outcome.conflicted:
                    again.append(write.change.id)
                elif not write.outcome.landed:
                    self._fail(write.change.row, f"It has its chunks, but couldn't claim them. {write.outcome.error}")
        return again

    def _fail(self, row: Row, cause: str) -> None:
        self._context.run.stop.check()
        self._context.fail(Change("documents", row, row), cause)
