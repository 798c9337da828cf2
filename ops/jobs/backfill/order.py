"""Checks that the rollout's earlier steps are done. Run too early, a backfill succeeds and search stays wrong."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing

from ops.clients.bounded import batched, in_order
from ops.clients.cosmos import VALUES_IN_A_QUERY
from ops.clients.search_definitions import Definitions
from ops.demi.order_checks import OrderCheck, check_list_ids, check_parent_fields, describe_unlisted, unlisted_fields
from ops.demi.stamps import count_chunks_ahead
from ops.errors import Failed
from ops.jobs.backfill.parameters import Scope
from ops.model.chunks import ParentFields
from ops.model.rows import Partition, Row
from ops.model.search_definitions import uncopied_fields, unfilterable_fields
from ops.runs.run import Run


def check_order(run: Run, scope: Scope) -> list[OrderCheck]:
    """Make the checks that apply to the scope, and return them in the order in which to run their commands."""
    corpus_checks = [check_parent_fields(run), check_list_ids(run)] if scope == "corpus" else []
    return [check for check in (*corpus_checks, _check_search(run, scope)) if check]


def count_later_versions(run: Run, listed: Mapping[Partition, set[str]], concurrency: int) -> int:
    """Count these documents' chunks with a higher parentFieldsVersion than ours. Cosmos doesn't index that path."""
    container = run.services.container("chunks")
    document_ids = sorted(id for ids in listed.values() for id in ids)

    def count(ids: list[str]) -> tuple[int, int]:
        return len(ids), count_chunks_ahead(container, ids, run.target.settings.parent_fields)

    ahead = 0
    with (
        run.progress("Documents checked for a higher version", len(document_ids)) as progress,
        closing(in_order(count, batched(document_ids, VALUES_IN_A_QUERY), concurrency)) as counts,
    ):
        for checked, found in counts:
            ahead += found
            progress.advance(checked)
    return ahead


def _check_search(run: Run, scope: Scope) -> OrderCheck:
    subject = "Search rollout"
    if not run.services.has_search:
        return OrderCheck(subject, "SEARCH_ENDPOINT isn't set, so the index and its data source weren't checked.", None)
    name = run.target.settings.search_index
    fields = run.target.settings.parent_fields
    try:
        index = run.services.definitions.index(name)
        gaps, sources = _gaps(run.services.definitions, name, index, fields)
    except Failed as error:
        finding = f"The search definitions couldn't be read. {error}"
        if scope == "corpus":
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
