"""The gates that every plan passes. They collect offenders while it is drafted, and judge when it is whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ops.demi.stamps import FOLLOW_THE_APP
from ops.engine.terms import Terms
from ops.model import acl
from ops.model.ceiling import CEILING_FLOOR, ceiling
from ops.model.changes import VISIBILITY, Change
from ops.model.naming import ROW_COLUMNS, kind_of, row_cells, visibility
from ops.model.origin import DATASETS
from ops.model.rows import Row
from ops.model.storage import refusal
from ops.runs.run import Run
from ops.runs.services import INDEX_NAMES


class RowGates:
    """On each row that the plan would leave."""

    def __init__(self, run: Run, terms: Terms) -> None:
        self._run = run
        self._terms = terms
        self._unstorable = run.table("unstorable", "Rows that can't be stored", ("Kind", "Id", "Why"))
        self._without_read = run.table("without_read", "Rows without read[]", ROW_COLUMNS)
        self._without_key = run.table("without_partition_key", "Rows without a partition key", ROW_COLUMNS)
        self._out_of_step = run.table("out_of_step", "Rows whose isPublished disagrees with read[]", ROW_COLUMNS)
        self._exposed = run.table("exposed", "Documents more visible than their project", (*ROW_COLUMNS, "Project is"))

    def refuse(self, container: str, id: object, problem: str) -> None:
        self._unstorable.add(kind_of(container), str(id), problem)

    def admit(self, change: Change) -> bool:
        """Returns whether the row can be stored at all. What an undo puts back was stored once, as it was."""
        container, row = change.container, change.desired
        if row is None or self._terms.is_undo:
            return True
        if problem := refusal(container, row):
            self.refuse(container, row.get("id"), problem)
            return False
        if change.existing is None and not (isinstance(change.partition, str) and change.partition.strip()):
            self._without_key.add(*row_cells(container, row))
        if change.existing is None or VISIBILITY.intersection(change.fields):
            if not (isinstance(row.get("read"), list) and row["read"]):
                self._without_read.add(*row_cells(container, row))
            if row.get("isPublished") is not acl.is_public(row.get("read")):
                self._out_of_step.add(*row_cells(container, row))
        return True

    def check_parent(self, document: Row, parent: Row) -> None:
        """`document` and `parent` are as the run would leave them."""
        read, limit = document.get("read"), parent.get("read")
        if (acl.is_public(read) and not acl.is_public(limit)) or (
            isinstance(read, list) and acl.level(read) > acl.level(limit)
        ):
            self._exposed.add(*row_cells("documents", document, parent), visibility(parent))

    def judge(self) -> None:
        gate = self._run.gate
        first = self._unstorable.summary.sample[:1]
        cause = "".join(f"The first is {kind} {id!r:.80}: {why}. " for kind, id, why in first)
        gate("storable", "Rows that can't be stored", self._unstorable, remedy=f"{cause}Mend them at their source.")
        remedy = "Mend the stored row, or report a fault in demi-ops if the row is new."
        gate("read_present", "Rows without read[]", self._without_read, remedy=remedy)
        gate("partition_key_present", "Rows without a partition key", self._without_key, remedy=remedy)
        gate("published_matches_read", "Rows whose isPublished disagrees with read[]", self._out_of_step, remedy=remedy)
        remedy = (
            "No run may change these rows. Narrow them in DEMI first."
            if "documents" in self._terms.containers
            else "This run would narrow their projects. Add the documents stage, which caps them."
        )
        measure = "Documents left public under a non-public project, or otherwise wider than it"
        gate("public_under_non_public", measure, self._exposed, remedy=remedy)


class Ceilings:
    """On how much the whole plan takes away or reveals."""

    def __init__(self, run: Run, terms: Terms) -> None:
        self._run = run
        self._terms = terms
        self.deletes: Counter[str] = Counter()  # deferred ones too, so that a review can't split a loss in two
        self.index_deletes: Counter[str] = Counter()
        self.hidden_instead: Counter[str] = Counter()  # by an undo that can't take them back
        self._widened: Counter[str] = Counter()
        self._emptied: Counter[tuple[str, str]] = Counter()

    def count(self, change: Change) -> None:
        if self._terms.is_undo:  # it only puts back what was there
            return
        self._widened[change.container] += change.widens
        self._emptied.update((change.container, name) for name in change.emptied_fields)

    def judge(self, deletable: Mapping[str, int]) -> None:
        """`deletable` is how many rows the job could ever delete, where that is fewer than a container holds."""
        terms = self._terms
        for container in terms.containers:
            if container in deletable or self.deletes[container] or terms.is_undo:
                self._judge_deletes(
                    container, deletable[container] if container in deletable else self._stored(container)
                )
        if terms.is_undo or (self.deletes.total() and self._run.result.live):
            indexed = sum(self.deletes[container] for container in DATASETS)
            self._run.gate(
                "search_configured",
                "Deletes that couldn't reach the index",
                0 if self._run.services.has_search else indexed,
                remedy="Set SEARCH_ENDPOINT, or their text would stay searchable.",
            )
        if terms.reviewed is None:
            self._judge_unreviewed()

    def indexes_over(self) -> list[str]:
        """The indexes that would lose too many rows. That isn't a gate, so that the other repairs can still be made."""
        over: list[str] = []
        for name in INDEX_NAMES:
            deletes = self.index_deletes[name]
            if deletes and deletes > (
                limit := ceiling(self._run.services.index(name).count(), self._terms.max_surplus)
            ):
                over.append(name)
                self._run.call_attention(
                    f"Rows of the {name} index with nothing behind them: {deletes:,}, over the ceiling of {limit:,}, "
                    "so the plan deletes none. Check that SEARCH_ENDPOINT is this database's, and that Cosmos hasn't "
                    f"lost rows. If they should all go, begin again with --max-surplus {deletes}."
                )
        return over

    def _judge_deletes(self, container: str, rows: int) -> None:
        deletes = self.deletes[container]
        self._run.gate(
            f"surplus_{container}",
            f"{container.capitalize()} to delete, of {rows:,} that could be",
            deletes,
            limit=ceiling(rows, self._terms.max_surplus),
            remedy=f"Nothing was changed. If they should all go, begin again with --max-surplus {deletes}.",
        )

    def _stored(self, container: str) -> int:
        return self._run.services.container(container).count()

    def _judge_unreviewed(self) -> None:
        counts = [(container, f"empty {name} on", rows) for (container, name), rows in self._emptied.most_common()]
        counts += [(container, "widen", rows) for container, rows in self._widened.items()]
        counts += [(container, "hide", rows) for container, rows in self.hidden_instead.items()]
        large = {name for name, _, rows in counts if rows > CEILING_FLOOR and name in self._terms.containers}
        limits = {name: ceiling(self._stored(name), self._terms.max_surplus) for name in sorted(large)}
        over = [
            f"{what} {rows:,} {container}, over the ceiling of {limits[container]:,}"
            for container, what, rows in counts
            if rows > limits.get(container, rows)
        ]
        finding = f"It would {'; '.join(over[:3])}{'; and more' if len(over) > 3 else ''}."
        if self._run.result.live:
            remedy = f"{finding} Make a dry run, have it reviewed, and apply it with --plan."
            self._run.gate("needs_plan", "Changes too large to make without a review", len(over), remedy=remedy)
        elif over:
            self._run.warn(f"A live run needs this plan. {finding}")


def judge_chunk_versions(run: Run, ahead: int) -> None:
    """A chunk that a later version of the app stamped would stop the run halfway, so it stops it here."""
    measure = "Chunks of the changed documents that have a higher parentFieldsVersion than ours"
    run.gate("version", measure, ahead, remedy=FOLLOW_THE_APP)
