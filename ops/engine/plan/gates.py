"""The gates that every plan passes. They collect offenders while the plan is drafted, and judge when it is whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ops.engine.policy import Bounds, Policy
from ops.model import acl
from ops.model.ceiling import CEILING_FLOOR, ceiling
from ops.model.changes import VISIBILITY, Change, Note
from ops.model.naming import ROW_COLUMNS, kind_of, row_cells, visibility
from ops.model.origin import DATASETS
from ops.model.repairs import PutBack, Repair
from ops.model.rows import Row
from ops.model.storage import why_unstorable
from ops.runs.gates import GateCheck, Offenders
from ops.runs.services import INDEX_NAMES, Services


class RowGates:
    """The gates on each row, as the plan would leave it."""

    def __init__(self, policy: Policy, bounds: Bounds) -> None:
        self._policy = policy
        self._bounds = bounds
        self.unstorable: list[Note] = []
        self._unstorable = Offenders("unstorable", "Rows that can't be stored", ("Kind", "Id", "Why"))
        self._without_read = Offenders("without_read", "Rows without read[]", ROW_COLUMNS)
        self._without_key = Offenders("without_partition_key", "Rows without a partition key", ROW_COLUMNS)
        self._out_of_step = Offenders("out_of_step", "Rows whose isPublished disagrees with read[]", ROW_COLUMNS)
        self._exposed = Offenders("exposed", "Documents more visible than their project", (*ROW_COLUMNS, "Project is"))

    def add_unstorable(self, container: str, id: object, problem: str) -> None:
        self.unstorable.append(Note(container, {"id": str(id)}, problem, "blocked"))
        self._unstorable.add(kind_of(container), str(id), problem)

    def admit(self, change: Change) -> bool:
        """Check the row that a change would write, and return whether Cosmos can store it at all."""
        container, row = change.container, change.desired
        if row is None or not self._policy.checks_new_values:
            return True
        if problem := why_unstorable(container, row):
            self.add_unstorable(container, row.get("id"), problem)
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
        """Check that a document is no more visible than its parent, both as the run would leave them."""
        read, limit = document.get("read"), parent.get("read")
        if isinstance(read, list) and acl.level(read) > acl.level(limit):
            self._exposed.add(*row_cells("documents", document, parent), visibility(parent))

    def checks(self) -> Iterator[GateCheck]:
        cause = "".join(f"The first is {kind} {id!r:.80}: {why}. " for kind, id, why in self._unstorable.rows[:1])
        yield GateCheck(
            "storable", self._unstorable.title, self._unstorable, remedy=f"{cause}Mend them at their source."
        )
        remedy = "Mend the stored row, or report a fault in demi-ops if the row is new."
        yield GateCheck("read_present", self._without_read.title, self._without_read, remedy=remedy)
        yield GateCheck("partition_key_present", self._without_key.title, self._without_key, remedy=remedy)
        yield GateCheck("published_matches_read", self._out_of_step.title, self._out_of_step, remedy=remedy)
        remedy = (
            "No run may change these rows. Narrow them in DEMI first."
            if "documents" in self._bounds.containers
            else "This run would narrow their projects. Add the documents stage, which caps them."
        )
        measure = "Documents left public under a non-public project, or otherwise wider than it"
        yield GateCheck("public_under_non_public", measure, self._exposed, remedy=remedy)


class Ceilings:
    """The gates on how much the whole plan takes away or reveals."""

    def __init__(self, services: Services, policy: Policy, bounds: Bounds) -> None:
        self._services = services
        self._policy = policy
        self._bounds = bounds
        self.deletes: Counter[str] = Counter()  # deferred ones too, so that a review can't split a loss in two
        self.index_deletes: Counter[str] = Counter()
        self._unreviewed: Counter[tuple[str, str]] = Counter()  # by container, and what is done to the rows

    def count(self, change: Change) -> None:
        if self._policy.checks_new_values:
            self.count_emptied(change.container, change.emptied_fields)
            self._unreviewed[change.container, "widen"] += change.widens

    def count_work(self, work: Repair | PutBack) -> None:
        if what := {"new text": "give text to", "removal": "delete the text of"}.get(work.kind):
            self._unreviewed[work.container, what] += 1

    def count_emptied(self, container: str, fields: Iterable[str]) -> None:
        self._unreviewed.update((container, f"empty {name} on") for name in fields)

    def count_hidden(self, container: str, rows: int) -> None:
        """Count rows that the job hides on its own authority. More than the ceiling need a reviewed plan."""
        self._unreviewed[container, "hide"] += rows

    def delete_checks(self, deletable: Mapping[str, int], *, is_live: bool) -> Iterator[GateCheck]:
        """Yield the gates on deletes. `deletable` is, by container, how many rows the job could ever delete."""
        for container in self._bounds.containers:
            if (deletes := self.deletes[container]) or container in deletable:
                rows = deletable[container] if container in deletable else self._stored(container)
                yield GateCheck(
                    f"surplus_{container}",
                    f"{container.capitalize()} to delete, of {rows:,} that could be",
                    deletes,
                    ceiling(rows, self._bounds.max_surplus),
                    f"Nothing was changed. If they should all go, begin again with --max-surplus {deletes}.",
                )
        if self._policy.gates_dry_deletes or (self.deletes.total() and is_live):
            unreachable = 0 if self._services.has_search else sum(self.deletes[container] for container in DATASETS)
            remedy = "Set SEARCH_ENDPOINT, or their text would stay searchable."
            yield GateCheck("search_configured", "Deletes that couldn't reach the index", unreachable, remedy=remedy)

    def too_large_without_a_review(self) -> list[str]:
        """Describe each kind of widening, emptying or hiding that is over the ceiling, the largest first."""
        bounds = self._bounds
        large = [
            (name, what, rows)
            for (name, what), rows in self._unreviewed.most_common()
            if rows > CEILING_FLOOR and name in bounds.containers
        ]
        limits = {
            name: ceiling(self._stored(name), bounds.max_surplus) for name in sorted({name for name, *_ in large})
        }
        return [
            f"{what} {rows:,} {name}, over the ceiling of {limits[name]:,}"
            for name, what, rows in large
            if rows > limits[name]
        ]

    def indexes_over_the_ceiling(self) -> dict[str, int]:
        """Return each index that would lose too many rows, with its ceiling."""
        limits = {
            name: ceiling(self._services.index(name).count(), self._bounds.max_surplus)
            for name in INDEX_NAMES
            if self.index_deletes[name]
        }
        return {name: limit for name, limit in limits.items() if self.index_deletes[name] > limit}

    def _stored(self, container: str) -> int:
        return self._services.container(container).count()
