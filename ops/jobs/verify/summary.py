"""A verify in words: the first findings, the headline, and the commands that mend them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ops.engine import Totals
from ops.jobs.verify.eagle import selector_of
from ops.jobs.verify.findings import Finding
from ops.jobs.verify.outcome import Remedy, VerifyCounters, VerifyOutcome
from ops.jobs.verify.parameters import VerifyParameters
from ops.jobs.verify.problems import PUBLIC_INDEX_ONLY
from ops.jobs.verify.repair_plan import BY_THE_PLAN, RepairPlan
from ops.model.origin import DATASETS
from ops.runs.closing import clipped
from ops.runs.run import Run

MAX_PRINTED = 5
MAX_IDS_IN_A_COMMAND = 8
IF_IT_IS_URGENT = "If it is a privacy breach, take it down now. That holds it hidden, whatever Eagle says:"
_NOTES = {
    "verify": "Once this report is approved, mend what lies inside DEMI:",
    "seed": "See what a seed would change in the rows that differ from Eagle:",
    "reconcile_review": "Review the deletes that were cut off:",
    "boundaries": "See what a seed would change in the boundaries:",
    "recover": "See what text the chunks index can give back. Add --from to read a backup:",
    "rollout": "See what the rollout needs next:",
}


def conclude(
    run: Run,
    outcome: VerifyOutcome,
    options: VerifyParameters,
    findings: Sequence[Finding],
    accepted: Sequence[Finding],
    plan: RepairPlan,
    how_to_undo: str,
) -> None:
    """Give the run its headline and its next commands. The engine's own command stands if it didn't pass."""
    assert outcome.counters is not None
    result = run.result
    has_changes = not (outcome.landed or outcome.planned or Totals()).is_empty
    of_the_rows = result.headline if has_changes or result.live else ""
    result.headline = " ".join(_headline(outcome, outcome.counters, of_the_rows, result.live))
    has_mended = result.live and result.status == "passed"
    left = [each for each in findings if not (has_mended and plan.how_to_mend(each) == BY_THE_PLAN)]
    result.open_findings = dict(Counter(each.severity for each in left))
    for finding in findings[:MAX_PRINTED]:
        state = "MENDED" if has_mended and plan.how_to_mend(finding) == BY_THE_PLAN else finding.severity.upper()
        run.log.info(clipped(f"{state} {finding.cells[0]} {finding.id}: {finding.problem.text}.", 160))
    if len(findings) > MAX_PRINTED:
        run.log.info(f"findings.csv has {len(findings) - MAX_PRINTED:,} more.")
    if command := takedown_command(run, left):
        outcome.takedown = command
        run.log.info(f"{IF_IT_IS_URGENT} {command}")
    if result.status != "passed":
        return
    spared = {each.id for each in accepted if each.container == "documents" and each.problem.may_expose} - {
        each.id for each in left
    }
    outcome.remedies = _remedies(run, outcome, options, left, spared, plan)
    for remedy in outcome.remedies[1:]:
        run.log.info(f"Also: {remedy.command}")
    if outcome.remedies:
        result.next_note = outcome.remedies[0].note
        result.next_command = outcome.remedies[0].command
    elif result.live and findings:
        note = f"{how_to_undo}. To look again:" if how_to_undo else "To look again:"
        run.suggest(note, "verify", "--check", *options.flags(without=("live", "plan", "digest", "note")))
    elif findings:
        run.suggest("No command of ours mends these. The report says what to do about each.")
    elif not has_changes:
        if_clean = "Not looked at: the rows that --exclude names." if options.exclude else "Nothing needs doing."
        run.suggest("Mend what couldn't be read, and verify again." if outcome.unknowns else if_clean)


def takedown_command(run: Run, findings: Sequence[Finding]) -> str | None:
    """Return the takedown of the exposed projects and documents that have a row, for a person to fill in."""
    stored = (each for each in findings if each.container in DATASETS and each.problem is not PUBLIC_INDEX_ONLY)
    ids = sorted({finding.id for finding in stored if finding.is_exposed})
    listed = ",".join(ids) if len(ids) <= MAX_IDS_IN_A_COMMAND else "IDS"
    return run.command("takedown", "--ids", listed, "--reason", "WHY", "--live") if ids else None


def _headline(outcome: VerifyOutcome, counters: VerifyCounters, of_the_rows: str, is_live: bool) -> Iterator[str]:
    """Yield the headline's sentences. `of_the_rows` is the engine's headline."""
    looked_at = {"project": counters.projects, "document": counters.documents, "chunk": counters.chunks}
    looked_at["other row"] = counters.other_rows or None
    *first, last = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in looked_at.items() if count is not None)
    skipped = f", leaving out {' and '.join(outcome.skipped)}" if outcome.skipped else ""
    scope = f"{', '.join(first)} and {last}{skipped}"
    if outcome.problems:
        found = f"{counters.exposed:,} exposed, {counters.missing:,} missing and {counters.stale:,} stale"
        yield f"Found {found}, in {scope}."
    elif outcome.unknowns:
        yield f"Found nothing in what could be read of {scope}."
    else:
        yield f"Nothing {'else ' * bool(counters.accepted)}is wrong in {scope}."
    if counters.accepted:
        yield f"Accepted findings: {counters.accepted:,}."
    if outcome.problems and counters.new is not None and not is_live:
        yield f"New since the last verify: {counters.new:,}."
    if of_the_rows:
        yield of_the_rows


def _remedies(
    run: Run,
    outcome: VerifyOutcome,
    options: VerifyParameters,
    findings: Sequence[Finding],
    spared: set[str],
    plan: RepairPlan,
) -> list[Remedy]:
    """Return the commands, in the order of their worst finding. Among equals, the plan is first.

    `spared` are the accepted rows, which a seed of their project would otherwise change.
    """
    by_job: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda each: (each.order[0], each.problem.mender != "verify")):
        mender = finding.problem.mender
        if mender != "person" and (mender != "verify" or plan.how_to_mend(finding) == BY_THE_PLAN):
            by_job.setdefault("boundaries" if finding.container == "boundaries" else mender, []).append(finding)
    remedies = []
    for job, its in by_job.items():
        arguments: Sequence[object] = ["status"]
        if job == "verify":
            arguments = ["--live", "--plan", run.folder.path, "--digest", outcome.digest]
        elif job == "boundaries":
            arguments = ["--only", "boundaries"]
        elif job == "recover":  # not the findings' ids, since --ids overrides a hold
            arguments = options.flags(only=["project", "ids", "exclude"])
        elif job != "rollout":
            arguments = [
                *_scope(run, job, its, spared.union((outcome.options or {}).get("exclude") or ())),
                *options.flags(only=["keep_ids"]),
            ]
        remedies.append(Remedy(note=_NOTES[job], command=run.command(its[0].problem.mender, *arguments)))
    return remedies


def _scope(run: Run, job: str, findings: Sequence[Finding], excluded: Collection[str]) -> list[object]:
    """Return the flags that choose these rows. A project stands for its documents, so it brings the exclusions."""
    projects = {selector_of(each) for each in findings if each.container == "projects" or selector_of(each) != each.id}
    ids = {selector_of(finding) for finding in findings if finding.parent not in projects} | projects
    scope = ["--ids", _listed(ids, run.folder.path / f"{job}.ids")]
    return [*scope, "--exclude", _listed(excluded, run.folder.path / "exclude.ids")] if projects and excluded else scope


def _listed(ids: Collection[str], file: Path) -> object:
    """Return the ids as a list, or write them to the file and return that, if they are many."""
    if len(ids) <= MAX_IDS_IN_A_COMMAND:
        return ",".join(sorted(ids))
    file.write_text("".join(f"{id}\n" for id in sorted(ids)), encoding="utf-8", errors="backslashreplace")
    return file
