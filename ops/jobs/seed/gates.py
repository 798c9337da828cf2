"""The seed's own gates: on its sources, on the registry, and on the keep file."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ops.model.ceiling import ceiling
from ops.model.naming import ROW_COLUMNS, SEALED, has_sealed_level, kind_of, row_cells
from ops.model.registry import Registry
from ops.model.rows import Row
from ops.model.values import has_value
from ops.runs.run import Run
from ops.runs.tables import Table

FIRST_SYNTHETIC_ID = 8_000_000
MAX_REPEATED_NAMES = 20
MAX_PERCENT_LACKING = 90
FEWEST_RECORDS = 5  # fewer say nothing about a source


class SourceFields:
    """A source that renames a field still parses, and every row would lose that value. This notices it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._lost = run.table("lost_fields", "What nearly all of a source lacks", ("Source", "Lacks", "Records", "Of"))

    def require(self, source: str, records: Sequence[Row], *fields: str) -> None:
        for field in fields:
            self._note(source, field, sum(not has_value(record.get(field)) for record in records), len(records))

    def require_of_documents(self, facts: Mapping[str, int]) -> None:
        lacking = {
            "a parent in the registry": facts["dropped"],
            "internalURL": facts["without_file_key"],
            "a name": facts["without_name"],
            "a public read[]": facts["documents"] - facts["public_by_read"],
        }
        for what, count in lacking.items():
            self._note("Eagle's Document", what, count, facts["documents"])

    def judge(self) -> None:
        lost = "; ".join(f"{source} lacks {what}" for source, what, _, _ in self._lost.summary.sample)
        measure = f"Needed fields that over {MAX_PERCENT_LACKING}% of a source's records lack"
        self._run.gate("source_fields", measure, self._lost, remedy=f"{lost}. Its shape has probably changed.")

    def _note(self, source: str, what: str, lacking: int, records: int) -> None:
        if records >= FEWEST_RECORDS and lacking * 100 > records * MAX_PERCENT_LACKING:
            self._lost.add(source, what, lacking, records)


def judge_withdrawals(run: Run, withdrawn: Table, stored: int, max_surplus: int | None) -> None:
    run.gate(
        "withdrawn_projects",
        "Projects that Eagle no longer serves, and that would be capped at staff",
        withdrawn,
        limit=ceiling(stored, max_surplus),
        remedy=f"Check EAGLE_API_BASE. If it is real, begin again with --max-surplus {len(withdrawn)}.",
    )


def judge_keep_ids(run: Run, keep: frozenset[str], unknown: list[str], *, would_delete: bool) -> None:
    """An id that lost a character spares nothing, and the row that it meant would go."""
    named = ", ".join(unknown[:5]) + (" and more" if len(unknown) > 5 else "")
    if would_delete:
        remedy = f"Mend them, or take them out of the file: {named}."
        run.gate("keep_ids_known", "Ids in keep_ids that name no stored row", len(unknown), remedy=remedy)
        remedy = "It may have been saved empty by mistake. Fill it, or leave out --keep-ids."
        run.gate("keep_ids_given", "Keep files that hold no id", int(not keep), remedy=remedy)
    elif unknown:
        run.warn(f"Ids in keep_ids that name no stored row, and so spare nothing: {named}.")
    elif not keep:
        run.warn("The keep_ids file holds no ids, so it spares nothing.")


def judge_registry(run: Run, registry: Registry, boundaries: Sequence[Row], stored: dict[str, Row]) -> None:
    """These catch a feed that invents projects, and a join that would misfile documents."""
    synthetic = run.table("synthetic_ids", "Projects with a synthetic Track id", ROW_COLUMNS)
    ids_by_name: dict[str, list[str]] = defaultdict(list)
    for row in registry.projects:
        if (row["trackProjectId"] or 0) >= FIRST_SYNTHETIC_ID:
            synthetic.add(*row_cells("projects", row, stored.get(row["id"])))
        if name := str(row.get("name") or "").strip().lower():
            ids_by_name[name].append(row["id"])
    measure = f"Projects with a Track id of {FIRST_SYNTHETIC_ID:,} or more"
    run.gate("synthetic_ids", measure, synthetic, remedy="Track never issues such ids. Check where its list came from.")

    repeated = run.table("repeated_names", "Project names that repeat", ("Name", "Project ids"))
    for name, ids in ids_by_name.items():
        if len(ids) > 1:
            is_sealed = any(has_sealed_level(stored.get(id)) for id in ids)
            repeated.add(SEALED if is_sealed else name, ", ".join(ids))
    remedy = "So many suggest that Track and Eagle failed to join. Check the epic_guid values."
    run.gate("duplicate_names", "Project names that repeat", repeated, limit=MAX_REPEATED_NAMES, remedy=remedy)

    duplicates = run.table("duplicate_ids", "Ids that are claimed twice", ("Kind", "Id", "Why"))
    keys = [("projects", "", row["id"]) for row in registry.projects]
    keys += [("boundaries", row["type"], row["id"]) for row in boundaries]
    for (container, _, id), count in Counter(keys).items():
        if count > 1:
            duplicates.add(kind_of(container), id, f"Its source has it {count} times.")
    for id, conflict in registry.conflicts:
        duplicates.add("project", id, conflict)
    run.gate("duplicate_ids", "Ids that are claimed twice", duplicates, remedy="Mend them at their source.")
