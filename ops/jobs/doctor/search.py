"""Checks of AI Search: the rows of DEMI's three indexes, and the definitions that fill them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ops.clients import search
from ops.clients.azure import PROBE_ID
from ops.demi.definitions_folder import read_folder
from ops.demi.index_rows import odata_in
from ops.demi.indexers import minute, read_indexer
from ops.demi.pipeline import ChunksPipeline, sign_of_another_database, unset_sign_in_variables, uses_another_identity
from ops.jobs.doctor.checks import Check, Diagnosis, always, azure_remedy, stated
from ops.jobs.doctor.database import container_check
from ops.jobs.doctor.machine import SIGN_IN, usable
from ops.model.search_definitions import (
    NOUNS,
    changes,
    field_names,
    indexer_filling,
    key_function,
    text_filters,
    uncopied_fields,
)
from ops.runs.run import Run
from ops.runs.services import IndexName

SEARCH = "AI Search"
DEFINITIONS = "Search definitions"
FOLDER = "Definitions folder"


@dataclass(frozen=True)
class ExpectedIndex:
    """What the jobs need of one index. Its rows come from the container of the same name."""

    which: IndexName
    variable: str
    filters: tuple[str, ...]
    copies: tuple[str, ...]  # the fields that are copied from the Cosmos row unchanged
    key_function: str | None = None


INDEXES = (
    ExpectedIndex("projects", "SEARCH_INDEX_PROJECTS", ("id",), ("read", "isPublished")),
    ExpectedIndex("documents", "SEARCH_INDEX_DOCUMENTS", ("id",), ("read", "isPublished")),
    ExpectedIndex(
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
    for expected in INDEXES:
        which = expected.which
        yield Check(f"Search rows: {which}", partial(_rows, run, expected), remedy(expected.variable), signed_in)
        yield check(f"Index {which}", partial(_index, run, expected))
        yield check(f"Indexer of {which}", partial(_indexer, run, expected), needs=(f"Index {which}",))
        yield check(f"Data source of {which}", partial(_data_source, run, expected), needs=(f"Index {which}",))
        if run.services.has_cosmos:
            needs = (f"Search rows: {which}", container_check(which))
            yield check(f"Origin of index {which}", partial(_origin, run, expected), needs=needs)
    yield check("Parent fields", partial(_parent_fields, run), needs=("Index chunks", usable("CHUNK")))
    if folder := settings.search_definitions_dir:
        yield check("Definitions against the folder", partial(_drift, run, folder), needs=(DEFINITIONS, FOLDER))
    found = f"Only a write shows the role {search.ROLE}, which deletes, narrowings and re-stamps need."
    yield stated("Search writes", "not shown", found)


def _folder_checks(run: Run) -> Iterator[Check]:
    settings = run.target.settings
    if folder := settings.search_definitions_dir:

        def read() -> Diagnosis:
            return Diagnosis("ok", f"{folder} has {sum(map(len, read_folder(folder).values()))} definitions.")

        yield Check(FOLDER, read, always("Point SEARCH_DEFINITIONS_DIR at azure/search in a current clone of DEMI."))
    else:
        found = "Without SEARCH_DEFINITIONS_DIR, rollout apply needs --definitions, and drift goes unseen."
        yield stated(FOLDER, "not set", found, needs=(usable("SEARCH"),))
    if unset := unset_sign_in_variables(settings):
        found = f"Without {', '.join(unset)}, the rollout can't make a data source or replace its sign-in."
        yield stated("Data source sign-in", "not set", found)


def _definitions(run: Run) -> Diagnosis:
    indexers = run.services.definitions.indexers()
    return Diagnosis("ok", f"Read {len(indexers)} indexers at {run.target.settings.search_endpoint}.")


def _rows(run: Run, expected: ExpectedIndex) -> Diagnosis:
    index = run.services.index(expected.which)
    rows = index.count()
    index.find(odata_in(expected.filters[0], [PROBE_ID]), ["id", *expected.copies])
    return Diagnosis("ok", f"The index {index.name} has {rows:,} rows, and takes a filter on a list of ids.")


def _index(run: Run, expected: ExpectedIndex) -> Diagnosis:
    name = run.services.index(expected.which).name
    index = run.services.definitions.index(name)
    if index is None:
        return Diagnosis("failed", f"There is no index {name}.", f"Check {expected.variable}.")
    key = next(field["name"] for field in index["fields"] if field.get("key"))
    hidden = [field["name"] for field in index["fields"] if field.get("retrievable") is False]
    faults = [f"The key of {name} is {key}, and not id."] if key != "id" else []
    faults += [f"{name} can't filter on {each}." for each in expected.filters if each not in text_filters(index)]
    faults += [
        f"{name} doesn't return {each}." for each in expected.copies if each in hidden or each not in field_names(index)
    ]
    if faults:
        remedy = f"Check {expected.variable}. If that is right, the index must be built again from DEMI's definition."
        return Diagnosis("failed", " ".join(faults), remedy)
    return Diagnosis("ok", f"{name} has the key id, filters on {', '.join(expected.filters)}, and returns read.")


def _apply_the_folder(run: Run) -> str:
    return f"Review DEMI's definitions against the live ones, and apply them: {run.command('rollout', 'apply')}"


def _indexer(run: Run, expected: ExpectedIndex) -> Diagnosis:
    indexer = read_indexer(run.services, expected.which)
    if indexer.error:
        raise indexer.error
    name = indexer.name
    if not indexer.definition or indexer.health in ("disabled", "no_schedule"):
        return Diagnosis("failed", str(indexer.problem), _apply_the_folder(run))
    if (function := key_function(indexer.definition)) != expected.key_function:
        found = f"{name} makes keys with {function or 'no function'}. The jobs need {expected.key_function or 'none'}."
        remedy = "Make no live run, since deletes would miss. Build the index again, as DEMI defines it."
        return Diagnosis("failed", found, remedy)
    if indexer.problem:
        failed = "Fix that cause, which may be the data source's sign-in."
        remedy = failed if indexer.health == "failed" else "Look at the indexers' runs in the Azure portal."
        return Diagnosis("failed", indexer.problem, f"{remedy} Then see: {run.command('rollout', 'status')}")
    if not (last := indexer.history.last_ended):
        return Diagnosis("unknown", f"No run of {name} has ended.", "Run doctor again once its first run has ended.")
    if unknown := indexer.why_due_is_unknown:
        return Diagnosis("unknown", unknown, "Send its status from the Azure portal to the maintainers of demi-ops.")
    interval = indexer.definition["schedule"]["interval"]
    return Diagnosis("ok", f"{name} runs every {interval}. Its last run began at {minute(last.started)}.")


def _data_source(run: Run, expected: ExpectedIndex) -> Diagnosis:
    indexer = indexer_filling(run.services.index(expected.which).name, run.services.definitions.indexers())
    if indexer is None:
        return Diagnosis("skipped", "The index has no indexer.")
    name = indexer["dataSourceName"]
    source = run.services.definitions.data_source(name)
    if source is None:
        return Diagnosis("failed", f"There is no data source {name}.", _apply_the_folder(run))
    faults = [f"{name} doesn't copy {each}." for each in uncopied_fields(expected.copies, source, indexer)]
    if (source["type"], source["container"]["name"]) != ("cosmosdb", expected.which):
        faults.append(f"{name} reads {source['container']['name']}, and not the Cosmos container {expected.which}.")
    if (source.get("dataChangeDetectionPolicy") or {}).get("highWaterMarkColumnName") != "_ts":
        faults.append(f"{name} doesn't detect changes by _ts.")
    if faults:
        return Diagnosis("failed", " ".join(faults), _apply_the_folder(run))
    if uses_another_identity(run.target.settings, source):
        remedy = "Set DS_IDENTITY_ID to the search service's identity, which isn't this machine's."
        return Diagnosis("note", f"{name} signs in with another identity than DS_IDENTITY_ID names.", remedy)
    return Diagnosis("ok", f"{name} follows {expected.which} by _ts, and copies {', '.join(expected.copies)}.")


def _origin(run: Run, expected: ExpectedIndex) -> Diagnosis:
    """Look up some of the index's rows in Cosmos, as the service never shows which database a data source reads."""
    index = run.services.index(expected.which)
    if not index.count():
        return Diagnosis("not shown", "The index is empty, so nothing shows which database its data source reads.")
    if sign := sign_of_another_database(run.services, expected.which, index.name):
        remedy = "Make no live run until SEARCH_ENDPOINT and COSMOS_ENDPOINT belong to the same DEMI."
        return Diagnosis("failed", f"The index wasn't filled from this database. {sign}", remedy)
    return Diagnosis("ok", "This database has rows that are in the index.")


def _parent_fields(run: Run) -> Diagnosis:
    if lacking := ChunksPipeline(run.services).missing_parent_fields():
        remedy = f"Follow the rollout: {run.command('rollout', 'status')}"
        return Diagnosis("note", f"These parent fields don't reach the chunks index yet: {', '.join(lacking)}.", remedy)
    return Diagnosis("ok", "The chunks index has every parent field, and its data source copies them.")


def _drift(run: Run, folder: Path) -> Diagnosis:
    differing = [
        f"{NOUNS[kind]} {name}"
        for kind, definitions in read_folder(folder).items()
        for name, wanted in definitions.items()
        if changes(kind, run.services.definitions.get(kind, name), wanted)
    ]
    if differing:
        return Diagnosis("note", f"These differ from the folder: {', '.join(differing)}.", _apply_the_folder(run))
    return Diagnosis("ok", "The live definitions match the folder.")
