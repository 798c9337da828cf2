"""Store the public keys of Eagle's live config. This is the bootstrap: afterwards, Eagle pushes its own changes."""

from __future__ import annotations

import reprlib
from collections import Counter
from typing import Literal

from pydantic import Field

from ops.clients.cosmos_writer import Create, Replace
from ops.clients.decoding import kind_of
from ops.errors import Failed, Refused
from ops.model.public_config import ITEM_ID, PAGES, build_item, key_changes, shown
from ops.model.rows import Row
from ops.runs.job import Job, step
from ops.runs.outcome import JobOutcome
from ops.runs.parameters import Switch, WritingParameters
from ops.runs.result import Part

Effect = Literal["created", "overwritten", "unchanged", "kept", "superseded"]

# For each effect, the headline of a dry run and that of a live run.
_HEADLINES = {
    "created": ("Would create the public item.", "Created the public item."),
    "overwritten": ("Would overwrite the public item.", "Overwrote the public item."),
    "unchanged": ("The stored item already matches Eagle's config.",) * 2,
    "kept": ("The stored item differs from Eagle's config, and stays as it is without --force.",) * 2,
    "superseded": ("Another writer changed the item during this run, and their version was kept.",) * 2,
}


class PublicConfigParameters(WritingParameters):
    force: Switch = Field(
        default=False, description="Overwrite the stored item. Otherwise only create one that is missing."
    )


class PublicConfigCounters(Part):
    keys: dict[str, int] = Field(description="Keys that are added, changed, removed and same")
    written: int | None = Field(description="0 or 1. Null if the write got no reply")


class PublicConfigOutcome(JobOutcome):
    counters: PublicConfigCounters | None = None
    effect: Effect | None = Field(default=None, alias="outcome")


class PublicConfig(Job[PublicConfigParameters]):
    name = "public_config"
    parameters_type = PublicConfigParameters
    outcome_type = PublicConfigOutcome
    writes = "the public config"

    outcome: PublicConfigOutcome
    _planned: Effect

    @step
    def read(self) -> None:
        services = self.run.services
        # Read the stored item first, so that any push newer than the config we fetch fails our etag condition.
        self._stored = services.container("config").read(ITEM_ID, ITEM_ID)
        payload = services.eagle.config()
        if not isinstance(payload, dict):
            raise Failed(f"Eagle's config must be a JSON object, but is {kind_of(payload)}.")
        self._refuse_another_environment(payload)
        self._built = build_item(payload)
        if self._built.pages_problem:
            self.run.warn(f"{PAGES} was dropped, because {self._built.pages_problem}.")

    @step
    def plan(self) -> None:
        item = self._built.item
        stored = self._stored
        changes = key_changes(stored, item)
        keys = self.run.table("item", "The item", ["Key", "Value"])
        for key in item:
            keys.add(key, shown(item, key))
        diff = self.run.table("changes", "Against the stored item", ["Key", "Change", "Stored", "From Eagle"])
        for key, change in changes.items():
            if stored and change != "same":
                diff.add(key, change, shown(stored, key), shown(item, key))
        left_out = self.run.table("left_out", "Eagle's keys that aren't public, and are left out", ["Key"])
        for key in self._built.left_out:
            left_out.add(key)
        counts = Counter(changes.values())
        by_change = {change: counts[change] for change in ("added", "changed", "removed", "same")}
        self._counters = PublicConfigCounters(keys=by_change, written=0)
        self.outcome.counters = self._counters
        if stored is None:
            self._planned = "created"
        else:
            self._planned = "unchanged" if not len(diff) else "overwritten" if self.parameters.force else "kept"
        if not (self.parameters.live and self._must_write):
            self._record(self._planned)
        self.run.forecast(writes=int(self._must_write))

    @step
    def check(self) -> None:
        self.run.gate(
            "names_its_environment",
            "Configs from Eagle without an ENVIRONMENT key",
            int("ENVIRONMENT" not in self._built.item),
            remedy=f"Check that {self.run.services.eagle.config_url} is Eagle's config.",
        )

    @step
    def apply(self) -> None:
        if not (self.run.may_write and self._must_write):
            return
        item = self._built.item
        config = self.run.writers().container("config")
        write = config.write_one(ITEM_ID, Replace(item, self._stored["_etag"]) if self._stored else Create(item))
        if not (write.landed or write.conflicted):
            self._counters.written = None if write.status is None else 0
            raise Failed(f"The item wasn't confirmed as written. {write.error}")
        # A conflict may be with our own write, if its reply was lost.
        is_ours = write.landed or set(key_changes(config.read(ITEM_ID, ITEM_ID), item).values()) == {"same"}
        self._record(self._planned if is_ours else "superseded")
        if self.parameters.force:
            remedy = "Eagle's own push is probably newer. Look at the diff again before forcing."
            self.run.gate("overwritten", "Items that another writer changed first", int(not is_ours), remedy=remedy)

    def drift(self) -> int:
        return int(self._planned != "unchanged")

    def summarize(self) -> None:
        effect = self.outcome.effect
        if effect is None or (self.result.failed_gates and effect != "superseded"):
            return
        self.result.headline = _HEADLINES[effect][self.parameters.live]
        if effect in ("kept", "superseded"):
            self.run.suggest("To go back to Eagle's config, review the overwrite first.", self.name, "--force")
        elif self._must_write and not self.parameters.live:
            self.run.suggest("Once the item is reviewed, write it.", self.name, *self.parameters.flags(), "--live")

    @property
    def _must_write(self) -> bool:
        return self._planned in ("created", "overwritten")

    def _record(self, effect: Effect) -> None:
        self.outcome.effect = effect
        self._counters.written = int(effect in ("created", "overwritten"))

    def _refuse_another_environment(self, payload: Row) -> None:
        named = payload.get("ENVIRONMENT")
        ours = self.run.target.environment
        if named is not None and str(named).strip().lower() != ours:
            raise Refused(
                f"Eagle's config says that its ENVIRONMENT is {reprlib.repr(named)}, but this run is aimed at {ours}. "
                f"Check EAGLE_CONFIG_URL, which is {self.run.services.eagle.config_url}."
            )
