"""Eagle against the rows: what a dry seed would change, and the relinks that wait for a person."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from ops.clients.eagle import IDS_PER_LOOKUP
from ops.demi.selectors import SelectorResolver
from ops.errors import Failed
from ops.jobs.seed.fetching import Fetch
from ops.jobs.seed.outcome import SeedOutcome
from ops.jobs.seed.parameters import SeedParameters
from ops.jobs.seed.planning import Planning
from ops.jobs.verify import problems
from ops.jobs.verify.mending import mended
from ops.jobs.verify.problems import Finding, Problem
from ops.model import acl
from ops.model.changes import Change, differing_fields
from ops.model.documents import own_read
from ops.model.earlier_formats import parked_holds
from ops.model.naming import has_sealed_level, visibility
from ops.model.origin import DATASETS, is_object_id
from ops.model.parents import Parents
from ops.model.registry import Registry
from ops.model.rows import Row
from ops.runs.aside import aside
from ops.runs.run import Run
from ops.runs.selectors import Selectors

MAX_REQUESTS_BY_ID = 200  # a third of a whole fetch
MAX_FIELDS_NAMED = 8


@dataclass(frozen=True)
class EagleView:
    findings: list[Finding]
    registry: Registry
    unchosen: Mapping[str, Change]  # what a seed of everything would do to the other projects
    projects: list[Row]  # as they are stored, and as the seed builds them
    served_projects: Mapping[str, Row]
    notifications: set[str]
    served_documents: Mapping[str, Row]  # only if some were chosen
    served_names: set[str]  # the selectors' ids that are documents which Eagle serves
    seed_refusal: str  # why a seed would fail its gates

    def findings_of_parent(self, id: str) -> list[Finding]:
        """Of a project that wasn't chosen, those that bear on who sees its documents."""
        change = self.unchosen.get(id)
        found = _finding(change, Parents({}, is_object_id), is_sealed=False) if change else None
        return [found] if found and found.problem.severity != "stale" else []


class EagleComparison:
    def __init__(self, run: Run, keep: frozenset[str], max_surplus: int | None) -> None:
        self._run = run
        self._options = SeedParameters(only=("projects", "documents"), max_surplus=max_surplus)
        self._keep = keep

    def look(self, selectors: Selectors) -> EagleView:
        outcome = SeedOutcome()
        with aside(self._run, outcome) as run:
            fetch = Fetch(run, outcome, self._options, SelectorResolver(run.services, selectors), may_relink=False)
            fetch.projects_and_boundaries()
            fetch.documents()
            fetch.listings.judge()
            fetch.judge()
            if failed := run.result.failed_gates:
                raise Failed(failed[0].failure)
            planning = Planning(run, outcome, self._options, fetch, self._keep, None, None)
            planning.make()
            planning.judge_rows()
            names = {*(selectors.chosen or ()), *(selectors.exclude or ())}
            return EagleView(
                findings=list(_findings(planning, fetch)),
                registry=fetch.registry,
                unchosen=planning.unchosen,
                projects=fetch.projects,
                served_projects=fetch.eagle_projects,
                notifications=fetch.notifications,
                served_documents={record["_id"]: record for record in fetch.work.records() if selectors.chosen},
                served_names=fetch.known_ids(names),
                seed_refusal=" ".join(gate.failure for gate in run.result.failed_gates),
            )

    def look_again(self, findings: Collection[Finding], selectors: Selectors) -> list[Finding]:
        """Those that still stand. A few are asked about by id, and many by another whole fetch."""
        ids = {finding.id for finding in findings}
        projects = {finding.id for finding in findings if finding.container == "projects"}
        if not selectors.chosen and 2 * len(projects) + len(ids) / IDS_PER_LOOKUP <= MAX_REQUESTS_BY_ID:
            selectors = Selectors(
                ids=tuple(sorted({finding.selector for finding in findings})), exclude=selectors.exclude
            )
        return [finding for finding in self.look(selectors).findings if finding.id in ids]


def _findings(planning: Planning, fetch: Fetch) -> Iterator[Finding]:
    stored = Parents(fetch.stored_projects, is_object_id)
    draft = planning.engine.draft
    found: dict[tuple[str, str], Finding] = {}  # one for each problem of a document, however many copies it has
    for container in DATASETS:
        for change in draft.plan.writes(container):
            is_selected = fetch.selection.admits(container, change.row, *change.stored_copies)
            if is_selected and (finding := _finding(change, stored, is_sealed=change.id in fetch.sealed)):
                if container == "documents" and change.id in draft.denials.to_hide:
                    finding = replace(finding, problem=problems.GONE_FROM_EAGLE, detail="")
                found[finding.id, finding.problem.code] = finding
    yield from found.values()
    yield from (each for each in _relinks(fetch) if fetch.selection.admits("projects", {"id": each.id}))


def _relinks(fetch: Fetch) -> Iterator[Finding]:
    for each in fetch.relinks:
        problem = problems.RELINK_BLOCKED if each.obstacles else problems.RELINK
        detail = "; ".join(each.obstacles) or each.relink.describe()
        for id in each.relink.wanted:
            yield Finding.of(problem, "projects", fetch.stored_projects.get(id, {"id": id}), detail)
    for row in filter(parked_holds, fetch.stored_projects.values()):
        yield Finding.of(problems.RELINK_CUT_OFF, "projects", row)


def _finding(change: Change, stored: Parents, *, is_sealed: bool) -> Finding | None:
    if (found := _beyond(change, stored)) is None:
        return None
    problem, detail = found
    parent = stored.of(change.row.get("projectId"))
    is_sealed = is_sealed or any(map(has_sealed_level, [parent, change.row, *change.stored_copies]))
    return Finding.of(problem, change.container, change.before or change.row, detail, is_sealed=is_sealed)


def _beyond(change: Change, parents: Parents) -> tuple[Problem, str] | None:
    """What the seed would change beyond what verify mends, or finds, without Eagle."""
    if change.before is None:
        return problems.NOT_STORED, f"it would be {visibility(change.row)}"
    if change.is_noop or (change.existing and change.source):
        return None  # it is flagged, or has two copies
    row, wanted = mended(change.container, change.before, [change.before], parents)[0], change.row
    levels = f"{visibility(row)}, and should be {visibility(wanted)}"
    if acl.is_wider(row.get("read"), wanted.get("read")):
        return problems.HIDDEN_IN_EAGLE, levels
    if change.changes_file_key:
        return problems.FILE_REPLACED, ""
    if acl.is_wider(wanted.get("read"), row.get("read")):
        return problems.SHOWN_IN_EAGLE, levels
    if acl.is_wider(own_read(row), own_read(wanted)) and acl.level(own_read(row)) > acl.STAFF:
        return problems.HIDDEN_IN_EAGLE, "its ownRead would publish it with its project"
    names = differing_fields(row, wanted)
    more = f" and {len(names) - MAX_FIELDS_NAMED} more" if len(names) > MAX_FIELDS_NAMED else ""
    return (problems.DIFFERS_FROM_EAGLE, ", ".join(names[:MAX_FIELDS_NAMED]) + more) if names else None
