"""Compute the fields of a project row that follow from its other fields, as the app does."""

from __future__ import annotations

from typing import Final

from ops.model import acl, acts
from ops.model.assessments import assessments_of, current_assessment
from ops.model.rows import Row
from ops.model.sources import is_block
from ops.model.values import as_list, as_object, objects_in, reference, to_timestamp
from ops.model.works import active_work

DERIVED: Final = frozenset({"assessments", "phaseIds", "activeWork"})


def with_derived(row: Row) -> Row:
    """Return the project row with its `DERIVED` fields and sort keys recomputed."""
    if not _was_derived_from_the_catalog(row):
        row = row | _derived_fields(row)
    return _with_sort_keys(row)


def _was_derived_from_the_catalog(row: Row) -> bool:
    """Say whether the app used its phase catalog. We lack that catalog, so recomputing would lose detail."""
    phases = [phase for each in objects_in(row.get("assessments")) for phase in objects_in(each.get("phases"))]
    return any("catalogId" in phase for phase in phases)


def _derived_fields(row: Row) -> Row:
    project = _public_view(row)
    assessments = assessments_of(project, objects_in(row.get("documentPhases")), objects_in(row.get("assessments")))
    return {
        "assessments": assessments,
        "phaseIds": _phase_ids(project, assessments),
        "activeWork": active_work(objects_in(project.get("works")), current_assessment(project, assessments)),
    }


def _public_view(row: Row) -> Row:
    """Return the row without the fields that `vis` hides from the public, so that no derived field leaks them."""
    hidden = {field for field, dial in as_object(row.get("vis")).items() if dial in range(acl.PUBLIC)}

    def visible(fields: Row) -> Row:
        return {field: value for field, value in fields.items() if field not in hidden}

    return {
        field: visible(value) if is_block(field) and isinstance(value, dict) else value
        for field, value in visible(row).items()
    }


def _phase_ids(project: Row, assessments: list[Row]) -> list[str]:
    """Return the id of every phase that the project is in or has been through, once each."""
    phases = []
    for block in (project, *(as_object(project.get(f"legislation_{year}")) for year in acts.LABELS)):
        phases += [block.get("currentPhaseName"), *as_list(block.get("phaseHistory"))]
    for assessment in assessments:
        phases += [phase_id for phase in assessment["phases"] for phase_id in phase["phaseIds"]]
    return list(dict.fromkeys(filter(None, map(reference, phases))))


def _with_sort_keys(row: Row) -> Row:
    """Add any missing sort keys. In Cosmos, a row that lacks the ORDER BY field can drop out of the app's list."""
    keys = dict.fromkeys(("proponentName", "projectType", "sector", "region"))
    keys["dateUpdated"] = to_timestamp(row.get("dateAdded"))
    row = row | {field: value for field, value in keys.items() if field not in row}
    phase = row.get("currentPhaseName")
    if "name" not in as_object(phase):
        row["currentPhaseName"] = {"_id": reference(phase), "name": None} | as_object(phase)
    row["eacDecisionSort"] = as_object(row.get("eacDecision")).get("name") or None
    return row
