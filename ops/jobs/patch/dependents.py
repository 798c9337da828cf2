"""The fields that the app computes from others, and that so follow a rule's edit."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ops.model.changes import differing_fields
from ops.model.derived import DERIVED, with_derived
from ops.model.documents import LIST_FIELDS, sort_name
from ops.model.rows import Row


def with_dependents(container: str, before: Row, after: Row, read_labels: Callable[[], Mapping[str, str]]) -> Row:
    """Return `after` with each field that depends on an edited one, unless the rule has set that too."""
    edited = set(differing_fields(before, after))
    if container == "projects" and before.keys() >= DERIVED and DERIVED.isdisjoint(edited):
        return with_derived(after)
    if container != "documents":
        return after
    dependents: Row = {}
    if "displayName" in edited:
        dependents["displayNameSort"] = sort_name(after.get("displayName") or "")
    for label_field, id_field in LIST_FIELDS.items():
        if id_field in edited and label_field not in edited:
            id = after.get(id_field)
            dependents[label_field] = (read_labels().get(id) or id) if id else None
    return after | {name: value for name, value in dependents.items() if name not in edited}
