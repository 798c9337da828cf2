"""What `apply` shows and checks before its first PUT: the diff for a reviewer, and the gates."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ops.demi.pipeline import sign_of_another_database, unset_sign_in_variables, uses_another_identity
from ops.errors import Failed
from ops.jobs.rollout.planning import NEEDS, DefinitionPlan, Put
from ops.model.search_definitions import NOUNS, Difference, identity_of, uncopied_fields, unfilterable_fields
from ops.runs.run import Run

_DIFF_COLUMNS = ["Definition", "Part", "Live", "In the folder"]


def list_differences(run: Run, plan: DefinitionPlan) -> None:
    overview = run.table("definitions", "Definitions", ["Kind", "Name", "Against the live one", "PUT"])
    diff = run.table("changes", "Changes, field by field", _DIFF_COLUMNS)
    for put in plan.compared.values():
        state = "new" if put.live is None else "DIFFERS" if put.changes else "same"
        overview.add(NOUNS[put.kind], put.name, state, put in plan.puts)
        for change in put.changes:
            diff.add(put.title, *_cells(change))
        if put.kind == "datasources":
            for row in _sign_in_diff(run, put, is_put=put in plan.puts):
                diff.add(put.title, *row)
    resets = run.table("resets", "Indexers to reset and run, which pull every row again", ["Indexer", "Because"])
    for reset in plan.resets:
        resets.add(reset.indexer, reset.reason)


def _sign_in_diff(run: Run, put: Put, *, is_put: bool) -> Iterator[tuple[str, str, str]]:
    settings = run.target.settings
    identity = _shown(identity_of(put.live or {}))
    unseen = "(the service doesn't show it)" if put.live else _shown(None)
    if put.sign_in:
        yield "identity", identity, put.sign_in.identity
        yield "account", unseen, put.sign_in.account
        yield "database", unseen, put.sign_in.database
    elif put.live and not put.needs_sign_in and is_put:
        kept = "(kept)"
        if uses_another_identity(settings, put.live):
            kept = f"(kept, although DS_IDENTITY_ID is {settings.ds_identity_id})"
            run.warn(f"DS_IDENTITY_ID isn't the identity that {put.name} signs in with. The live identity is kept.")
        yield "identity", identity, kept
        yield "database", unseen, "(kept)"


def _cells(change: Difference) -> tuple[str, str, str]:
    """Return a difference's path, live value and wanted value, hiding the values that may contain a secret."""
    if change.may_be_secret:
        return change.path, "(hidden)", "(hidden)"
    return change.path, _shown(change.live), _shown(change.desired)


def _shown(value: Any) -> str:
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def check_gates(run: Run, plan: DefinitionPlan) -> None:
    for gate in (_additive, _references, _parent_fields, _columns, _database, _sign_in, _idle):
        gate(run, plan)


def _additive(run: Run, plan: DefinitionPlan) -> None:
    losses = run.table("not_additive", "Changes that aren't additive", _DIFF_COLUMNS)
    for put in plan.puts:
        for change in put.changes:
            if not change.additive:
                losses.add(put.title, *_cells(change))
    remedy = "Check that the folder is up to date. A real change of this kind needs a new index."
    run.gate("additive", "Changes that remove or alter what is live", losses, remedy=remedy)


def _references(run: Run, plan: DefinitionPlan) -> None:
    missing = run.table("missing", "Neither live nor in the folder", ["Indexer", "Needs"])
    for name, indexer in plan.wanted.catalog["indexers"].items():
        for kind, key in NEEDS.items():
            if plan.afterwards(kind, indexer[key]) is None:
                missing.add(name, f"{NOUNS[kind]} {indexer[key]}")
    run.gate("references", "Definitions that an indexer needs and lacks", missing, remedy="Add their files.")


def _parent_fields(run: Run, plan: DefinitionPlan) -> None:
    index = run.target.settings.search_index
    fields = run.target.settings.parent_fields
    lacking = unfilterable_fields(fields, plan.afterwards("indexes", index)) if plan.covers(index) else []
    remedy = (
        f"They are {', '.join(lacking)}. A parent field is a filterable Edm.String. "
        "Bring the definitions folder up to date, and don't deploy the app yet."
    )
    measure = "Parent fields that the chunks index still couldn't filter on"
    run.gate("parent_fields", measure, len(lacking), remedy=remedy)


def _columns(run: Run, plan: DefinitionPlan) -> None:
    settings = run.target.settings
    unfilled = run.table("unfilled", "Parent fields that would be null or wrong", ["Field", "Data source"])
    for indexer in plan.indexers.values():
        index = indexer["targetIndexName"]
        source = plan.afterwards("datasources", indexer["dataSourceName"])
        if source is None:
            continue
        stamped = settings.parent_fields.indexed if index == settings.search_index else ()
        for name in uncopied_fields(stamped, source, indexer):
            unfilled.add(name, source["name"])
        for name in plan.unfilled_new_fields(indexer):
            if name not in stamped:
                run.warn(f"{source['name']} doesn't select {name}, so that new field of {index} stays null.")
    remedy = "The data source's query must select each under its own name."
    run.gate("columns", "Parent fields that the data source wouldn't select", unfilled, remedy=remedy)


def _database(run: Run, plan: DefinitionPlan) -> None:
    database = run.target.settings.cosmos_nosql_database
    signs = run.table("other_database", f"Signs that {database} is another database", ["Data source", "Sign"])
    for put in (put for put in plan.puts if put.kind == "datasources"):
        filled = (each["targetIndexName"] for each in plan.indexers.values() if each["dataSourceName"] == put.name)
        index = next((name if plan.live("indexes", name) else None for name in filled), None)
        try:
            if sign := sign_of_another_database(run.services, put.desired["container"]["name"], index):
                signs.add(put.name, sign)
        except Failed as error:
            if put.needs_sign_in:
                raise
            # The live connection string is kept, so the PUT is safe without the roles that read rows.
            run.warn(f"The rows of {put.name} weren't compared with the database {database}. {error}")
    remedy = f"This run is aimed at {database}. Check COSMOS_NOSQL_DATABASE, COSMOS_ENDPOINT and SEARCH_ENDPOINT."
    run.gate("database", "Data sources that seem to read another database", signs, remedy=remedy)


def _sign_in(run: Run, plan: DefinitionPlan) -> None:
    lacks_sign_in = any(put.needs_sign_in and not put.sign_in for put in plan.puts)
    unset = unset_sign_in_variables(run.target.settings) if lacks_sign_in else []
    run.gate("sign_in", "Variables that a new sign-in needs and lacks", len(unset), remedy=f"Set {', '.join(unset)}.")


def _idle(run: Run, plan: DefinitionPlan) -> None:
    busy = [reset.indexer for reset in plan.resets if plan.histories[reset.indexer].is_busy]
    remedy = f"A reset during a run is lost. Run this again when {', '.join(busy)} has ended."
    run.gate("idle", "Indexers to reset that are running now", len(busy), remedy=remedy)
