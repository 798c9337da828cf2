"""The gates on the rows themselves. They collect offenders while the plan is made, and judge when it is whole."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from ops.engine.describe import KINDS, SEALED, identify, is_secret, visibility
from ops.engine.ledger import ROW_COLUMNS
from ops.model import acl
from ops.model.changes import Change
from ops.model.registry import Registry
from ops.model.rows import Row
from ops.model.storage import refusal
from ops.runs.run import Run

FIRST_SYNTHETIC_ID = 8_000_000
MAX_REPEATED_NAMES = 20


class RowGates:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._unstorable = run.table("unstorable", "Rows that can't be stored", ("Kind", "Id", "Why"))
        self._without_read = run.table("without_read", "Rows without read[]", ROW_COLUMNS)
        self._without_key = run.table("without_partition_key", "Rows without a partition key", ROW_COLUMNS)
        self._out_of_step = run.table("out_of_step", "Rows whose isPublished disagrees with read[]", ROW_COLUMNS)
        self._exposed = run.table("exposed", "Documents more visible than their project", (*ROW_COLUMNS, "Project is"))

    def refuse(self, container: str, id: object, problem: str) -> None:
        self._unstorable.add(KINDS[container], str(id), problem)

    def admit(self, change: Change) -> bool:
        """Look at the row that a change would leave. Returns whether it can be stored at all."""
        container, row = change.container, change.row
        if problem := refusal(container, row):
            self.refuse(container, row.get("id"), problem)
            return False
        if change.existing is None and not (isinstance(change.partition, str) and change.partition.strip()):
            self._without_key.add(*identify(container, row))
        if change.desired != change.existing:
            if not (isinstance(row.get("read"), list) and row["read"]):
                self._without_read.add(*identify(container, row))
            if row.get("isPublished") is not acl.is_public(row.get("read")):
                self._out_of_step.add(*identify(container, row))
        return True

    def check_parent(self, document: Row, parent: Row | None) -> None:
        """`document` and `parent` are as the run would leave them."""
        if parent is None:
            return
        read, limit = document.get("read"), parent.get("read")
        is_public_alone = acl.is_public(read) and not acl.is_public(limit)
        if is_public_alone or (
            isinstance(read, list) and acl.level(read) > acl.level(limit) and not acl.is_sealed(document)
        ):
            self._exposed.add(*identify("documents", document, parent), visibility(parent))

    def judge(self, stages: Sequence[str]) -> None:
        gate, our_fault = self._run.gate, "Mend the stored row, or report a fault in demi-ops if the row is new."
        first = self._unstorable.summary.sample[:1]
        cause = "".join(f"The first is {kind} {id!r:.80}: {why}. " for kind, id, why in first)
        gate("storable", "Rows that can't be stored", self._unstorable, remedy=f"{cause}Mend them at their source.")
        gate("read_present", "Rows without read[]", self._without_read, remedy=our_fault)
        gate("partition_key_present", "Rows without a partition key", self._without_key, remedy=our_fault)
        gate(
            "published_matches_read",
            "Rows whose isPublished disagrees with read[]",
            self._out_of_step,
            remedy=our_fault,
        )
        remedy = (
            "The seed may not change these rows. Narrow them in DEMI first."
            if "documents" in stages
            else "This run would narrow their projects. Add the documents stage, which caps them."
        )
        measure = "Documents left public under a non-public project, or otherwise wider than it"
        gate("public_under_non_public", measure, self._exposed, remedy=remedy)


def judge_registry(run: Run, registry: Registry, boundaries: Sequence[Row], stored: dict[str, Row]) -> None:
    """These catch a feed that invents projects, and a join that would misfile documents."""
    synthetic = run.table("synthetic_ids", "Projects with a synthetic Track id", ROW_COLUMNS)
    ids_by_name: dict[str, list[str]] = defaultdict(list)
    for row in registry.projects:
        if (row["trackProjectId"] or 0) >= FIRST_SYNTHETIC_ID:
            synthetic.add(*identify("projects", row, stored.get(row["id"])))
        if name := str(row.get("name") or "").strip().lower():
            ids_by_name[name].append(row["id"])
    measure = f"Projects with a Track id of {FIRST_SYNTHETIC_ID:,} or more"
    run.gate("synthetic_ids", measure, synthetic, remedy="Track never issues such ids. Check where its list came from.")

    repeated = run.table("repeated_names", "Project names that repeat", ("Name", "Project ids"))
    for name, ids in ids_by_name.items():
        if len(ids) > 1:
            is_sealed = any(is_secret(stored.get(id)) for id in ids)
            repeated.add(SEALED if is_sealed else name, ", ".join(ids))
    remedy = "So many suggest that Track and Eagle failed to join. Check the epic_guid values."
    run.gate("duplicate_names", "Project names that repeat", repeated, limit=MAX_REPEATED_NAMES, remedy=remedy)

    duplicates = run.table("duplicate_ids", "Ids that are claimed twice", ("Kind", "Id", "Why"))
    keys = [("projects", "", row["id"]) for row in registry.projects]
    keys += [("boundaries", row["type"], row["id"]) for row in boundaries]
    for (container, _, id), count in Counter(keys).items():
        if count > 1:
            duplicates.add(KINDS[container], id, f"Its source has it {count} times.")
    for id, conflict in registry.conflicts:
        duplicates.add("project", id, conflict)
    run.gate("duplicate_ids", "Ids that are claimed twice", duplicates, remedy="Mend them at their source.")
