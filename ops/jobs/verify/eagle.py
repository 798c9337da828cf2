"""Eagle against the rows: what a dry seed would change, and the relinks that wait for a person."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from ops.clients.eagle import IDS_PER_LOOKUP
from ops.demi.fetch import Fetch
from ops.demi.selectors import SelectorResolver
from ops.demi.source_gates import registry_checks, source_fields_check
from ops.engine import EagleDiff, compare_with_eagle
from ops.errors import Failed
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
        self._max_surplus = max_surplus
        self._keep = keep

    def look(self, selectors: Selectors) -> EagleView:
        """Fetch the selected rows and their sources, and return how they differ. Raise if a source can't be trusted."""
        run = self._run
        fetch = Fetch(run, SelectorResolver(run.services, selectors), keep=self._keep, max_surplus=self._max_surplus)
        with closing(fetch.work):
            fetch.read_projects()
            fetch.read_documents()
            fetch.require_the_same_eagle()
            if failure := fetch.listings.check().failure or source_fields_check(fetch).failure:
                raise Failed(failure)
            diff = compare_with_eagle(run, fetch)
            failures = (check.failure for check in (*registry_checks(fetch), *diff.row_checks))
            names = {*(selectors.chosen or ()), *(selectors.exclude or ())}
            return EagleView(
                findings=list(_findings(diff, fetch)),
                registry=fetch.registry,
                unchosen=diff.unchosen,
                projects=fetch.projects,
                served_projects=fetch.eagle_projects,
                notifications=fetch.notifications,
                served_documents={record["_id"]: record for record in fetch.work.records() if selectors.chosen},
                served_names=fetch.known_ids(names),
                seed_refusal=" ".join(filter(None, failures)),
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


def _findings(diff: EagleDiff, fetch: Fetch) -> Iterator[Finding]:
    stored = Parents(fetch.stored_projects, is_object_id)
    found: dict[tuple[str, str], Finding] = {}  # one for each problem of a document, however many copies it has
    for container in DATASETS:
        for change in diff.plan.writes(container):
            is_selected = fetch.selection.admits(container, change.row, *change.stored_copies)
            if is_selected and (finding := _finding(change, stored, is_sealed=change.id in fetch.sealed)):
                if container == "documents" and change.id in diff.denied:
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
    if (found := _difference_from_eagle(change, stored)) is None:
        return None
    problem, detail = found
    parent = stored.of(change.row.get("projectId"))
    is_sealed = is_sealed or any(map(has_sealed_level, [parent, change.row, *change.stored_copies]))
    return Finding.of(problem, change.container, change.before or change.row, detail, is_sealed=is_sealed)


def _difference_from_eagle(change: Change, parents: Parents) -> tuple[Problem, str] | None:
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
