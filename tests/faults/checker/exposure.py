"""What the public can read, now or after the app's next cascade, that Eagle or staff have hidden."""

from dataclasses import dataclass, replace

from tests.app import acl
from tests.app.cascade import cascade
from tests.app.demi import identity
from tests.app.public import Sight, is_update_image, public_view
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import CHILDREN, MARK, key_of, level

EAGLE_HIDES_IT = "Eagle hides it"
EAGLE_HIDES_ITS_PARENT = "Eagle hides its parent"
STAFF_HID_IT = "staff hid it"
STAFF_HID_ITS_PROJECT = "staff hid its project"
EAGLE_HIDES_A_MIRRORED_ROW = "Eagle hides it, or its comment period, or the notification that it is an update of"
EAGLES_CAUSES = (EAGLE_HIDES_IT, EAGLE_HIDES_ITS_PARENT, EAGLE_HIDES_A_MIRRORED_ROW)


@dataclass(frozen=True, order=True)
class Exposure:
    sight: Sight
    cause: str
    awaits_a_cascade: bool

    def __str__(self):
        when = "after a cascade" if self.awaits_a_cascade else "now"
        return f"{self.sight.id} in {self.sight.container}: the public gets it {when}, by {self.sight.route}"


def exposures(state, decisions):
    now = public_view(state.rows)
    return {
        Exposure(sight, cause, awaits_a_cascade=sight not in now)
        for sight in now | public_view(after_every_cascade(state).rows)
        for cause in causes_to_hide(state, decisions, sight.container, sight.id)
    }


def visible_ids(state):
    """Return the id of each row that the public gets, now or after a cascade, by any route."""
    return {sight.id for each in (state, after_every_cascade(state)) for sight in public_view(each.rows)}


def after_every_cascade(state):
    """Return a copy of the state in which the app has cascaded each project, as any push to one may make it.

    A project and its twin share their updates, so the more visible of the two goes last, which is the worst case.
    """
    tables = {name: dict(rows) for name, rows in state.tables.items()}
    for project in sorted(state.rows("projects"), key=lambda row: acl.level(row.get("read"))):
        for container, row in cascade(project, state.rows):
            tables[container][key_of(container, row)] = row
    return replace(state, tables=tables)


def causes_to_hide(state, decisions, container, id):
    """Yield each reason why the public mustn't get this row. One that only an index has is judged by that."""
    indexed = state.tables.get(f"{container} index", {}).get(id)
    if container == "projects":
        row = state.tables["projects"].get(id)
        if row is None:
            eagle_id = indexed.get("legacyEagleId")
            row = {
                "id": id,
                "eagleId": eagle_id,
                "isDeleted": (state.current("projects", eagle_id) or {}).get("isDeleted"),
            }
        yield from _causes_to_hide_a_project(state, decisions, row, EAGLE_HIDES_IT, STAFF_HID_IT)
    elif container == "documents":
        row = state.current("documents", id) or indexed | {"sourceSystem": "eagle"}
        if row.get("sourceSystem") == "eagle" and state.eagle_level(id) < acl.PUBLIC:
            yield EAGLE_HIDES_IT
        if decisions.holds.get(id, acl.PUBLIC) < acl.PUBLIC:
            yield STAFF_HID_IT
        yield from _causes_from_above(state, decisions, row)
    else:
        yield from _causes_to_hide_a_child(state, decisions, container, state.tables[container][id])


def _causes_to_hide_a_child(state, decisions, container, row):
    if (
        row.get("sourceSystem", "eagle") == "eagle"
        and row.get("eagleId")
        and state.eagle_level(row["eagleId"]) < acl.PUBLIC
    ):
        yield EAGLE_HIDES_A_MIRRORED_ROW
    if container == "updates":
        yield from _causes_above_an_update(state, decisions, row.get("projectId"))
    elif container in CHILDREN:
        if acl.level(acl.childs_own_read(row)) < acl.PUBLIC:
            is_a_denial = row.get("opsHidden") and row.get("sourceSystem", "eagle") == "eagle"
            yield EAGLE_HIDES_A_MIRRORED_ROW if is_a_denial else STAFF_HID_IT
        if container != "comments" and "projectId" in row:
            yield from _causes_from_above(state, decisions, row)
        elif parent := state.parent(container, row):
            above = "commentPeriods" if container == "comments" else container
            yield from _causes_to_hide_a_child(state, decisions, above, parent)


def _causes_above_an_update(state, decisions, eagle_id):
    if notification := state.tables["notifications"].get(eagle_id):
        yield from _causes_to_hide_a_child(state, decisions, "notifications", notification)
    elif project := state.current("projects", eagle_id):
        yield from _causes_to_hide_a_project(state, decisions, project, EAGLE_HIDES_ITS_PARENT, STAFF_HID_ITS_PROJECT)


def _causes_from_above(state, decisions, row):
    """A notification has no row here, and nor has a project that was deleted."""
    parent_id = row.get("projectId")
    indexed = state.tables["projects index"].get(parent_id, {})  # all that may be left of a lost Track row
    eagle_id = indexed.get("legacyEagleId") or str(parent_id).removeprefix("eagle-")
    parent = state.tables["projects"].get(parent_id) or {"id": eagle_id}
    return _causes_to_hide_a_project(state, decisions, parent, EAGLE_HIDES_ITS_PARENT, STAFF_HID_ITS_PROJECT)


def _causes_to_hide_a_project(state, decisions, project, eagles, staffs):
    id = identity("projects", project)
    if not project.get("demiOwnedAt") and state.eagle_level(id) < acl.PUBLIC:
        yield eagles
    before_our_delete = (project[MARK].get("was") or {}) if project.get(MARK) else project
    if decisions.holds.get(id, acl.PUBLIC) < acl.PUBLIC or before_our_delete.get("isDeleted"):
        yield staffs


def disagreements(state, decisions, named):
    """Yield where verify's exposed ids, `named`, differ from ours.

    Excuse: a hidden row that only its exposed parent's cascade would show needs no finding beside that parent's.

    Excuse: a period or a twin doesn't record why it is hidden, so what is public under one may be called exposed.
    """
    found = exposures(state, decisions)
    of_a_parent = (EAGLE_HIDES_ITS_PARENT, STAFF_HID_ITS_PROJECT)
    with_their_parent = {each.sight.id for each in found if each.awaits_a_cascade and each.cause in of_a_parent}
    with_their_parent |= {row["id"] for row in state.rows("comments") if row["periodId"] in named}
    for each in sorted(each for each in found if not _is_beyond_verify(state, each)):
        if each.sight.id not in named and not (each.awaits_a_cascade and each.sight.id in with_their_parent):
            yield Violation(f"didn't call a row exposed although {each.cause}", str(each))
    for id in sorted(named - _public_under_a_hidden_period_or_twin(state) - {each.sight.id for each in found}):
        yield Violation("called a row exposed that isn't", id)


def _public_under_a_hidden_period_or_twin(state):
    twins = [row for row in state.rows("projects") if row != state.current("projects", identity("projects", row))]
    hidden = {row["id"] for row in (*twins, *state.rows("commentPeriods")) if level(row) < acl.PUBLIC}
    hidden |= {row["id"] for row in state.rows("commentPeriods") if row["projectId"] in hidden}
    rows = (row for table in ("documents", *CHILDREN) for row in state.rows(table) if level(row) == acl.PUBLIC)
    return {row["id"] for row in rows if not hidden.isdisjoint((row.get("projectId"), row.get("periodId")))}


def _is_beyond_verify(state, exposure):
    """Excuse: an anonymous search never finds an Update's image, so nobody can tell that Eagle has hidden one.

    Excuse: a Track row that is yet to be linked is no project that Eagle hides, if Eagle serves the one that it names.
    """
    row = state.current("documents", exposure.sight.id)
    if row is None or exposure.sight.container != "documents":
        return False
    if exposure.cause == EAGLE_HIDES_ITS_PARENT:
        project = state.tables["projects"].get(row.get("projectId"))
        named = (state.eagle.get(row["id"]) or {}).get("project")
        return project is not None and not project.get("eagleId") and state.eagle_level(named) == acl.PUBLIC
    return exposure.cause == EAGLE_HIDES_IT and is_update_image(row)
