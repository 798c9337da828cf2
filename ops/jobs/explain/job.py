"""The explain's steps: a verify of one id, told layer by layer."""

from __future__ import annotations

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from ops.demi.layers import Layers
from ops.demi.selectors import SelectorResolver
from ops.errors import Refused
from ops.jobs.explain import terminal, wording
from ops.jobs.explain.advice import advise
from ops.jobs.explain.history import earlier_changes
from ops.jobs.explain.outcome import BrokenLink, ExplainOutcome
from ops.jobs.verify.eagle import EagleComparison
from ops.jobs.verify.inspection import Inspection
from ops.jobs.verify.problems import Finding
from ops.model.naming import has_sealed_level
from ops.model.origin import can_be_looked_up, is_object_id
from ops.runs.id_file import read_id_file
from ops.runs.job import Job, step
from ops.runs.links import id_in
from ops.runs.parameters import ComparingParameters, Identifier, KeepIds
from ops.runs.selectors import Selectors


class ExplainParameters(ComparingParameters):
    id: Identifier | None = Field(
        default=None, description="A document's, project's or chunk's id, or a link that holds one. Required."
    )
    keep_ids: KeepIds = None

    @model_validator(mode="after")
    def _names_a_row(self) -> Self:
        if self.id is None:
            raise ValueError("id is required: a document's, project's or chunk's, or a link that holds one")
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
        self._inspection = Inspection(self.run, selecting, eagle, reads_chunks=True)
        self._findings: list[Finding] = []

    @step
    def look(self) -> None:
        """Read the row in each layer, and again if something is wrong with it."""
        inspection = self._inspection
        inspection.look_at_eagle()
        inspection.look_at_demi()
        inspection.look_again_at_demi(lambda examinations, parents: None)

    @step
    def tell(self) -> None:
        inspection, outcome = self._inspection, self.outcome
        self._examined = inspection.examine(*self._subject())
        layers = self._examined.layers
        parent = self._parent(layers)
        outcome.id = layers.id
        outcome.is_sealed = any(
            map(has_sealed_level, [*(layers.copies or layers.rows), *(parent.copies if parent else ())])
        )
        if outcome.is_sealed:
            return
        changed_by = list(earlier_changes(self.run, layers.container, layers.id))
        if not (changed_by or self._name in inspection.met or layers.container == "projects" or layers.rows):
            unknown = "".join(f" {each}" for each in inspection.unknowns)
            if not can_be_looked_up(self._name) and is_object_id(self._name):
                unknown += " Eagle can't be asked for an id that reads as a number: verify its project."
            raise Refused(f"Nothing in Eagle, Cosmos, search or our journals has the id {self._name}.{unknown}")
        self._findings = sorted(self._findings + inspection.findings, key=lambda finding: finding.order)
        outcome.seen_by = wording.seen_by(layers, parent)
        outcome.layers = wording.layers_of(layers, parent, inspection.view)
        outcome.broken = list(map(_broken_link, self._findings))
        outcome.changed_by = changed_by
        for unknown in inspection.unknowns:
            self.run.call_attention(unknown)
        self.result.open_findings = dict(Counter(finding.problem.severity for finding in self._findings))

    def drift(self) -> int | None:
        return None if self.outcome.is_sealed else len(self._findings) or (None if self._inspection.unknowns else 0)

    def summarize(self) -> None:
        outcome = self.outcome
        if outcome.is_sealed:
            self.result.headline = f"{outcome.id} is sealed."
            self.run.suggest("To check that nothing of it shows:", "verify", "--ids", outcome.id)
        elif outcome.layers is not None:
            title = wording.title(self._examined.layers)
            self.result.headline = f"{title}. {outcome.seen_by}"
            self.run.log.info(terminal.as_text(title, outcome))
            advise(self.run, self._inspection, self._examined, self._findings, self.parameters.flags(only=["keep_ids"]))

    def _subject(self) -> tuple[str, str]:
        """Our container and id for the name. Of a Track row and its twin, the Track row stands for the Eagle id."""
        chosen = self._inspection.selection.chosen
        assert chosen is not None
        if chosen.parents:
            projects = [id for id in chosen.parents if not is_object_id(id)]  # an Eagle id may name a notification too
            is_notification = self._name in (self._inspection.view.notifications if self._inspection.view else ())
            if is_notification or self._name in projects:
                return "projects", self._name
            return "projects", min(projects, key=lambda id: (id.startswith("eagle-"), id), default=self._name)
        is_a_rows_own = (
            self._name in self._inspection.met and self._inspection.examine("documents", self._name).layers.rows
        )
        return "documents", self._name if is_a_rows_own else min(chosen.rows - {self._name}, default=self._name)

    def _parent(self, layers: Layers) -> Layers | None:
        """A document's project. What is wrong with that is a broken link too."""
        if layers.container != "documents" or not (id := self._inspection.parent_of(layers)):
            return None
        examined = self._inspection.examine("projects", id)
        view = self._inspection.view
        self._findings += examined.findings + (view.findings_of_parent(id) if view else [])
        return examined.layers


def _broken_link(finding: Finding) -> BrokenLink:
    problem = finding.problem
    return BrokenLink(
        severity=problem.severity, kind=finding.cells[0], id=finding.id, problem=problem.text, detail=finding.detail
    )
