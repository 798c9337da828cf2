"""What a rule may not do to a row: change its keys or who can see it, lose its text, or stop an indexer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from ops.model import acl
from ops.model.changes import BOOKKEEPING, Change, differs
from ops.model.deletion import DELETE_MARK
from ops.model.exposure import own_acl
from ops.model.index_columns import why_it_would_stop_the_indexer
from ops.model.rows import ABSENT, Row, partition_field
from ops.model.sources import source
from ops.model.values import as_list, as_object, has_value

Gate = Literal[
    "rule_runs", "rule_keeps_keys", "rule_never_widens", "rule_keeps_level", "rule_fits_index", "rule_idempotent"
]
# The app or the engine keeps these. With a later eaglePushedAt, for one, the app would ignore Eagle's next unpublish.
_KEPT_BY_OTHERS = BOOKKEEPING | {"updatedAt", "sealedAt", "eaglePushedAt", "syncVersion", "syncOut", DELETE_MARK}
_KEEP_A_ROW_DOWN = ("levelHeldAt", "isDeleted", "demiOwnedAt")
# Other fields by which the app decides who can see a row: whose ACL counts, whether it is due, and its parent.
_DECIDE_ACCESS = {
    "projects": ("sourceSystem", "eagleId", "foldedInto"),
    "documents": ("sourceSystem", "scanStatus"),
    "chunks": ("projectId",),
    "updates": ("sourceSystem", "status", "publishDate", "active", "projectId"),
    "inspections": ("sourceSystem", "kind", "projectId", "element"),
}


class BrokenRule(Exception):
    """The rule did something to a row that it may not."""

    def __init__(self, gate: Gate, message: str) -> None:
        super().__init__(message)
        self.gate = gate


def require_allowed(container: str, before: Row, after: Row) -> None:
    """Raise `BrokenRule` for the first limit that this edit breaks."""
    change = Change(container, before, after)
    checks: dict[Gate, Iterator[str]] = {
        "rule_keeps_keys": _changes_to_keys(container, before, after),
        "rule_never_widens": _widenings(change, before),
        "rule_keeps_level": _other_changes_of_access(change, before),
        "rule_fits_index": filter(None, [why_it_would_stop_the_indexer(container, after, change.fields)]),
    }
    for gate, reasons in checks.items():
        if reason := next(reasons, None):
            raise BrokenRule(gate, reason)


def _changes_to_keys(container: str, before: Row, after: Row) -> Iterator[str]:
    for name in ("id", partition_field(container, before), *sorted(_KEPT_BY_OTHERS)):
        if differs(before.get(name, ABSENT), after.get(name, ABSENT)):
            yield f"It changes {name}."
    if container == "chunks" and has_value(before.get("content")) and not has_value(after.get("content")):
        yield "It empties the chunk's content, and nothing extracts that text again."


def _widenings(change: Change, before: Row) -> Iterator[str]:
    after = change.row
    is_wrongly_published = "isPublished" in change.fields and after.get("isPublished")
    if change.may_reveal or (is_wrongly_published and not acl.is_public(after.get("read"))):
        yield "It lets more people read the row."
    for name in sorted({"read", "ownRead"}.intersection(change.fields)):
        had = {*map(str, as_list(before.get(name) or before.get("read"))), *acl.PRIVILEGED, "team", "staff", "idir"}
        if not acl.is_public(after.get(name)) and (gained := set(map(str, as_list(after.get(name)))) - had):
            yield f"It adds {min(gained)} to {name}."
    for name in _KEEP_A_ROW_DOWN:
        if before.get(name) and not after.get(name):
            yield f"It clears {name}, which keeps the row's level down."
    if change.container == "documents" and "s3Key" in change.fields and after.get("s3Key"):
        yield "It points the document at another file, which may be a hidden one."
    if change.links_a_visible_project:
        yield "It links a visible project to another Eagle project."
    yield from _fields_switched_on(change, before)
    yield from _dials_turned_up(before, after)


def _fields_switched_on(change: Change, before: Row) -> Iterator[str]:
    after = change.row
    if acl.is_wider(after.get("pinsRead"), before.get("pinsRead")):
        yield "It widens pinsRead, which shows the project's pins."
    if "projectCACPublished" in change.fields and after.get("projectCACPublished"):
        yield "It sets projectCACPublished, which shows the project's cacEmail."
    if "isAnonymous" in change.fields and after.get("isAnonymous") is not True:
        yield "It clears isAnonymous, which shows the comment's author."


def _dials_turned_up(before: Row, after: Row) -> Iterator[str]:
    if before.get("searchVis") != after.get("searchVis") or (
        "searchVis" in before and before.get("vis") != after.get("vis")
    ):
        yield "The row's searchVis carries its dials to search, and only the app can keep the two in step."
    was, now = as_object(before.get("vis")), as_object(after.get("vis"))
    for field in sorted(was.keys() | now.keys()):
        level, highest = now.get(field), _highest_new_dial(before, field)
        if differs(level, was.get(field)) and not (type(level) is int and 0 <= level <= highest):
            yield f"It turns up the vis dial of {field}, or sets it to no level from 0 to {highest}."


def _highest_new_dial(row: Row, field: str) -> int:
    """Return the highest level that doesn't show a field to more people. A dial overrides pinsRead and its like."""
    level = as_object(row.get("vis")).get(field)
    if isinstance(level, int):
        return level
    is_switched_off = {"pins": not acl.is_public(row.get("pinsRead")), "cacEmail": not row.get("projectCACPublished")}
    return acl.STAFF if is_switched_off.get(field) else acl.IDIR


def _other_changes_of_access(change: Change, before: Row) -> Iterator[str]:
    container, after = change.container, change.row
    if acl.access_differs(before.get("read"), after.get("read")) or ("read" in change.fields and not after.get("read")):
        yield "It changes who can read the row."
    if acl.access_differs(own_acl(container, before), own_acl(container, after)):
        yield "It changes the row's own ACL, from which the app's cascade rebuilds read."
    if "isPublished" in change.fields and after.get("isPublished") is not acl.is_public(after.get("read")):
        yield "It makes isPublished disagree with read, and isPublished hides nothing."
    switched = [name for name in _KEEP_A_ROW_DOWN if before.get(name) or after.get(name)]
    for name in (*switched, *_DECIDE_ACCESS.get(container, ("sourceSystem",))):
        if name in change.fields:
            yield f"It changes {name}, by which the app decides who can see the row."
    if "documentSource" in change.fields and "UPDATE" in (before.get("documentSource"), after.get("documentSource")):
        yield "It changes documentSource to or from UPDATE, which decides whether the document is listed."
    for system in as_object(before.get("sources")).keys() | as_object(after.get("sources")).keys():
        for name in ("read", "isDeleted", *(("status", "active", "publishDate") if container == "updates" else ())):
            if source(before, system).get(name) != source(after, system).get(name):
                yield f"It changes sources.{system}.{name}, by which the app decides who can see the row."
