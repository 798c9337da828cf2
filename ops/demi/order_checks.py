"""Checks of what must be true of the documents before their chunks are stamped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ops.demi.stamps import FOLLOW_THE_APP
from ops.model.documents import LIST_FIELDS
from ops.model.rows import Row
from ops.model.search_definitions import text_filters
from ops.runs.run import Run

MAX_PERCENT_WITHOUT_IDS = 2
PUBLIC_IN_EAGLE = "c.sourceSystem = 'eagle' AND ARRAY_CONTAINS(c.read, 'public')"
LABEL_WITHOUT_ID = " OR ".join(
    f"(IS_STRING(c.{name}) AND c.{name} != '' AND NOT IS_STRING(c.{id}))" for name, id in LIST_FIELDS.items()
)


@dataclass(frozen=True)
class OrderCheck:
    subject: str  # for display, like `finding`
    finding: str
    passed: bool | None  # None if the check couldn't be made, which doesn't stop the run
    command: str | None = None


def check_parent_fields(run: Run) -> OrderCheck | None:
    """Check that documents have text to copy for each added parent field. Returns None at version 1: it has none."""
    fields = run.target.settings.parent_fields
    if fields.version == 1:
        return None
    documents = run.services.container("documents")
    faults = []
    for name in fields.added:
        not_text = documents.query(f"SELECT c.{name} FROM c WHERE {_has_a_value(name)} AND NOT IS_STRING(c.{name})")
        if nested := sum(isinstance(row[name], list | dict) for row in not_text):
            faults.append(f"{nested:,} documents have a list or an object in {name}, and a parent field is text.")
        elif not _is_on_documents(run, name):
            faults.append(
                f"No document has a value in {name}, so it would be null on every chunk. "
                "Check its spelling in CHUNK_PARENT_FIELDS, or fill it on the documents first."
            )
    if faults:
        return OrderCheck("Parent fields", " ".join(faults), False, run.command("rollout", "status"))
    return OrderCheck("Parent fields", f"Version {fields.version} has {', '.join(fields.names)}.", True)


def unlisted_fields(run: Run, index: Row | None) -> list[str]:
    """Return the fields that the chunks index filters on and documents have, but CHUNK_PARENT_FIELDS leaves out."""
    fields = run.target.settings.parent_fields
    others = (name for name in text_filters(index) if name not in fields.names)
    return [name for name in others if not fields.objection_to_adding(name) and _is_on_documents(run, name)]


def describe_unlisted(names: Sequence[str]) -> str:
    return f"The chunks index filters on {', '.join(names)}, which CHUNK_PARENT_FIELDS leaves out. {FOLLOW_THE_APP}"


def _is_on_documents(run: Run, name: str) -> bool:
    return run.services.container("documents").count(_has_a_value(name)) > 0


def _has_a_value(name: str) -> str:
    return f"IS_DEFINED(c.{name}) AND NOT IS_NULL(c.{name})"


def check_list_ids(run: Run) -> OrderCheck:
    documents = run.services.container("documents")
    public = documents.count(PUBLIC_IN_EAGLE)
    lacking = documents.count(f"{PUBLIC_IN_EAGLE} AND ({LABEL_WITHOUT_ID})")
    limit = public * MAX_PERCENT_WITHOUT_IDS // 100
    finding = f"{lacking:,} of {public:,} public Eagle documents have a List label without its id"
    if lacking <= limit:
        return OrderCheck("List ids", f"{finding}. The limit is {limit:,}.", True)
    finding += f", over the limit of {limit:,}, so their chunks would be stamped with nulls."
    return OrderCheck("List ids", finding, False, run.command("list_ids"))
