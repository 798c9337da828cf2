"""Judging a closed draft: the warnings, the gates and the forecast that a run records for its plan."""

from __future__ import annotations

from collections.abc import Mapping

from ops.demi.stamps import PARENT_FIELDS_ADVICE
from ops.engine.plan.cost import ChunkWork, survey_chunks
from ops.engine.plan.draft import Draft
from ops.model.deletion import lost_text_warnings
from ops.model.earlier_formats import OPEN_DELETE_FILE
from ops.runs.run import Run

MAX_NAMED = 5


def warn_of_plan(run: Run, draft: Draft) -> None:
    """Put on the report's first screen what a reviewer might miss among the changes."""
    if (denials := draft.denials).is_over_the_ceiling:
        count = len(denials.unreviewed)
        finding = f"Documents that Eagle no longer serves: {count:,}, over the ceiling of {denials.ceiling:,}."
        if draft.bounds.is_for_review:
            run.warn(f"A live run needs this plan to hide them. {finding}")
        else:
            run.call_attention(f"{finding} They stay public until a reviewed plan hides them.")
            run.result.open_findings = {"exposed": count}
    if ids := draft.projects_without_a_row:
        named = ", ".join(ids[:MAX_NAMED]) + (" and more" if len(ids) > MAX_NAMED else "")
        run.warn(
            f"Projects that have documents and no row: {named}. "
            "Their documents stay hidden. If a run on another machine deleted one, restore that run."
        )
    for name, limit in draft.indexes_over_the_ceiling.items():
        deletes = draft.ceilings.index_deletes[name]
        run.call_attention(
            f"Rows of the {name} index that have no row in Cosmos: {deletes:,}, over the ceiling of {limit:,}, "
            "so the plan deletes none. Check that SEARCH_ENDPOINT is this database's, and that Cosmos hasn't "
            f"lost rows. If they should all go, begin again with --max-surplus {deletes}."
        )
    if count := len(draft.with_another_file):
        run.warn(
            f"Documents whose file key changes: {count:,}. Their old text stays. Eagle never "
            "replaces a file, so this is a storage migration or the wrong Eagle. Only a reviewed plan does this."
        )
    if count := draft.leaving_compliance:
        run.warn(f"Rows that would leave the compliance level, as they have no sealedAt: {count:,}.")
    if count := draft.excluded_but_capped:
        run.warn(
            f"Excluded rows that are capped all the same: {count:,}. Otherwise they would be "
            "more visible than their project, or be published along with it."
        )


def check_plan(run: Run, draft: Draft, deletable: Mapping[str, int]) -> None:
    """Record the plan's gates, and in a dry run its forecast."""
    for check in draft.row_gates.checks():
        run.record(check)
    if not run.services.has_cosmos:
        return
    chunks = survey_chunks(run, draft.plan) if draft.policy.restamps_chunks else ChunkWork()
    if draft.policy.checks_new_values:  # a job that puts old rows back brings their text too
        for warning in lost_text_warnings(chunks.of_undeleted):
            run.warn(warning)
    for check in draft.ceilings.delete_checks(deletable, is_live=run.result.live):
        run.record(check)
    if draft.bounds.reviewed is None:
        _check_size(run, draft.ceilings.too_large_without_a_review())
    if "documents" in draft.bounds.containers and draft.policy.restamps_chunks:  # or it would stop halfway
        measure = "Chunks of the changed documents that have a higher parentFieldsVersion than ours"
        run.gate("version", measure, chunks.ahead, remedy=PARENT_FIELDS_ADVICE)
    chunks_put_back = sum(each.chunks for each in draft.plan.put_backs())
    run.forecast(draft.plan.size() + chunks.writes + chunks_put_back, draft.charge + chunks.charge)
    if not run.result.live and run.target.state_file(OPEN_DELETE_FILE).is_file():
        run.warn("An earlier live run was cut off in the middle of a delete. The next live run ends it first.")


def _check_size(run: Run, too_large: list[str]) -> None:
    finding = f"It would {'; '.join(too_large[:3])}{'; and more' if len(too_large) > 3 else ''}."
    if run.result.live:
        remedy = f"{finding} Make a dry run, have it reviewed, and apply it with --plan."
        run.gate("needs_plan", "Changes too large to make without a review", len(too_large), remedy=remedy)
    elif too_large:
        run.warn(f"A live run needs this plan. {finding}")
