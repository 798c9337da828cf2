"""Comment periods, comments, groups and inspections, against their own ACL and their parent. Users too."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace

from ops.demi.children import ChildWalk, rows_without_a_parent
from ops.jobs.verify import problems
from ops.jobs.verify.findings import Diagnosis, Finding
from ops.model import acl
from ops.model.changes import Change
from ops.model.exposure import STAFF_ONLY, audience, is_public_now, limited_to
from ops.model.naming import visibility
from ops.model.parents import Parents
from ops.model.rows import Row
from ops.model.sources import source
from ops.runs.services import Services


def examine_children(
    services: Services,
    parents: Parents,
    parent_ids: set[str],
    denied: Collection[tuple[str, str]],
    public_in_eagle: Collection[str],
) -> Iterator[Diagnosis]:
    """Yield each child of these parents that a cascade would change. Eagle has `denied` some, by container and id."""

    def as_its_own_acl_says(container: str, row: Row, parents: Parents) -> Row:
        own = audience(container, limited_to(container, row, STAFF_ONLY) if (container, row["id"]) in denied else row)
        return acl.with_read(row, own.after_cascade) if acl.access_differs(own.after_cascade, row["read"]) else row

    def changes(parents: Parents, ids: set[str], *, after_a_cascade: bool = False) -> Iterator[Change]:
        walk = ChildWalk(services, parents, reads_public_projects=True, reads_public_children=True, catches_up=True)
        walk.wanted = as_its_own_acl_says
        if after_a_cascade:
            walk.find_planned = lambda *_: None  # as in a plan, a parent's widening counts before it is stored
        return walk.changes(ids)

    # A child that is only ahead of a project which a seed is about to publish exposes nothing.
    opening = {id for id in parent_ids if id in public_in_eagle and not parents.is_public(id)}
    public = {id: {"read": acl.read_for(acl.PUBLIC)} for id in opening}
    opened = replace(parents, projects={**parents.projects, **public})
    still_too_visible = {change.id for change in changes(opened, opening, after_a_cascade=True) if change.narrows}
    diagnoses = itertools.chain(
        (_diagnosis(each, parents, may_expose=True) for each in changes(parents, parent_ids - opening)),
        (_diagnosis(each, parents, may_expose=each.id in still_too_visible) for each in changes(parents, opening)),
    )
    yield from (each for each in diagnoses if each and (each.finding.container, each.finding.id) not in denied)


def examine_loose_rows(services: Services) -> Iterator[Finding]:
    """Yield what no walk down from a project reaches: children whose parent has no row, and users."""
    for container, row in rows_without_a_parent(services):
        if is_public_now(row):
            yield Finding.of(problems.NO_PARENT_ROW, container, row)
    users = services.container("users")
    if not users.exists():
        return
    users.catch_up()
    for user in users.query("SELECT * FROM c"):
        own = source(user, "eagle").get("read")
        if isinstance(own, list) and acl.is_wider(user.get("read"), own):
            yield Finding.of(problems.USER_WIDER_THAN_OWN_ACL, "users", user, is_exposed=is_public_now(user))


def _diagnosis(change: Change, parents: Parents, *, may_expose: bool) -> Diagnosis | None:
    container, row, wanted = change.container, change.stored_copies[0], change.row
    levels = f"{visibility(row)}, and should be {visibility(wanted)}"
    if change.narrows:
        readers = audience(container, row)
        is_its_own = acl.is_wider(row["read"], readers.after_cascade)
        problem = problems.WIDER_THAN_OWN_ACL if is_its_own else problems.WIDER_THAN_PARENT
        finding = Finding.of(problem, container, row, levels, is_exposed=may_expose and acl.is_public(readers.now))
        return Diagnosis(finding, [change], copies=[row])
    # The app cascades nothing from a notification.
    is_cascaded = row.get("projectId") in parents.projects or container == "inspections"
    if is_cascaded and acl.is_public(wanted["read"]):
        return Diagnosis(Finding.of(problems.AWAITS_CASCADE, container, row, levels), copies=[row])
    return None
