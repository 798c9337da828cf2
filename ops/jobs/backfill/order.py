"""The steps that must come before a backfill. Out of order, every request succeeds and search stays wrong."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from ops.clients.bounded import batched
from ops.clients.cosmos import VALUES_IN_A_QUERY
from ops.clients.search_definitions import Definitions
from ops.engine.stamping import count_chunks_ahead
from ops.errors import Failed
from ops.jobs.backfill.parameters import Scope
from ops.model.chunks import ParentFields
from ops.model.documents import LIST_FIELDS
from ops.model.rows import Partition
from ops.model.search_definitions import uncopied_fields, unfilterable_fields
from ops.runs.run import Run

MAX_PERCENT_WITHOUT_IDS = 2
PUBLIC_IN_EAGLE = "c.sourceSystem = 'eagle' AND ARRAY_CONTAINS(c.read, 'public')"
LABEL_WITHOUT_ID = " OR ".join(
    f"(IS_STRING(c.{name}) AND c.{name} != '' AND NOT IS_STRING(c.{id}))" for name, id in LIST_FIELDS.items()
)


@dataclass(frozen=True)
class Check:
    subject: str
    finding: str
    passed: bool | None  # None: it couldn't be judged, and that doesn't stop this run
    command: str | None = None


def check_order(run: Run, scope: Scope) -> list[Check]:
    """In the order in which their commands are to be run."""
    return [*([_list_ids(run)] if scope == "corpus" else []), _search(run, scope)]


def chunks_ahead(run: Run, listed: Mapping[Partition, set[str]]) -> int:
    """How many of these documents' chunks have a higher version than ours. The path has no index, so each is read."""
    container = run.services.container("chunks")
    document_ids = sorted(id for ids in listed.values() for id in ids)
    ahead = 0
    with run.progress("Documents checked for a higher version", len(document_ids)) as progress:
        for ids in batched(document_ids, VALUES_IN_A_QUERY):
            ahead += count_chunks_ahead(container, ids, run.target.settings.parent_fields)
            progress.advance(len(ids))
    return ahead


def _list_ids(run: Run) -> Check:
    documents = run.services.container("documents")
    public, lacking = documents.count(PUBLIC_IN_EAGLE), documents.count(f"{PUBLIC_IN_EAGLE} AND ({LABEL_WITHOUT_ID})")
    limit = public * MAX_PERCENT_WITHOUT_IDS // 100
    finding = f"{lacking:,} of {public:,} public Eagle documents hold a List label without its id"
    if lacking <= limit:
        return Check("List ids", f"{finding}. The limit is {limit:,}.", True)
    finding += f", over the limit of {limit:,}, so their chunks would be stamped with nulls."
    return Check("List ids", finding, False, run.command("list_ids"))


def _search(run: Run, scope: Scope) -> Check:
    subject = "Search rollout"
    if not run.services.has_search:
        return Check(subject, "SEARCH_ENDPOINT isn't set, so the index and its data source weren't checked.", None)
    try:
        with closing(Definitions(run.services.search_connection())) as definitions:
            gaps, sources = _gaps(definitions, run.target.settings.search_index, run.target.settings.parent_fields)
    except Failed as error:
        finding = f"The search definitions couldn't be read. {error}"
        if scope == "corpus":
            return Check(subject, finding, False, run.command("rollout", "status"))
        return Check(subject, finding, None)  # a repair is small, and mustn't wait for a role grant
    if not gaps:
        return Check(subject, "The index has the parent fields, and its data source projects them.", True)
    finding = f"{' '.join(gaps)} The indexer would pass over the patched chunks without their values."
    named = ["--datasources", ",".join(sources)] if sources else []
    only = ["--only", run.target.settings.search_index]
    return Check(subject, finding, False, run.command("rollout", "apply", *only, *named))


def _gaps(definitions: Definitions, index_name: str, fields: ParentFields) -> tuple[list[str], list[str]]:
    """What keeps the stamped columns from the index, and the data sources that feed it."""
    gaps = []
    if missing := unfilterable_fields(fields.indexed, definitions.index(index_name)):
        gaps.append(f"The {index_name} index lacks {', '.join(missing)}, as fields to filter on.")
    indexers = [each for each in definitions.indexers() if each["targetIndexName"] == index_name]
    if not indexers:
        gaps.append(f"No indexer fills the {index_name} index.")
    for indexer in indexers:
        name = indexer["dataSourceName"]
        source = definitions.data_source(name)
        if missing := uncopied_fields(fields.indexed, source, indexer) if source else list(fields.indexed):
            gaps.append(f"The data source {name} doesn't project {', '.join(missing)}.")
    return gaps, sorted({each["dataSourceName"] for each in indexers})
