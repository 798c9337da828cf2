"""The reconcile review: a reconciling seed without its apply step. It has no way to write."""

from __future__ import annotations

from ops.engine.review import adopt_plan
from ops.jobs.seed.job import SeedPreview
from ops.jobs.seed.parameters import REVIEWED_PARAMETERS, IncludeUnpublished, SeedParameters
from ops.runs.parameters import ComparingParameters, KeepIds, MaxSurplus
from ops.runs.selectors import SelectorParameters


class ReviewParameters(ComparingParameters, SelectorParameters):
    max_surplus: MaxSurplus = None
    keep_ids: KeepIds = None
    include_unpublished: IncludeUnpublished = False


class ReconcileReview(SeedPreview[ReviewParameters]):
    name = "reconcile_review"
    parameters_type = ReviewParameters

    def prepare(self) -> None:
        given = self.parameters.model_dump(exclude_none=True)
        options = SeedParameters.parse(given | {"reconcile": True, "only": "projects,documents"})
        self.begin(*adopt_plan(self.run, self.outcome, options, (), REVIEWED_PARAMETERS))
