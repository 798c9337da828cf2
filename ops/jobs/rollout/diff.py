"""The tables that show a reviewer how the wanted definitions differ from the live ones."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ops.jobs.rollout.planning import DefinitionPlan, Put
from ops.jobs.rollout.sign_in import names_another_identity
from ops.model.search_definitions import NOUNS, SECRET_PARTS, Difference, identity_of
from ops.runs.run import Run

DIFF_COLUMNS = ["Definition", "Part", "Live", "In the folder"]


def list_differences(run: Run, plan: DefinitionPlan) -> None:
    overview = run.table("definitions", "Definitions", ["Kind", "Name", "Against the live one", "PUT"])
    diff = run.table("changes", "Changes, field by field", DIFF_COLUMNS)
    for put in plan.compared.values():
        state = "new" if put.live is None else "DIFFERS" if put.changes else "same"
        overview.add(NOUNS[put.kind], put.name, state, put in plan.puts)
        for change in put.changes:
            diff.add(put.title, *cells(change))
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
        if names_another_identity(settings, put.live):
            kept = f"(kept, although DS_IDENTITY_ID is {settings.ds_identity_id})"
            run.warn(f"DS_IDENTITY_ID isn't the identity that {put.name} signs in with. The live one is kept.")
        yield "identity", identity, kept
        yield "database", unseen, "(kept)"


def cells(change: Difference) -> tuple[str, str, str]:
    """The part, its live value and its wanted one, without what may be a secret."""
    if change.path.removeprefix("dataSource.").startswith(SECRET_PARTS):
        return change.path, "(hidden)", "(hidden)"
    return change.path, _shown(change.live), _shown(change.desired)


def _shown(value: Any) -> str:
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
