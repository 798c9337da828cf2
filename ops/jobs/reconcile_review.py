"""The reconcile review: a reconciling seed without its apply step. It has no way to write."""

from __future__ import annotations

from ops.jobs.seed.job import SeedPreview
from ops.jobs.seed.parameters import IncludeUnpublished, SeedParameters
from ops.runs.parameters import ComparingParameters, KeepIds, MaxSurplus
from ops.runs.selectors import SelectorParameters


class ReviewParameters(ComparingParameters, SelectorParameters):
    max_surplus: MaxSurplus = None
    keep_ids: KeepIds = None
    include_unpublished: IncludeUnpublished = False


class ReconcileReview(SeedPreview):
    name = "reconcile_review"
    parameters_type = ReviewParameters

    def requested(self) -> SeedParameters:
        given = self.parameters.model_dump(exclude_none=True)
        return SeedParameters.parse(given | {"reconcile": True, "only": "projects,documents"})
