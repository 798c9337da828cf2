"""Steps 1 and 2: whether the live definitions carry the parent fields from Cosmos into the chunks index."""

from __future__ import annotations

from pathlib import Path

from ops.jobs.rollout.findings import Finding, Next
from ops.jobs.rollout.folder import read_folder
from ops.jobs.rollout.history import History
from ops.jobs.rollout.resets import ResetFiles, last_reset, standing
from ops.jobs.rollout.sign_in import names_another_identity
from ops.model.search_definitions import NOUNS, Kind, changes, uncopied_fields, unfilterable_fields
from ops.runs.run import Run


class Pipeline:
    """The chunks index with its indexer and data source, as they are now."""

    def __init__(self, run: Run) -> None:
        self._run, service = run, run.services.definitions
        self.name = run.target.settings.search_index
        self._stamped = run.target.settings.parent_fields.indexed
        self.index = service.index(self.name)
        self.indexer = next((each for each in service.indexers() if each["targetIndexName"] == self.name), None)
        self.source = self.indexer and service.data_source(self.indexer["dataSourceName"])
        self.history = History(service.status(self.indexer["name"]) if self.indexer else {})

    @property
    def _is_scheduled(self) -> bool:
        return bool(self.indexer and self.indexer.get("schedule") and not self.indexer.get("disabled"))

    @property
    def has_doubtful_sign_in(self) -> bool:
        """Whether the last run failed, under another identity than DS_IDENTITY_ID names."""
        last = self.history.last_ended
        return bool(
            last and last.failure and self.source and names_another_identity(self._run.target.settings, self.source)
        )

    def judge_index(self, apply: Next) -> Finding:
        if self.index is None:
            return Finding("owed", f"There is no index named {self.name}.", apply)
        if missing := unfilterable_fields(self._stamped, self.index):
            return Finding("owed", f"The {self.name} index can't filter on {', '.join(missing)}.", self.if_idle(apply))
        return Finding("done", f"The {self.name} index filters on {', '.join(self._stamped)}.")

    def judge_data_source(self, apply: Next) -> Finding:
        if not (self.indexer and self.source):
            return Finding("owed", f"No indexer with a data source fills the {self.name} index.", apply)
        if missing := uncopied_fields(self._stamped, self.source, self.indexer):
            return Finding("owed", f"{self.source['name']} doesn't select {', '.join(missing)}.", self.if_idle(apply))
        selects, name = f"{self.source['name']} selects every parent field.", self.indexer["name"]
        files = ResetFiles(self._run)
        recorded = files.all().get(name)
        reset = last_reset(name, self.source, self.history, recorded)
        if reset is None:
            return Finding("done", f"{selects} No reset is on record.")
        now = standing(reset, self.history)
        files.keep_up(recorded, now)
        if now.is_under_way and (now.run or self._is_scheduled):
            note = "The definitions are in place, so the app may be deployed. Wait for the indexer's run."
            return Finding("waiting", f"{selects} {now.words}", Next(note, "rollout", ("watch", "--only", name)))
        if now.needs_reset:
            return Finding("owed", f"{selects} {now.words}", self.if_idle(apply))
        return Finding("done", f"{selects} {now.words}")

    def trouble(self) -> str | None:
        """Why the indexer won't pull what changes from here on."""
        if not self.indexer:
            return None
        name, last = self.indexer["name"], self.history.last_ended
        if not self._is_scheduled:
            return f"{name} is disabled, or has no schedule."
        return f"The last run of {name} failed: {last.failure}." if last and last.failure else None

    def lacking_after(self, folder: Path) -> list[str]:
        """The parent fields that still wouldn't reach the index once the folder was applied."""
        catalog = read_folder(folder)
        lacking = unfilterable_fields(self._stamped, catalog["indexes"].get(self.name, self.index))
        filed = (each for each in catalog["indexers"].values() if each["targetIndexName"] == self.name)
        indexer = next(filed, self.indexer)
        source = indexer and catalog["datasources"].get(indexer["dataSourceName"], self.source)
        lacking += uncopied_fields(self._stamped, source, indexer) if indexer and source else self._stamped
        return list(dict.fromkeys(lacking))

    def drift(self, folder: Path) -> list[str]:
        """The definitions that aren't as the folder has them."""
        catalog = read_folder(folder)
        live: dict[Kind, object] = {"indexes": self.index, "datasources": self.source, "indexers": self.indexer}
        return [
            f"the {NOUNS[kind]} {each['name']}"
            for kind, each in live.items()
            if isinstance(each, dict) and changes(kind, each, catalog[kind].get(each["name"], each))
        ]

    def if_idle(self, apply: Next) -> Next:
        note = "The indexer is running, and a reset during a run is lost. Look again when it has ended."
        return Next(note, "rollout", ("status",)) if self.history.is_busy else apply
