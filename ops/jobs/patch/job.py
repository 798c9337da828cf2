"""The patch's steps."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from ops.demi.listings import Listings
from ops.demi.rows import sealed_ids
from ops.engine import EngineOutcome, PlannedJob, PlannedParameters, Policies, Totals
from ops.errors import Refused
from ops.jobs.patch.dependents import with_dependents
from ops.jobs.patch.edits import lost_fields
from ops.jobs.patch.limits import BrokenRule, Gate, require_allowed
from ops.jobs.patch.rule import Rule, loaded_rule, read_source
from ops.model.changes import Change, Decision, Note
from ops.model.documents import list_labels
from ops.model.naming import ROW_COLUMNS, has_sealed_level, row_cells
from ops.model.planner import Found
from ops.model.rows import Row, by_id, partition_of, with_fields_of
from ops.runs.folder import RunFolder
from ops.runs.job import step
from ops.runs.parameters import Location
from ops.runs.result import Part

_MEND_IT = "Mend the rule, or narrow its where."
_USE_TAKEDOWN = (
    "A rule can't change who sees a row. To hide a document or a project, use takedown. "
    "Anything else is published and unpublished in Eagle, or in DEMI's admin."
)
# Each gate's measure, and its remedy.
GATES: dict[Gate, tuple[str, str]] = {
    "rule_runs": ("Rows on which the rule raised an error", _MEND_IT),
    "rule_keeps_keys": ("Rows whose id, partition key, system field or text the rule would change", _MEND_IT),
    "rule_never_widens": ("Rows or fields that the rule would make more visible", _USE_TAKEDOWN),
    "rule_keeps_level": ("Rows that the rule would hide, or whose access it would otherwise change", _USE_TAKEDOWN),
    "rule_fits_index": ("Rows to which the rule gives a value that would stop the indexer", _MEND_IT),
    "rule_idempotent": ("Rows that the rule would change again if it ran twice", _MEND_IT),
}


class PatchParameters(PlannedParameters):
    rule: Location | None = Field(default=None, description="The rule file. Required, except with a plan.")

    @model_validator(mode="after")
    def _names_a_rule(self) -> Self:
        if self.rule is None and self.plan is None:
            raise ValueError("rule is required: a Python file with container and change(row)")
        return self


class SavedRule(Part):
    container: str
    where: str
    source: str


class PatchCounters(Part):
    scanned: int | None = None
    current: int | None = None
    left_alone: int | None = None
    planned: int | None = None
    patched: int | None = 0


class PatchOutcome(EngineOutcome):
    counters: PatchCounters = PatchCounters(scanned=None, current=None, left_alone=None, planned=None)
    rule: SavedRule | None = None

    def show(self, totals: Totals | None, *, is_live: bool) -> None:
        if is_live and self.rule:
            self.counters.patched = totals.count(self.rule.container, "updated") if totals else None


class Patch(PlannedJob[PatchParameters]):
    name = "patch"
    parameters_type = PatchParameters
    outcome_type = PatchOutcome
    outcome: PatchOutcome

    def prepare(self) -> None:
        self._rule = rule = self._load_rule()
        if rule.container == "config":
            raise Refused("A rule can't patch config, whose items hold secrets. Use public-config.")
        self.outcome.rule = SavedRule(container=rule.container, where=rule.where, source=rule.source)

    @step
    def plan(self) -> None:
        """Ask the rule about each row that its `where` matches."""
        container = self._rule.container
        if not self.run.services.container(container).exists():
            raise Refused(f"The database has no container named {container}.")
        draft = self.begin_plan(Policies.EDIT, (container,), self._decide_again, abridged=container)
        self._broken = {gate: self.run.table(gate, GATES[gate][0], (*ROW_COLUMNS, "Why")) for gate in GATES}
        self._listings = Listings(self.run)
        scanned = unseen = proposed = planned = 0
        secret_ids = sealed_ids(self.run.services.container(container)) if container == "documents" else set()
        for page in self._listings.selected(container, self.selection, self._rule.where):
            rows = [row for row in page if not has_sealed_level(row) and row["id"] not in secret_ids]
            shown = [row for row in rows if not self.selection.excludes(container, row)]
            changes = list(filter(None, map(self._try_rule, shown)))
            changed = {change.id for change in changes}
            copies = by_id(row for row in rows if row["id"] in changed)
            made = draft.propose(Found(container, copies, draft.parents), changes)
            for change in made:
                lost = {*lost_fields(change.before or {}, change.row), *_rewritten_text(change)}
                draft.count_emptied(container, lost - {*change.emptied_fields})
            scanned += len(page)
            unseen += len(page) - len(shown)
            proposed += len(changes)
            planned += sum(not change.is_noop for change in made)
        self.finish_plan()
        self.outcome.counters = PatchCounters(
            scanned=scanned,
            current=scanned - unseen - proposed - sum(map(len, self._broken.values())),
            left_alone=unseen + proposed - planned,
            planned=planned,
        )

    @step
    def check(self) -> None:
        for gate, table in self._broken.items():
            first = "".join(f"The first is {kind} {id}: {why} " for kind, id, _, _, why in table.summary.sample[:1])
            self.run.gate(gate, GATES[gate][0], table, remedy=first + GATES[gate][1])
        self._listings.record_gate()
        self.check_plan()

    @step
    def apply(self) -> None:
        self.apply_plan()

    def summarize(self) -> None:
        super().summarize()
        if (scanned := self.outcome.counters.scanned) is not None:
            self.result.headline = f"Rows checked: {scanned:,}. {self.result.headline}".strip()

    def _load_rule(self) -> Rule:
        """Load the rule. A plan brings the one that was reviewed, whatever has become of its file."""
        path, plan = self.parameters.rule, self.parameters.plan
        if plan is None:
            assert path is not None
            return self.run.resources.enter_context(loaded_rule(read_source(path), path, str(path)))
        result = RunFolder(plan).load()
        saved = PatchOutcome.of(result).rule
        reviewed = saved.source if saved else ""
        if path is not None and read_source(path) != reviewed:
            raise Refused(f"{path} has changed since the plan was made. Leave it out, or make a new dry run.")
        path = path or Path(result.parameters["rule"] or "rule.py")
        self.options = self.options.model_copy(update={"rule": path})
        return self.run.resources.enter_context(loaded_rule(reviewed, path, f"The rule in {plan}"))

    def _change_of(self, row: Row) -> Change | None:
        """Return the rule's change to a stored row, if it has one. Raise `BrokenRule` if it may not make it."""
        container = self._rule.container
        reviewed = self.reviewed and self.reviewed.find(container, row["id"], partition_of(container, row))
        # The reviewed values stand while the row does. This process may order a set otherwise than the dry run's did.
        # A narrowing is the engine's cap, which no rule may make, so the rule is asked again.
        if reviewed and reviewed.existing and reviewed.existing["_etag"] == row["_etag"] and not reviewed.narrows:
            as_reviewed = with_fields_of(row, reviewed.row, reviewed.fields)
            require_allowed(container, row, as_reviewed)
            return Change(container, row, as_reviewed)
        wanted = self._rule.edited(row)
        return Change(container, row, with_dependents(container, row, wanted, lambda: self._labels)) if wanted else None

    @cached_property
    def _labels(self) -> dict[str, str]:
        """The names of Eagle's List items, by id. Only a rule that sets a List id needs them."""
        with self.run.progress("Eagle List") as progress:
            return list_labels(self.run.services.eagle.fetch_all("List", progress.page))

    def _try_rule(self, row: Row) -> Change | None:
        try:
            return self._change_of(row)
        except BrokenRule as error:
            self._broken[error.gate].add(*row_cells(self._rule.container, row), str(error))
            return None

    def _decide_again(self, found: Found) -> Iterator[Decision]:
        """Yield the rule's changes to rows that were read again. One may have left the rule's `where` by now."""
        for row in self._still_matching(found.rows):
            try:
                if has_sealed_level(row):
                    yield Note(found.container, row, "It is sealed")
                elif change := self._change_of(row):
                    yield change
            except BrokenRule as error:
                yield Note(found.container, row, f"The rule failed on it as it is now. {error}", "failed")

    def _still_matching(self, rows: list[Row]) -> list[Row]:
        name, plan = self._rule.container, self.draft.plan
        planned = (copy for row in rows for change in plan.of_row(name, row["id"]) for copy in change.stored_copies)
        matching = {copy["_etag"] for copy in planned}
        written_since = [row["id"] for row in rows if row["_etag"] not in matching]
        found = self.run.services.container(name).among("id", written_since, "c._etag", self._rule.where)
        matching |= {row["_etag"] for row in found}
        return [row for row in rows if row["_etag"] in matching]


def _rewritten_text(change: Change) -> list[str]:
    """Return a chunk's content if the change replaces it. Nothing extracts that text again, so it counts as lost."""
    return ["content"] if change.container == "chunks" and "content" in change.fields else []
