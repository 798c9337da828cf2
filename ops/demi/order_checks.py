"""Checks that the rollout's earlier steps are done. Run too early, a backfill succeeds and search stays wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from ops.clients.bounded import batched, map_in_order
from ops.clients.cosmos import VALUES_IN_A_QUERY
from ops.clients.search_definitions import Definitions
from ops.demi.stamps import PARENT_FIELDS_ADVICE, count_chunks_ahead
from ops.errors import Failed
from ops.model.chunks import ParentFields
from ops.model.documents import LIST_FIELDS
from ops.model.rows import Partition, Row
from ops.model.search_definitions import text_filters, uncopied_fields, unfilterable_fields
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


def check_order(run: Run, *, whole_corpus: bool) -> list[OrderCheck]:
    """Make the checks that apply to a backfill of this scope, and return them in the order to run their commands."""
    corpus_checks = [check_parent_fields(run), check_list_ids(run)] if whole_corpus else []
    return [check for check in (*corpus_checks, _check_search(run, whole_corpus)) if check]


def count_later_versions(run: Run, listed: Mapping[Partition, set[str]], concurrency: int) -> int:
    """Count these documents' chunks with a higher parentFieldsVersion than ours. Cosmos doesn't index that path."""
    container = run.services.container("chunks")
    document_ids = sorted(id for ids in listed.values() for id in ids)

    def count(ids: list[str]) -> tuple[int, int]:
        return len(ids), count_chunks_ahead(container, ids, run.target.settings.parent_fields)

    ahead = 0
    with (
        run.progress("Documents checked for a higher version", len(document_ids)) as progress,
        closing(map_in_order(count, batched(document_ids, VALUES_IN_A_QUERY), concurrency)) as counts,
    ):
        for checked, found in counts:
            ahead += found
            progress.advance(checked)
    return ahead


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
    return (
        f"The chunks index filters on {', '.join(names)}, which CHUNK_PARENT_FIELDS leaves out. {PARENT_FIELDS_ADVICE}"
    )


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


def _check_search(run: Run, whole_corpus: bool) -> OrderCheck:
    subject = "Search rollout"
    if not run.services.has_search:
        return OrderCheck(subject, "SEARCH_ENDPOINT isn't set, so the index and its data source weren't checked.", None)
    name = run.target.settings.search_index
    fields = run.target.settings.parent_fields
    try:
        index = run.services.definitions.index(name)
        gaps, sources = _gaps(run.services.definitions, name, index, fields)
    except Failed as error:
        run.missing_roles.add(error.missing_role)
        finding = f"The search definitions couldn't be read. {error}"
        if whole_corpus:
            return OrderCheck(subject, finding, False, run.command("rollout", "status"))
        return OrderCheck(subject, finding, None)  # a repair is small, and mustn't wait for a role grant
    # A chunk stamped with a later version would count as complete although it lacked the unlisted field.
    if fields.version > 1 and (unlisted := unlisted_fields(run, index)):
        return OrderCheck(subject, describe_unlisted(unlisted), False, run.command("rollout", "status"))
    if not gaps:
        return OrderCheck(subject, "The index has the parent fields, and its data source selects them.", True)
    finding = f"{' '.join(gaps)} The indexer would pull the patched chunks once, without those values."
    named = ["--datasources", ",".join(sources)] if sources else []
    return OrderCheck(subject, finding, False, run.command("rollout", "apply", "--only", name, *named))


def _gaps(
    definitions: Definitions, index_name: str, index: Row | None, fields: ParentFields
) -> tuple[list[str], list[str]]:
    """Return the reasons why stamped fields wouldn't reach the index, and the names of the index's data sources."""
    gaps = []
    if missing := unfilterable_fields(fields, index):
        gaps.append(f"The {index_name} index lacks {', '.join(missing)}, as fields to filter on.")
    indexers = [each for each in definitions.indexers() if each["targetIndexName"] == index_name]
    if not indexers:
        gaps.append(f"No indexer fills the {index_name} index.")
    for indexer in indexers:
        name = indexer["dataSourceName"]
        source = definitions.data_source(name)
        if missing := uncopied_fields(fields.indexed, source, indexer) if source else list(fields.indexed):
            gaps.append(f"The data source {name} doesn't select {', '.join(missing)}.")
    return gaps, sorted({each["dataSourceName"] for each in indexers})
