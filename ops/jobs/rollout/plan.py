"""What `apply` would do, and the gates that judge it. Nothing in this module writes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from ops.errors import Failed
from ops.jobs.rollout.folder import Catalog
from ops.jobs.rollout.history import History
from ops.jobs.rollout.resets import Reset, ResetFiles, last_reset, standing
from ops.jobs.rollout.sign_in import names_another_identity, sign_of_another_database, unset_variables
from ops.model.rows import Row
from ops.model.search_definitions import (
    NOUNS,
    SECRET_PARTS,
    Change,
    Kind,
    SignIn,
    changes,
    field_names,
    identity_of,
    uncopied_fields,
    unfilled_fields,
    unfilterable_fields,
)
from ops.runs.run import Run

_DIFF_COLUMNS = ["Definition", "Part", "Live", "In the folder"]
_NEEDS: dict[Kind, str] = {"datasources": "dataSourceName", "indexes": "targetIndexName"}


@dataclass(frozen=True)
class Wishes:
    """What a run asks for: from the folder, its flags and its variables, or from a reviewed plan."""

    catalog: Catalog
    forced: tuple[str, ...]  # data sources to PUT although they don't differ
    replace_sign_in: bool
    sign_in: SignIn | None  # None while a variable is unset


@dataclass(frozen=True)
class Put:
    kind: Kind
    desired: Row
    live: Row | None
    changes: list[Change]
    needs_sign_in: bool = False  # a data source that doesn't keeps the live one
    sign_in: SignIn | None = None

    @property
    def changes_what_is_pulled(self) -> bool:
        return any(change.path != "description" for change in self.changes)

    @property
    def name(self) -> str:
        return str(self.desired["name"])

    @property
    def title(self) -> str:
        return f"{NOUNS[self.kind]} {self.name}"


@dataclass
class Plan:
    puts: list[Put] = field(default_factory=list)
    resets: list[Reset] = field(default_factory=list)
    owed: dict[str, set[str]] = field(default_factory=dict)  # the live indexers to reset, by their data source
    under_way: list[Reset] = field(default_factory=list)  # from an earlier apply, and only to be waited for


class Planner:
    def __init__(self, run: Run, wishes: Wishes) -> None:
        self._run, self.wishes = run, wishes
        self._stamped = run.target.settings.parent_fields.indexed
        self._catalog = catalog = wishes.catalog
        service = run.services.definitions
        self._live = cache(service.get)
        self.compared = {(kind, name): self._compare(kind, name) for kind in catalog for name in catalog[kind]}
        self._live_indexers = {indexer["name"]: indexer for indexer in service.indexers()}
        # Also those that the folder doesn't define: they read the same data source, or fill the same index.
        self._indexers = {
            name: indexer
            for name, indexer in (self._live_indexers | catalog["indexers"]).items()
            if name in catalog["indexers"] or any(indexer[key] in catalog[kind] for kind, key in _NEEDS.items())
        }
        self._histories = {
            name: History(service.status(name) if name in self._live_indexers else {}) for name in self._indexers
        }
        self.plan = Plan()
        self._plan_puts()
        self._plan_resets()

    @property
    def covers_the_chunks(self) -> bool:
        index = self._run.target.settings.search_index
        return index in (*self._catalog["indexes"], *(each["targetIndexName"] for each in self._indexers.values()))

    def affected(self) -> list[Put]:
        """What is to be PUT, with all the definitions of each indexer that a PUT or a reset bears on."""
        changed = {(put.kind, put.name) for put in self.plan.puts}
        changed |= {("indexers", reset.indexer) for reset in (*self.plan.resets, *self.plan.under_way)}
        affected = set(changed)
        for name, indexer in self._indexers.items():
            together = {("indexers", name), *((kind, indexer[key]) for kind, key in _NEEDS.items())}
            if together & changed:
                affected |= together
        return [put for key, put in self.compared.items() if key in affected]

    def _compare(self, kind: Kind, name: str) -> Put:
        live, desired = self._live(kind, name), self._catalog[kind][name]
        if kind == "indexers" and live:
            return Put(
                kind, desired, live, changes(kind, live, desired, self._filled(live)) + self._rewired(live, desired)
            )
        is_replaced = self.wishes.replace_sign_in and name in self.wishes.forced
        if kind == "datasources" and (live is None or is_replaced):
            return Put(kind, desired, live, changes(kind, live, desired), True, self.wishes.sign_in)
        return Put(kind, desired, live, changes(kind, live, desired))

    def _filled(self, indexer: Row) -> set[str]:
        fields = field_names(self._live("indexes", indexer["targetIndexName"]))
        source = self._live("datasources", indexer["dataSourceName"])
        return set(fields) - set(unfilled_fields(fields, source, indexer) if source else ())

    def _rewired(self, live: Row, desired: Row) -> list[Change]:
        """What an indexer loses by reading another data source."""
        if live["dataSourceName"] == desired["dataSourceName"]:
            return []
        old = self._live("datasources", live["dataSourceName"])
        new = self._afterwards("datasources", desired["dataSourceName"])
        found = changes("datasources", old, new) if old and new else []
        return [replace(each, path=f"dataSource.{each.path}") for each in found if not each.additive]

    def _plan_puts(self) -> None:
        sources: set[str] = set()
        for (kind, name), put in self.compared.items():
            is_forced = kind == "datasources" and name in self.wishes.forced
            if put.changes or is_forced or put.desired.get("dataSourceName") in sources:
                self.plan.puts.append(put)
                if kind == "datasources":
                    sources.add(name)

    def _plan_resets(self) -> None:
        recorded = ResetFiles(self._run).all()
        for name, indexer in self._indexers.items():
            source, history = indexer["dataSourceName"], self._histories[name]
            earlier = last_reset(name, self._live("datasources", source), history, recorded.get(name))
            now = earlier and standing(earlier, history)
            reason = next(
                self._reasons_to_reset(indexer), earlier.reason if earlier and now and now.needs_reset else None
            )
            if reason:
                self.plan.resets.append(Reset(indexer=name, reason=reason))
                if name in self._live_indexers:
                    self.plan.owed.setdefault(source, set()).add(name)
            elif earlier and now and (name in recorded or now.is_under_way):
                self.plan.under_way.append(earlier)
        for name in sorted(recorded.keys() - self._indexers.keys()):
            self._run.warn(f"A reset of {name} is on record, and this run leaves that indexer out.")

    def _reasons_to_reset(self, indexer: Row) -> Iterator[str]:
        source = indexer["dataSourceName"]
        if indexer["name"] not in self._live_indexers:
            yield "it is new"
        if (put := self.compared.get(("datasources", source))) and put.changes_what_is_pulled:
            yield f"the data source {source} changes"
        if source in self.wishes.forced:
            yield f"--datasources names {source}"
        if any(c.path.startswith(("fieldMappings", "dataSource")) for c in self._changes("indexers", indexer["name"])):
            yield "what it reads changes"
        # Rows that were pulled before the index had a field for a column have lost that value.
        if set(self._new_fields(indexer)) - set(self._unfilled(self._new_fields(indexer), indexer)):
            yield f"the index {indexer['targetIndexName']} gains fields"

    def _changes(self, kind: Kind, name: str) -> list[Change]:
        return self.compared[kind, name].changes if (kind, name) in self.compared else []

    def _afterwards(self, kind: Kind, name: str) -> Row | None:
        return self._catalog[kind].get(name) or self._live(kind, name)

    def _new_fields(self, indexer: Row) -> list[str]:
        put = self.compared.get(("indexes", indexer["targetIndexName"]))
        return [name for name in field_names(put.desired) if name not in field_names(put.live)] if put else []

    def _unfilled(self, fields: list[str], indexer: Row) -> list[str]:
        source = self._afterwards("datasources", indexer["dataSourceName"])
        return unfilled_fields(fields, source, indexer) if source else []

    def describe(self) -> None:
        run = self._run
        overview = run.table("definitions", "Definitions", ["Kind", "Name", "Against the live one", "PUT"])
        diff = run.table("changes", "Changes, field by field", _DIFF_COLUMNS)
        for put in self.compared.values():
            state = "new" if put.live is None else "DIFFERS" if put.changes else "same"
            overview.add(NOUNS[put.kind], put.name, state, put in self.plan.puts)
            for change in put.changes:
                diff.add(put.title, *_cells(change))
            if put.kind == "datasources":
                for cells in self._sign_in_diff(put):
                    diff.add(put.title, *cells)
        resets = run.table("resets", "Indexers to reset and run, which pull every row again", ["Indexer", "Because"])
        for reset in self.plan.resets:
            resets.add(reset.indexer, reset.reason)

    def _sign_in_diff(self, put: Put) -> Iterator[tuple[str, str, str]]:
        settings = self._run.target.settings
        identity = _shown(identity_of(put.live or {}))
        unseen = "(the service doesn't show it)" if put.live else _shown(None)
        if put.sign_in:
            yield "identity", identity, put.sign_in.identity
            yield "account", unseen, put.sign_in.account
            yield "database", unseen, put.sign_in.database
        elif put.live and not put.needs_sign_in and put in self.plan.puts:
            kept = "(kept)"
            if names_another_identity(settings, put.live):
                kept = f"(kept, although DS_IDENTITY_ID is {settings.ds_identity_id})"
                self._run.warn(
                    f"DS_IDENTITY_ID isn't the identity that {put.name} signs in with. The live one is kept."
                )
            yield "identity", identity, kept
            yield "database", unseen, "(kept)"

    def judge(self) -> None:
        run = self._run
        losses = run.table("not_additive", "Changes that aren't additive", _DIFF_COLUMNS)
        for put in self.plan.puts:
            for change in put.changes:
                if not change.additive:
                    losses.add(put.title, *_cells(change))
        remedy = "Check that the folder is up to date. A real change of this kind needs a new index."
        run.gate("additive", "Changes that remove or alter what is live", losses, remedy=remedy)
        self._judge_references()
        self._judge_parent_fields()
        self._judge_columns()
        self._judge_database()
        lacks_sign_in = any(put.needs_sign_in and not put.sign_in for put in self.plan.puts)
        unset = unset_variables(run.target.settings) if lacks_sign_in else []
        remedy = f"Set {', '.join(unset)}."
        run.gate("sign_in", "Variables that a new sign-in needs and lacks", len(unset), remedy=remedy)
        busy = [reset.indexer for reset in self.plan.resets if self._histories[reset.indexer].is_busy]
        remedy = f"A reset during a run is lost. Run this again when {', '.join(busy)} has ended."
        run.gate("idle", "Indexers to reset that are running now", len(busy), remedy=remedy)

    def _judge_references(self) -> None:
        missing = self._run.table("missing", "Neither live nor in the folder", ["Indexer", "Needs"])
        for name, indexer in self._catalog["indexers"].items():
            for kind, key in _NEEDS.items():
                if self._afterwards(kind, indexer[key]) is None:
                    missing.add(name, f"{NOUNS[kind]} {indexer[key]}")
        self._run.gate("references", "Definitions that an indexer needs and lacks", missing, remedy="Add their files.")

    def _judge_parent_fields(self) -> None:
        index = self._run.target.settings.search_index
        lacking = (
            unfilterable_fields(self._stamped, self._afterwards("indexes", index)) if self.covers_the_chunks else []
        )
        remedy = (
            f"They are {', '.join(lacking)}. Bring the definitions folder up to date, and don't deploy the app yet."
        )
        measure = f"Parent fields that the {index} index still couldn't filter on"
        self._run.gate("parent_fields", measure, len(lacking), remedy=remedy)

    def _judge_columns(self) -> None:
        run = self._run
        unfilled = run.table("unfilled", "Parent fields that would be null or wrong", ["Field", "Data source"])
        for indexer in self._indexers.values():
            index, name = indexer["targetIndexName"], indexer["dataSourceName"]
            source = self._afterwards("datasources", name)
            stamps = self._stamped if index == run.target.settings.search_index else ()
            for each in uncopied_fields(stamps, source, indexer) if source else ():
                unfilled.add(each, name)
            for each in self._unfilled(self._new_fields(indexer), indexer):
                if each not in stamps:
                    run.warn(f"{name} doesn't select {each}, so that new field of {index} stays null.")
        remedy = "The data source's query must select each under its own name."
        run.gate("columns", "Parent fields that the data source wouldn't select", unfilled, remedy=remedy)

    def _judge_database(self) -> None:
        run = self._run
        database = run.target.settings.cosmos_nosql_database
        signs = run.table("other_database", f"Signs that {database} is another database", ["Data source", "Sign"])
        for put in (put for put in self.plan.puts if put.kind == "datasources"):
            fed = (each["targetIndexName"] for each in self._indexers.values() if each["dataSourceName"] == put.name)
            index = next((self._live("indexes", name) for name in fed), None)
            try:
                if sign := sign_of_another_database(run, put.desired, index):
                    signs.add(put.name, sign)
            except Failed as error:
                if put.needs_sign_in:
                    raise
                # The live connection string is kept, so the PUT needn't wait for the roles that read rows.
                run.warn(f"The rows of {put.name} weren't compared with the database {database}. {error}")
        remedy = f"This run is aimed at {database}. Check COSMOS_NOSQL_DATABASE, COSMOS_ENDPOINT and SEARCH_ENDPOINT."
        run.gate("database", "Data sources that seem to read another database", signs, remedy=remedy)


def _cells(change: Change) -> tuple[str, str, str]:
    if change.path.removeprefix("dataSource.").startswith(SECRET_PARTS):
        return change.path, "(hidden)", "(hidden)"
    return change.path, _shown(change.live), _shown(change.desired)


def _shown(value: Any) -> str:
    if value is None:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
