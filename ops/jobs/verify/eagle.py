"""Eagle and Track against the projects and documents: what a dry seed would change, or couldn't."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from ops.clients.eagle import IDS_PER_LOOKUP
from ops.demi.children import root_parents
from ops.demi.fetch import Fetch
from ops.demi.selectors import SelectorResolver
from ops.demi.source_gates import registry_checks, source_fields_check
from ops.engine import EagleDiff, compare_with_eagle
from ops.errors import Failed
from ops.jobs.verify import problems
from ops.jobs.verify.findings import Finding, Key
from ops.jobs.verify.planner import mended
from ops.jobs.verify.problems import Problem
from ops.model import acl
from ops.model.changes import Change, differing_fields
from ops.model.documents import own_read
from ops.model.earlier_formats import parked_holds
from ops.model.exposure import is_public_now
from ops.model.naming import has_sealed_level, visibility
from ops.model.origin import DATASETS, can_be_looked_up, is_notification_id, is_object_id
from ops.model.parents import Parents
from ops.model.registry import Registry
from ops.model.rows import CHILD_CONTAINERS, Row
from ops.runs.run import Run
from ops.runs.selectors import Selectors

MAX_REQUESTS_BY_ID = 200  # a third of a whole fetch
MAX_FIELDS_NAMED = 8
_GATES_WITH_FINDINGS = ("storable", "public_under_non_public")  # each of their rows is a finding already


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
    closing_projects: set[str]  # public now, and not after a seed of everything
    public_ids: set[str]  # the rows that a seed would make public, and the Eagle ids of the projects that stay so

    def findings_of_parent(self, id: str) -> list[Finding]:
        """Return, of a project that wasn't chosen, the findings that bear on who sees its documents."""
        change = self.unchosen.get(id)
        found = _finding(change, Parents({}, is_object_id), is_sealed=False) if change else None
        return [found] if found and found.severity != "stale" else []


def selector_of(finding: Finding) -> str:
    """Return the id by which a seed reaches the row: its parent's, for a child or an id that reads as a number."""
    is_unfindable = finding.problem is problems.NOT_STORED and not can_be_looked_up(finding.id)
    is_by_its_parent = is_unfindable or finding.problem is problems.UNDER_A_HIDDEN_PARENT
    return finding.parent if finding.parent and is_by_its_parent else finding.id


class EagleComparison:
    def __init__(self, run: Run, keep: frozenset[str], max_surplus: int | None) -> None:
        self._run = run
        self.max_surplus = max_surplus
        self.keep = keep

    def look(self, selectors: Selectors) -> EagleView:
        """Fetch the selected rows and their sources, and return how they differ. Raise if a source can't be trusted."""
        run = self._run
        fetch = Fetch(run, SelectorResolver(run.services, selectors), keep=self.keep, max_surplus=self.max_surplus)
        with closing(fetch.work):
            fetch.read_projects()
            fetch.read_documents()
            fetch.require_the_same_eagle()
            if failure := fetch.listings.check().failure or source_fields_check(fetch).failure:
                raise Failed(failure)
            diff = compare_with_eagle(run, fetch)
            names = {*(selectors.chosen or ()), *(selectors.exclude or ())}
            projects = [*diff.plan.writes("projects"), *diff.unchosen.values()]
            closing_projects = {
                each.id for each in projects if is_public_now(each.before) and not is_public_now(each.row)
            }
            public_ids = _public_ids(diff, fetch, closing_projects)
            return EagleView(
                findings=list(_findings(diff, fetch, public_ids)),
                registry=fetch.registry,
                unchosen=diff.unchosen,
                projects=fetch.projects,
                served_projects=fetch.eagle_projects,
                notifications=fetch.notifications,
                served_documents={record["_id"]: record for record in fetch.work.records() if selectors.chosen},
                served_names=fetch.known_ids(names),
                closing_projects=closing_projects,
                public_ids=public_ids,
            )

    def look_again(self, findings: Collection[Finding], selectors: Selectors) -> list[Finding]:
        """Return the findings that still stand. A few are asked about by id, and many by another whole fetch."""
        of_the_sources = [finding for finding in findings if finding.problem is problems.SEED_WOULD_FAIL]
        of_rows = [finding for finding in findings if finding not in of_the_sources]
        ids, names = {finding.id for finding in of_rows}, set(map(selector_of, of_rows))
        parents = {selector_of(each) for each in of_rows if each.container != "documents"}
        if not selectors.chosen and 2 * len(parents) + len(names) / IDS_PER_LOOKUP <= MAX_REQUESTS_BY_ID:
            selectors = Selectors(ids=tuple(sorted(names)), exclude=selectors.exclude)
        again = self.look(selectors).findings if of_rows else []
        return of_the_sources + [finding for finding in again if finding.id in ids]


def _findings(diff: EagleDiff, fetch: Fetch, public_ids: set[str]) -> Iterator[Finding]:
    # A lost project that a seed will bring back public caps nothing meanwhile.
    stored = Parents(fetch.stored_projects, lambda id: is_notification_id(id) or id in public_ids)
    found: dict[Key, Finding] = {}  # one for each problem of a document, however many copies it has
    for change in (change for container in DATASETS for change in diff.plan.writes(container)):
        is_selected = fetch.selection.admits(change.container, change.row, *change.stored_copies)
        if is_selected and (finding := _finding(change, stored, is_sealed=change.id in fetch.sealed)):
            if change.container == "documents" and change.id in diff.denied:
                finding = replace(finding, problem=problems.GONE_FROM_EAGLE, detail="")
            if finding.is_exposed or finding.key not in found:
                found[finding.key] = finding
    yield from found.values()
    yield from _children_of_hidden_parents(diff, fetch)
    yield from (each for each in _relinks(fetch) if fetch.selection.admits("projects", {"id": each.id}))
    for row in diff.unaskable:
        is_exposed = stored.is_open_to_the_public("documents", row)
        yield Finding.of(problems.UNCONFIRMED, "documents", row, is_exposed=is_exposed)
    for note in diff.unstorable:
        yield Finding.of(problems.UNSTORABLE, note.container, note.row, note.text)
    for check in (*registry_checks(fetch), *diff.row_checks):
        if check.failure and check.name not in _GATES_WITH_FINDINGS:
            yield Finding.of_a_whole(problems.SEED_WOULD_FAIL, "gate", check.name, check.failure)


def _children_of_hidden_parents(diff: EagleDiff, fetch: Fetch) -> Iterator[Finding]:
    """Yield the comment periods and other children that a seed would cap, each under the parent that leads to it."""
    for container in CHILD_CONTAINERS:
        changes = [each for each in diff.plan.writes(container) if fetch.selection.admits(container, each.row)]
        roots = root_parents(fetch.run.services, container, [change.row for change in changes])
        for change in changes:
            is_exposed = is_public_now(change.before) and not is_public_now(change.row)
            finding = Finding.of(problems.UNDER_A_HIDDEN_PARENT, container, change.row, is_exposed=is_exposed)
            yield replace(finding, parent=str(roots[change.id]))


def _public_ids(diff: EagleDiff, fetch: Fetch, closing_projects: set[str]) -> set[str]:
    changes = itertools.chain(diff.plan.writes("projects"), diff.plan.writes("documents"))
    opening = {change.id for change in changes if is_public_now(change.row) and not is_public_now(change.before)}
    staying = (row for id, row in fetch.stored_projects.items() if is_public_now(row) or id in opening)
    return opening | {row["eagleId"] for row in staying if row.get("eagleId") and row["id"] not in closing_projects}


def _relinks(fetch: Fetch) -> Iterator[Finding]:
    for each in fetch.relinks:
        problem = problems.RELINK_BLOCKED if each.obstacles else problems.RELINK
        detail = "; ".join(each.obstacles) or each.relink.describe()
        for id in each.relink.wanted:
            yield Finding.of(problem, "projects", fetch.stored_projects.get(id, {"id": id}), detail)
    for row in filter(parked_holds, fetch.stored_projects.values()):
        yield Finding.of(problems.RELINK_CUT_OFF, "projects", row)


def _finding(change: Change, stored: Parents, *, is_sealed: bool) -> Finding | None:
    """Describe what the seed would change beyond what verify mends, or finds, without Eagle."""
    container, wanted = change.container, change.row
    copies = [mended(container, copy, [copy], stored) for copy in change.stored_copies]
    parent = stored.of(wanted.get("projectId"))
    is_sealed = is_sealed or any(map(has_sealed_level, [parent, wanted, *change.stored_copies]))
    is_open = any(stored.is_open_to_the_public(container, copy) for copy in copies)
    # The project may be due to narrow too, so what a cascade would do under the stored one says nothing of `wanted`.
    is_exposed = is_open and not is_public_now(wanted) and any(_narrows(copy, wanted) for copy in copies)
    if is_exposed or (copies and _narrows(copies[0], wanted)):
        own_only = "its ownRead would publish it with its project"
        wider = [copy for copy in copies if acl.is_wider(copy.get("read"), wanted.get("read"))]
        detail = f"{visibility(wider[0])}, and should be {visibility(wanted)}" if wider else own_only
        found: tuple[Problem, str] | None = problems.HIDDEN_IN_EAGLE, detail
    else:
        found = _other_difference(change, copies)
    row = change.before or wanted
    return found and Finding.of(found[0], container, row, found[1], is_exposed=is_exposed, is_sealed=is_sealed)


def _narrows(row: Row, wanted: Row) -> bool:
    has_a_wider_own_acl = acl.is_wider(own_read(row), own_read(wanted)) and acl.level(own_read(row)) > acl.STAFF
    return has_a_wider_own_acl or acl.is_wider(row.get("read"), wanted.get("read"))


def _other_difference(change: Change, copies: list[Row]) -> tuple[Problem, str] | None:
    wanted = change.row
    if not copies:
        return problems.NOT_STORED, f"it would be {visibility(wanted)}"
    if change.is_noop or len(copies) > 1:
        return None  # it is flagged, or has two copies, which has a finding of its own
    if change.changes_file_key:
        return problems.FILE_REPLACED, ""
    if acl.is_wider(wanted.get("read"), copies[0].get("read")):
        return problems.SHOWN_IN_EAGLE, f"{visibility(copies[0])}, and should be {visibility(wanted)}"
    names = differing_fields(copies[0], wanted)
    more = f" and {len(names) - MAX_FIELDS_NAMED} more" if len(names) > MAX_FIELDS_NAMED else ""
    return (problems.DIFFERS_FROM_EAGLE, ", ".join(names[:MAX_FIELDS_NAMED]) + more) if names else None
