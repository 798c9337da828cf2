"""AI Search: the rows of DEMI's three indexes, and the definitions that fill them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from ops.clients import search
from ops.clients.azure import PROBE_ID
from ops.demi.index_rows import odata_in
from ops.jobs.doctor.checks import Check, Verdict, always, stated
from ops.jobs.doctor.database import container_check
from ops.jobs.doctor.machine import SIGN_IN
from ops.jobs.doctor.remedies import azure_remedy
from ops.jobs.doctor.variables import usable
from ops.jobs.rollout import sign_in
from ops.jobs.rollout.definitions_folder import read_folder
from ops.jobs.rollout.indexer_history import IndexerHistory
from ops.jobs.rollout.status.pipeline import Pipeline
from ops.model.rows import Row
from ops.model.search_definitions import NOUNS, changes, essence, field_names, text_filters, uncopied_fields
from ops.runs.run import Run
from ops.runs.services import IndexName

SEARCH = "AI Search"
DEFINITIONS = "Search definitions"
FOLDER = "Definitions folder"
LATE_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class Assumed:
    """What the jobs need of one index. Its rows come from the container of the same name."""

    which: IndexName
    variable: str
    filters: tuple[str, ...]
    copies: tuple[str, ...]  # the fields that hold the row's own value
    key_function: str | None = None


INDEXES = (
    Assumed("projects", "SEARCH_INDEX_PROJECTS", ("id",), ("read", "isPublished")),
    Assumed("documents", "SEARCH_INDEX_DOCUMENTS", ("id",), ("read", "isPublished")),
    Assumed(
        "chunks",
        "SEARCH_INDEX",
        ("documentId", "chunkId", "projectId"),
        ("read", "documentId", "projectId"),
        key_function="base64Encode",
    ),
)


def search_checks(run: Run) -> Iterator[Check]:
    settings = run.target.settings
    yield from _folder_checks(run)
    if not run.services.has_search:
        found = "Without SEARCH_ENDPOINT, nothing is deleted or rolled out, and hiding waits for the indexer."
        yield stated(SEARCH, "not set", found, needs=(usable("SEARCH"),))
        return
    remedy = partial(azure_remedy, "SEARCH_ENDPOINT", key="SEARCH_KEY" if settings.search_key else None)
    signed_in = () if settings.search_key else (SIGN_IN,)
    check = partial(Check, remedy=remedy("SEARCH_ENDPOINT"), needs=(DEFINITIONS,))
    yield check(DEFINITIONS, partial(_definitions, run), needs=signed_in)
    for assumed in INDEXES:
        which = assumed.which
        yield Check(f"Search rows: {which}", partial(_rows, run, assumed), remedy(assumed.variable), signed_in)
        yield check(f"Index {which}", partial(_index, run, assumed))
        yield check(f"Indexer of {which}", partial(_indexer, run, assumed), needs=(f"Index {which}",))
        yield check(f"Data source of {which}", partial(_data_source, run, assumed), needs=(f"Index {which}",))
        if run.services.has_cosmos:
            needs = (f"Search rows: {which}", f"Data source of {which}", container_check(which))
            yield check(f"Origin of index {which}", partial(_origin, run, assumed), needs=needs)
    yield check("Parent fields", partial(_parent_fields, run), needs=("Index chunks", usable("CHUNK")))
    if settings.search_definitions_dir:
        yield check("Definitions against the folder", partial(_drift, run), needs=(DEFINITIONS, FOLDER))
    found = f"Only a write shows the role {search.ROLE}, which deletes, narrowings and re-stamps need."
    yield stated("Search writes", "not shown", found)


def _folder_checks(run: Run) -> Iterator[Check]:
    settings = run.target.settings
    if folder := settings.search_definitions_dir:

        def read() -> Verdict:
            return Verdict("ok", f"{folder} holds {sum(map(len, read_folder(folder).values()))} definitions.")

        yield Check(FOLDER, read, always("Point SEARCH_DEFINITIONS_DIR at azure/search in a current clone of DEMI."))
    else:
        found = "Without SEARCH_DEFINITIONS_DIR, rollout apply needs --definitions, and drift goes unseen."
        yield stated(FOLDER, "not set", found, needs=(usable("SEARCH"),))
    if unset := sign_in.unset_variables(settings):
        found = f"Without {', '.join(unset)}, the rollout can't make a data source or replace its sign-in."
        yield stated("Data source sign-in", "not set", found)


def _definitions(run: Run) -> Verdict:
    indexers = run.services.definitions.indexers()
    return Verdict("ok", f"Read {len(indexers)} indexers at {run.target.settings.search_endpoint}.")


def _rows(run: Run, assumed: Assumed) -> Verdict:
    index = run.services.index(assumed.which)
    rows = index.count()
    index.find(odata_in(assumed.filters[0], [PROBE_ID]), ["id", *assumed.copies])
    return Verdict("ok", f"The index {index.name} has {rows:,} rows, and takes a filter on a list of ids.")


def _index(run: Run, assumed: Assumed) -> Verdict:
    name = run.services.index(assumed.which).name
    index = run.services.definitions.index(name)
    if index is None:
        return Verdict("failed", f"There is no index {name}.", f"Check {assumed.variable}.")
    key = next(field["name"] for field in index["fields"] if field.get("key"))
    hidden = [field["name"] for field in index["fields"] if field.get("retrievable") is False]
    faults = [f"Its key is {key}, and not id."] if key != "id" else []
    faults += [f"It can't filter on {each}." for each in assumed.filters if each not in text_filters(index)]
    faults += [
        f"It doesn't return {each}." for each in assumed.copies if each in hidden or each not in field_names(index)
    ]
    if faults:
        remedy = f"Check {assumed.variable}. If it is right, the index must be built again from DEMI's definition."
        return Verdict("failed", " ".join(faults), remedy)
    return Verdict("ok", f"Its key is id, it filters on {', '.join(assumed.filters)}, and it returns read.")


def _indexer_of(run: Run, assumed: Assumed) -> Row | None:
    name = run.services.index(assumed.which).name
    return next((each for each in run.services.definitions.indexers() if each["targetIndexName"] == name), None)


def _apply_the_folder(run: Run) -> str:
    return f"Review DEMI's definitions against the live ones, and apply them: {run.command('rollout', 'apply')}"


def _indexer(run: Run, assumed: Assumed) -> Verdict:
    indexer = _indexer_of(run, assumed)
    if indexer is None:
        return Verdict("failed", "No indexer fills the index.", _apply_the_folder(run))
    name = indexer["name"]
    if indexer.get("disabled") or not indexer.get("schedule"):
        return Verdict("failed", f"{name} is disabled, or has no schedule.", _apply_the_folder(run))
    if (function := _key_function(indexer)) != assumed.key_function:
        found = f"{name} makes keys with {function or 'no function'}. The jobs assume {assumed.key_function or 'none'}."
        remedy = "Make no live run, since deletes would miss. Build the index again, as DEMI defines it."
        return Verdict("failed", found, remedy)
    history = IndexerHistory(run.services.definitions.status(name))
    last = history.last_ended
    if last and last.failure:
        remedy = (
            f"Mend that cause, which may be the data source's sign-in. Then see: {run.command('rollout', 'status')}"
        )
        return Verdict("failed", f"The last run of {name} failed: {last.failure}.", remedy)
    if last is None:
        return Verdict("unknown", f"No run of {name} has ended.", "Run doctor again once its first run has ended.")
    found = (
        f"{name} runs every {indexer['schedule']['interval']}. Its last run began {last.started:%Y-%m-%d %H:%M} UTC."
    )
    if not history.is_busy and datetime.now(UTC) - last.started > LATE_AFTER:
        return Verdict(
            "note", f"{found} That is late.", "See in the Azure portal whether it waits for another indexer."
        )
    if history.mark is None:
        found = f"{found} Its history shows no high-water mark that demi-ops can read."
        return Verdict("unknown", found, "Send its status from the Azure portal to the maintainers of demi-ops.")
    return Verdict("ok", found)


def _key_function(indexer: Row) -> str | None:
    for mapping in essence(indexer.get("fieldMappings") or []):
        if mapping.get("targetFieldName", mapping["sourceFieldName"]) == "id":
            function: str | None = mapping.get("mappingFunction", {}).get("name")
            return function
    return None


def _data_source(run: Run, assumed: Assumed) -> Verdict:
    indexer = _indexer_of(run, assumed)
    if indexer is None:
        return Verdict("skipped", "The index has no indexer.")
    name = indexer["dataSourceName"]
    source = run.services.definitions.data_source(name)
    if source is None:
        return Verdict("failed", f"There is no data source {name}.", _apply_the_folder(run))
    faults = [f"It doesn't copy {each}." for each in uncopied_fields(assumed.copies, source, indexer)]
    if (source["type"], source["container"]["name"]) != ("cosmosdb", assumed.which):
        faults.append(f"It reads {source['container']['name']}, and not the Cosmos container {assumed.which}.")
    if (source.get("dataChangeDetectionPolicy") or {}).get("highWaterMarkColumnName") != "_ts":
        faults.append("It doesn't follow changes by _ts.")
    if faults:
        return Verdict("failed", f"{name}: {' '.join(faults)}", _apply_the_folder(run))
    if sign_in.names_another_identity(run.target.settings, source):
        remedy = "Set DS_IDENTITY_ID to the search service's identity, which isn't this machine's."
        return Verdict("note", f"{name} signs in with another identity than DS_IDENTITY_ID names.", remedy)
    return Verdict("ok", f"{name} follows {assumed.which} by _ts, and copies {', '.join(assumed.copies)}.")


def _origin(run: Run, assumed: Assumed) -> Verdict:
    """The service never shows which database a data source reads, so the index's rows have to."""
    index = run.services.index(assumed.which)
    if not index.count():
        return Verdict("not shown", "The index is empty, so nothing shows which database its data source reads.")
    if sign := sign_in.sign_of_another_database(run, {"container": {"name": assumed.which}}, {"name": index.name}):
        remedy = "Make no live run until SEARCH_ENDPOINT and COSMOS_ENDPOINT belong to the same DEMI."
        return Verdict("failed", f"The index wasn't filled from this database. {sign}", remedy)
    return Verdict("ok", "This database holds rows that are in the index.")


def _parent_fields(run: Run) -> Verdict:
    if lacking := Pipeline(run).lacking_after({kind: {} for kind in NOUNS}):
        remedy = f"Follow the rollout: {run.command('rollout', 'status')}"
        return Verdict("note", f"These don't reach the chunks index yet: {', '.join(lacking)}.", remedy)
    return Verdict("ok", "The chunks index has them all, and its data source copies them.")


def _drift(run: Run) -> Verdict:
    folder = run.target.settings.search_definitions_dir
    assert folder
    differing = [
        f"{NOUNS[kind]} {name}"
        for kind, definitions in read_folder(folder).items()
        for name, wanted in definitions.items()
        if changes(kind, run.services.definitions.get(kind, name), wanted)
    ]
    if differing:
        return Verdict("note", f"These differ: {', '.join(differing)}.", _apply_the_folder(run))
    return Verdict("ok", "The live definitions are the folder's.")
