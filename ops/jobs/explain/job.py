"""The explain's steps: a verify of one id, told layer by layer."""

from __future__ import annotations

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from ops.demi.layers import Layers
from ops.demi.selectors import SelectorResolver
from ops.errors import Refused
from ops.jobs.explain import other_rows, terminal, wording
from ops.jobs.explain.advice import advise
from ops.jobs.explain.outcome import BrokenLink, ExplainOutcome
from ops.jobs.verify.eagle import EagleComparison
from ops.jobs.verify.findings import Finding
from ops.jobs.verify.history import earlier_changes
from ops.jobs.verify.inspection import Inspection
from ops.jobs.verify.summary import IF_IT_IS_URGENT, takedown_command
from ops.model.chunks import current_copy
from ops.model.documents import parent_ref
from ops.model.naming import has_sealed_level
from ops.model.origin import can_be_looked_up, is_notification_id, is_object_id
from ops.runs.id_file import read_id_file
from ops.runs.job import Job, step
from ops.runs.links import id_in
from ops.runs.parameters import ComparingParameters, Identifier, KeepIds
from ops.runs.selectors import Selectors


class ExplainParameters(ComparingParameters):
    id: Identifier | None = Field(
        default=None,
        description="The id of a document, a project or any other row, or a link that holds one. Required.",
    )
    keep_ids: KeepIds = None

    @model_validator(mode="after")
    def _names_a_row(self) -> Self:
        if self.id is None:
            raise ValueError("id is required: a document's, a project's or any other row's, or a link that holds one")
        return self


class Explain(Job[ExplainParameters]):
    name = "explain"
    parameters_type = ExplainParameters
    outcome_type = ExplainOutcome
    outcome: ExplainOutcome

    def prepare(self) -> None:
        self._name = id_in(str(self.parameters.id))
        self.result.parameters["id"] = self._name  # a link may hold a file's name, or a token
        selecting = SelectorResolver(self.run.services, Selectors(ids=(self._name,)))
        keep = read_id_file(self.parameters.keep_ids) if self.parameters.keep_ids else frozenset()
        eagle = EagleComparison(self.run, keep, None)
        self._inspection = Inspection(self.run, selecting, eagle)
        self._findings: list[Finding] = []
        self._if_sound: tuple[str, ...] = ("Nothing needs doing.",)  # a note, and any command

    @step
    def look(self) -> None:
        """Read the row in each layer, and again if something is wrong with it."""
        self._inspection.look()
        self._inspection.look_again_at_the_other_rows()
        self._inspection.look_again_at_demi()

    @step
    def tell(self) -> None:
        inspection, outcome = self._inspection, self.outcome
        layers = self._other_row() or self._project_or_document()
        outcome.id = layers.id
        if outcome.is_sealed:
            return
        outcome.changed_by = list(earlier_changes(self.run, layers.container, layers.id))
        if not (outcome.changed_by or self._name in inspection.met or layers.container == "projects" or layers.rows):
            unknown = "".join(f" {each}" for each in inspection.unknowns)
            if not can_be_looked_up(self._name) and is_object_id(self._name):
                unknown += " Eagle can't be asked for an id that reads as a number: verify its project."
            outcome.seen_by = outcome.layers = outcome.changed_by = None
            raise Refused(f"Nothing in Eagle, Cosmos, search or our journals has the id {self._name}.{unknown}")
        self._title = wording.title(layers)
        self._findings = sorted(self._findings + inspection.findings, key=lambda finding: finding.order)
        outcome.broken = list(map(_broken_link, self._findings))
        outcome.takedown = takedown_command(self.run, [each for each in self._findings if each.id == layers.id])
        for unknown in inspection.unknowns:
            self.run.call_attention(unknown)
        self.result.open_findings = dict(Counter(finding.severity for finding in self._findings))

    def drift(self) -> int | None:
        return None if self.outcome.is_sealed else len(self._findings) or (None if self._inspection.unknowns else 0)

    def summarize(self) -> None:
        run, outcome = self.run, self.outcome
        if outcome.is_sealed:
            self.result.headline = f"{outcome.id} is sealed."
            run.suggest("To check that nothing of it shows:", "verify", "--ids", outcome.id)
        elif outcome.broken is not None:
            self.result.headline = f"{self._title}. {outcome.seen_by}"
            run.log.info(terminal.as_text(self._title, outcome))
            if outcome.takedown:
                run.log.info(f"{IF_IT_IS_URGENT} {outcome.takedown}")
            flags = self.parameters.flags(only=["keep_ids"])
            if not advise(run, self._inspection, str(outcome.id), self._findings, flags):
                run.suggest(*self._if_sound)

    def _other_row(self) -> Layers | None:
        """Describe the row, if the name is that of a notification, a comment or another row without an index row."""
        inspection, outcome = self._inspection, self.outcome
        if is_notification_id(self._name) and self._name not in inspection.first.met:
            inspection.other_rows.find_named([self._name], ["notifications"])
        if stored := inspection.other_rows.named.get(self._name):
            container, row = stored[0]
            outcome.is_sealed = has_sealed_level(row)
            if not outcome.is_sealed:
                outcome.seen_by, outcome.layers = other_rows.describe(
                    self.run.services, container, row, inspection.parents()
                )
            return Layers(container, self._name, [row], None)
        if missing := next((each.finding for each in inspection.of_other_rows if each.finding.id == self._name), None):
            outcome.seen_by, outcome.layers = "Open to nobody, because it has no row.", {"Row": "none"}
            return Layers(missing.container, self._name, [], None)
        return None

    def _project_or_document(self) -> Layers:
        examined, outcome = self._inspection.examine(*self._subject()), self.outcome
        layers = examined.layers
        parent = self._parent(layers)
        rows = [*(layers.copies or layers.rows), *(parent.copies if parent else ())]
        outcome.is_sealed = any(map(has_sealed_level, rows))
        if not outcome.is_sealed:
            outcome.seen_by = wording.seen_by(layers, parent)
            outcome.layers = wording.layers_of(layers, parent, self._inspection.view)
        if examined.is_on_its_way:
            self._if_sound = ("Nothing is broken. The app or an indexer has yet to catch up with its last write.",)
        elif any(map(self.run.target.settings.parent_fields.is_behind, layers.chunks or ())):
            self._if_sound = (
                "Nothing is broken, but a filter can't find its text until it is stamped:",
                "rollout",
                "status",
            )
        return layers

    def _subject(self) -> tuple[str, str]:
        """Return our container and id for the name. Of a Track row and its twin, the Track row has the Eagle id."""
        chosen = self._inspection.selection.chosen
        assert chosen is not None
        if chosen.parents:
            projects = [id for id in chosen.parents if not is_object_id(id)]  # an Eagle id may name a notification too
            is_notification = self._name in (self._inspection.view.notifications if self._inspection.view else ())
            if is_notification or self._name in projects:
                return "projects", self._name
            return "projects", min(projects, key=lambda id: (id.startswith("eagle-"), id), default=self._name)
        is_a_rows_own = self._name in self._inspection.first.met
        return "documents", self._name if is_a_rows_own else min(chosen.rows - {self._name}, default=self._name)

    def _parent(self, layers: Layers) -> Layers | None:
        """Return the project that a document is under, or would be. What is wrong with that is a broken link too."""
        view = self._inspection.view
        record = view.served_documents.get(layers.id) if view else None
        id = view.registry.parent_of(parent_ref(record)) if view and record else None
        id = current_copy(layers.copies).get("projectId") if layers.copies else id
        if layers.container != "documents" or not isinstance(id, str) or not id:
            return None
        examined = self._inspection.examine("projects", id)
        self._findings += examined.findings + (view.findings_of_parent(id) if view else [])
        return examined.layers


def _broken_link(finding: Finding) -> BrokenLink:
    problem = finding.problem
    return BrokenLink(
        severity=finding.severity, kind=finding.cells[0], id=finding.id, problem=problem.text, detail=finding.detail
    )
