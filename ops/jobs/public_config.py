"""Store the public keys of Eagle's live config. This is the bootstrap: afterwards, Eagle pushes its own changes."""

from __future__ import annotations

import reprlib
from collections import Counter

from pydantic import Field

from ops.clients.cosmos_writer import Create, Replace
from ops.clients.decoding import kind_of
from ops.errors import Failed, Refused
from ops.model.public_config import ITEM_ID, PAGES, build_item, fates, shown
from ops.model.rows import Row
from ops.runs.job import Job, step
from ops.runs.parameters import Switch, WritingParameters

# For each outcome, what a dry run says and what a live one says.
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


class PublicConfig(Job[PublicConfigParameters]):
    name = "public_config"
    parameters_type = PublicConfigParameters
    writes = "the public config"

    def prepare(self) -> None:
        self._planned: str | None = None

    @step
    def read(self) -> None:
        services = self.run.services
        # The stored item comes first. A push that is newer than our payload then always breaks the etag.
        self._stored = services.container("config").read(ITEM_ID, ITEM_ID)
        payload = services.eagle.config()
        if not isinstance(payload, dict):
            raise Failed(f"Eagle's config must be a JSON object, but is {kind_of(payload)}.")
        self._refuse_another_environment(payload)
        self._built = build_item(payload)
        if self._built.pages_fault:
            self.run.warn(f"{PAGES} was dropped, because {self._built.pages_fault}.")

    @step
    def plan(self) -> None:
        item, stored = self._built.item, self._stored
        changes = fates(stored, item)
        keys = self.run.table("item", "The item", ["Key", "Value"])
        for key in item:
            keys.add(key, shown(item, key))
        diff = self.run.table("changes", "Against the stored item", ["Key", "Change", "Stored", "From Eagle"])
        for key, fate in changes.items():
            if stored and fate != "same":
                diff.add(key, fate, shown(stored, key), shown(item, key))
        left_out = self.run.table("left_out", "Eagle's keys that aren't public, and are left out", ["Key"])
        for key in self._built.left_out:
            left_out.add(key)
        tally = Counter(changes.values())
        self.result.counters["keys"] = {fate: tally[fate] for fate in ("added", "changed", "removed", "same")}
        self.result.counters["written"] = 0
        if stored is None:
            self._planned = "created"
        else:
            self._planned = "unchanged" if not len(diff) else "overwritten" if self.parameters.force else "kept"
        if not (self.parameters.live and self._must_write):
            self._record(self._planned)

    @step
    def check(self) -> None:
        self.run.gate(
            "names_its_environment",
            "Payloads without ENVIRONMENT",
            int("ENVIRONMENT" not in self._built.item),
            remedy=f"Check that {self.run.services.eagle.config_url} is Eagle's config.",
        )

    @step
    def apply(self) -> None:
        if not (self.run.may_write and self._must_write):
            return
        item, stored, config = self._built.item, self._stored, self.run.writers().container("config")
        outcome = config.write_one(ITEM_ID, Replace(item, stored["_etag"]) if stored else Create(item))
        if not (outcome.landed or outcome.conflicted):
            self.result.counters["written"] = None if outcome.status is None else 0
            raise Failed(f"The item wasn't confirmed as written. {outcome.error}")
        # A conflict may be with our own write, if its reply was lost.
        is_ours = outcome.landed or set(fates(config.read(ITEM_ID, ITEM_ID), item).values()) == {"same"}
        self._record(str(self._planned) if is_ours else "superseded")
        if self.parameters.force:
            remedy = "Eagle's own push is probably newer. Look at the diff again before forcing."
            self.run.gate(
                "overwritten", "Items that changed before they could be forced", int(not is_ours), remedy=remedy
            )

    def summarize(self) -> None:
        outcome, live = self.result.details.get("outcome"), self.parameters.live
        if outcome is None or (self.result.failed_gates and outcome != "superseded"):
            return
        self.result.headline = _HEADLINES[outcome][live]
        if outcome in ("kept", "superseded"):
            self.run.suggest("To go back to Eagle's config, review the overwrite first.", self.name, "--force")
        elif self._must_write and not live:
            self.run.suggest("Once the item is reviewed, write it.", self.name, *self.parameters.flags(), "--live")

    @property
    def _must_write(self) -> bool:
        return self._planned in ("created", "overwritten")

    def _record(self, outcome: str) -> None:
        self.result.details["outcome"] = outcome
        self.result.counters["written"] = int(outcome in ("created", "overwritten"))

    def _refuse_another_environment(self, payload: Row) -> None:
        named, ours = payload.get("ENVIRONMENT"), self.run.target.environment
        if named is not None and str(named).strip().lower() != ours:
            raise Refused(
                f"Eagle's config says that its ENVIRONMENT is {reprlib.repr(named)}, but this run is aimed at {ours}. "
                f"Check EAGLE_CONFIG_URL, which is {self.run.services.eagle.config_url}."
            )
