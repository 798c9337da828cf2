"""The gates on what was fetched. They catch a source that has changed its shape, and a join that has gone wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ops.demi.fetch import Fetch
from ops.model import acl
from ops.model.documents import parent_ref
from ops.model.naming import ROW_COLUMNS, SEALED, has_sealed_level, kind_of, row_cells
from ops.model.values import has_value
from ops.runs.gates import GateCheck, Offenders

FIRST_SYNTHETIC_ID = 8_000_000
MAX_REPEATED_NAMES = 20
MAX_PERCENT_LACKING = 90
FEWEST_RECORDS = 5  # fewer say nothing about a source


def source_fields_check(fetch: Fetch) -> GateCheck:
    """Check that no source has lost a needed field. One that renames a field still parses, and would empty it."""
    lost = Offenders("lost_fields", "What nearly all of a source lacks", ("Source", "Lacks", "Records", "Of"))
    for source, what, lacking, records in _lacking(fetch):
        if records >= FEWEST_RECORDS and lacking * 100 > records * MAX_PERCENT_LACKING:
            lost.add(source, what, lacking, records)
    named = "; ".join(f"{source} lacks {what}" for source, what, _, _ in lost.rows)
    measure = f"Needed fields that over {MAX_PERCENT_LACKING}% of a source's records lack"
    return GateCheck("source_fields", measure, lost, remedy=f"{named}. Its shape has probably changed.")


def _lacking(fetch: Fetch) -> Iterator[tuple[str, str, int, int]]:
    """Yield each source and needed field, with how many records lack it, and how many there are."""
    for source, records, field in (
        ("Track", fetch.track.records, "name"),
        ("Track", fetch.track.records, "epic_guid"),
        ("Eagle's Project", list(fetch.eagle_projects.values()), "read"),
        ("Eagle's List", fetch.list_items, "name"),
    ):
        yield source, field, sum(not has_value(record.get(field)) for record in records), len(records)
    lacking: Counter[str] = Counter()
    for record in fetch.work.records():
        lacking["a parent in the registry"] += fetch.registry.parent_of(parent_ref(record)) is None
        lacking["internalURL"] += not record.get("internalURL")
        lacking["a name"] += not (record.get("displayName") or record.get("documentFileName"))
        lacking["a public read[]"] += not acl.is_public(record.get("read"))
    yield from (("Eagle's Document", what, count, len(fetch.work)) for what, count in lacking.items())


def registry_checks(fetch: Fetch) -> Iterator[GateCheck]:
    """Check that Track hasn't invented projects, and that its join with Eagle wouldn't misfile documents."""
    registry, stored = fetch.registry, fetch.stored_projects
    synthetic = Offenders("synthetic_ids", "Projects with a synthetic Track id", ROW_COLUMNS)
    ids_by_name: dict[str, list[str]] = defaultdict(list)
    for row in registry.projects:
        if (row["trackProjectId"] or 0) >= FIRST_SYNTHETIC_ID:
            synthetic.add(*row_cells("projects", row, stored.get(row["id"])))
        if name := str(row.get("name") or "").strip().lower():
            ids_by_name[name].append(row["id"])
    measure = f"Projects with a Track id of {FIRST_SYNTHETIC_ID:,} or more"
    yield GateCheck(
        "synthetic_ids", measure, synthetic, remedy="Track never issues such ids. Check where its list came from."
    )

    repeated = Offenders("repeated_names", "Project names that repeat", ("Name", "Project ids"))
    for name, ids in ids_by_name.items():
        if len(ids) > 1:
            repeated.add(SEALED if any(has_sealed_level(stored.get(id)) for id in ids) else name, ", ".join(ids))
    remedy = "So many suggest that Track and Eagle failed to join. Check the epic_guid values."
    yield GateCheck("duplicate_names", repeated.title, repeated, MAX_REPEATED_NAMES, remedy)

    duplicates = Offenders("duplicate_ids", "Ids that are claimed twice", ("Kind", "Id", "Why"))
    keys = [("projects", "", row["id"]) for row in registry.projects]
    keys += [("boundaries", row["type"], row["id"]) for row in fetch.boundaries]
    for (container, _, id), count in Counter(keys).items():
        if count > 1:
            duplicates.add(kind_of(container), id, f"Its source has it {count} times.")
    for id, conflict in registry.conflicts:
        duplicates.add("project", id, conflict)
    yield GateCheck("duplicate_ids", duplicates.title, duplicates, remedy="Mend them at their source.")
