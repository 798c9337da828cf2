"""Working out what `apply` would PUT and reset. Nothing in this module writes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from ops.demi.definitions_folder import Catalog
from ops.jobs.rollout.resets import Reset, ResetFiles, last_reset, progress_of
from ops.model.indexers import IndexerHistory
from ops.model.rows import Row
from ops.model.search_definitions import NOUNS, Difference, Kind, SignIn, changes, field_names, unfilled_fields
from ops.runs.run import Run

NEEDS: dict[Kind, str] = {"datasources": "dataSourceName", "indexes": "targetIndexName"}


@dataclass(frozen=True)
class WantedDefinitions:
    """What a run is to apply. This comes from the folder, flags and variables, or else from a reviewed plan."""

    catalog: Catalog
    forced: tuple[str, ...] = ()  # data sources to PUT although they don't differ
    replace_sign_in: bool = False
    sign_in: SignIn | None = None  # None if one of the DS_ variables is unset


@dataclass(frozen=True)
class Put:
    kind: Kind
    desired: Row
    live: Row | None
    changes: list[Difference]
    needs_sign_in: bool = False  # if False, a data source keeps its live sign-in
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


class DefinitionPlan:
    """The PUTs and resets that would bring the live definitions to the wanted ones."""

    def __init__(self, run: Run, wanted: WantedDefinitions) -> None:
        service = run.services.definitions
        self.wanted = wanted
        self.live = cache(service.get)
        catalog = wanted.catalog
        self.compared = {(kind, name): self._compare(kind, name) for kind in catalog for name in catalog[kind]}
        self._live_indexers = {indexer["name"]: indexer for indexer in service.indexers()}
        # This includes live indexers that the folder doesn't define, if they use one of its data sources or indexes.
        self.indexers = {
            name: indexer
            for name, indexer in (self._live_indexers | catalog["indexers"]).items()
            if name in catalog["indexers"] or any(indexer[key] in catalog[kind] for kind, key in NEEDS.items())
        }
        self.histories = {
            name: service.history(name) if name in self._live_indexers else IndexerHistory() for name in self.indexers
        }
        self.puts: list[Put] = []
        self.resets: list[Reset] = []
        self.owed: dict[str, set[str]] = {}  # the live indexers to reset, by their data source
        self.overdue: list[str] = []  # the indexers whose reset was owed before this plan
        self.under_way: list[Reset] = []  # resets that an earlier apply made, which this one only waits for
        self._plan_puts()
        self._plan_resets(run)

    @property
    def is_empty(self) -> bool:
        return not (self.puts or self.resets)

    @property
    def differing(self) -> list[Put]:
        """The definitions that are new or differ from the live ones. A data source that is only forced isn't one."""
        return [put for put in self.compared.values() if put.changes]

    def covers(self, index: str) -> bool:
        """Say whether the plan compared this index, or an indexer that fills it."""
        filled = (each["targetIndexName"] for each in self.indexers.values())
        return index in (*self.wanted.catalog["indexes"], *filled)

    def affected(self) -> list[Put]:
        """Return the definitions to PUT, and the index, data source and indexer of each that a PUT or reset affects."""
        changed = {(put.kind, put.name) for put in self.puts}
        changed |= {("indexers", reset.indexer) for reset in (*self.resets, *self.under_way)}
        affected = set(changed)
        for name, indexer in self.indexers.items():
            together = {("indexers", name), *((kind, indexer[key]) for kind, key in NEEDS.items())}
            if together & changed:
                affected |= together
        return [put for key, put in self.compared.items() if key in affected]

    def _compare(self, kind: Kind, name: str) -> Put:
        live = self.live(kind, name)
        desired = self.wanted.catalog[kind][name]
        if kind == "indexers" and live:
            differences = changes(kind, live, desired, self._filled(live))
            return Put(kind, desired, live, differences + self._losses_from_another_source(live, desired))
        found = changes(kind, live, desired)
        is_replaced = self.wanted.replace_sign_in and name in self.wanted.forced
        if kind == "datasources" and (live is None or is_replaced):
            return Put(kind, desired, live, found, needs_sign_in=True, sign_in=self.wanted.sign_in)
        return Put(kind, desired, live, found)

    def _filled(self, indexer: Row) -> set[str]:
        fields = field_names(self.live("indexes", indexer["targetIndexName"]))
        source = self.live("datasources", indexer["dataSourceName"])
        return set(fields) - set(unfilled_fields(fields, source, indexer) if source else ())

    def _losses_from_another_source(self, live: Row, desired: Row) -> list[Difference]:
        if live["dataSourceName"] == desired["dataSourceName"]:
            return []
        old = self.live("datasources", live["dataSourceName"])
        new = self.afterwards("datasources", desired["dataSourceName"])
        found = changes("datasources", old, new) if old and new else []
        return [replace(each, path=f"dataSource.{each.path}") for each in found if not each.additive]

    def _plan_puts(self) -> None:
        sources: set[str] = set()
        for (kind, name), put in self.compared.items():
            is_forced = kind == "datasources" and name in self.wanted.forced
            if put.changes or is_forced or put.desired.get("dataSourceName") in sources:
                self.puts.append(put)
                if kind == "datasources":
                    sources.add(name)

    def _plan_resets(self, run: Run) -> None:
        recorded = ResetFiles(run).all()
        for name, indexer in self.indexers.items():
            source = indexer["dataSourceName"]
            history = self.histories[name]
            earlier = last_reset(name, self.live("datasources", source), history, recorded.get(name))
            now = earlier and progress_of(earlier, history)
            still_owed = earlier.reason if earlier and now and now.needs_reset else None
            if still_owed:
                self.overdue.append(name)
            if reason := next(self._reasons_to_reset(indexer), still_owed):
                self.resets.append(Reset(indexer=name, reason=reason))
                if name in self._live_indexers:
                    self.owed.setdefault(source, set()).add(name)
            elif earlier and now and (name in recorded or now.is_under_way):
                self.under_way.append(earlier)
        for name in sorted(recorded.keys() - self.indexers.keys()):
            run.warn(f"A reset of {name} is on record, and this run leaves that indexer out.")

    def _reasons_to_reset(self, indexer: Row) -> Iterator[str]:
        source = indexer["dataSourceName"]
        if indexer["name"] not in self._live_indexers:
            yield "the indexer is new"
        if (put := self.compared.get(("datasources", source))) and put.changes_what_is_pulled:
            yield f"the data source {source} changes"
        if source in self.wanted.forced:
            yield f"--datasources names {source}"
        if any(c.path.startswith(("fieldMappings", "dataSource")) for c in self._changes("indexers", indexer["name"])):
            yield "the indexer's mappings or data source change"
        # Rows that were pulled before the index had a field stay null in that field, until they are pulled again.
        if set(self._new_fields(indexer)) - set(self.unfilled_new_fields(indexer)):
            yield f"the index {indexer['targetIndexName']} gains fields"

    def _changes(self, kind: Kind, name: str) -> list[Difference]:
        return self.compared[kind, name].changes if (kind, name) in self.compared else []

    def afterwards(self, kind: Kind, name: str) -> Row | None:
        """Return the definition as it would be after the plan was applied."""
        return self.wanted.catalog[kind].get(name) or self.live(kind, name)

    def _new_fields(self, indexer: Row) -> list[str]:
        put = self.compared.get(("indexes", indexer["targetIndexName"]))
        return [name for name in field_names(put.desired) if name not in field_names(put.live)] if put else []

    def unfilled_new_fields(self, indexer: Row) -> list[str]:
        """Return the fields that the indexer's index gains, and that no column of its data source would fill."""
        source = self.afterwards("datasources", indexer["dataSourceName"])
        return unfilled_fields(self._new_fields(indexer), source, indexer) if source else []
