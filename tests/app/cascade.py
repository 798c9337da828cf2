"""How the app brings a project's level, wider or narrower, to everything under it but the chunks."""

from tests.app import acl


def cascade(project, rows_of):
    """Yield the container and the new row of each child. Nothing is written, so this works on a copy too."""
    for document in _open_rows(rows_of, "documents", projectId=project["id"]):
        own = acl.own_read(document)
        read = acl.cap(acl.base(own) if document.get("sourceSystem") == "eagle" else own, project["read"])
        yield "documents", document | {"ownRead": own} | acl.visibility(acl.unless_deleted(read, document))
    for period in _capped(rows_of, project, "commentPeriods", projectId=project["id"]):
        period |= acl.visibility(acl.unless_deleted(period["read"], period))
        yield "commentPeriods", period
        yield from (("comments", row) for row in cascade_to_comments(period, rows_of))
    yield from (("groups", row) for row in _capped(rows_of, project, "groups", projectId=project["id"]))
    for inspection in _capped(rows_of, project, "inspections", kind="Inspection", projectId=project["id"]):
        yield "inspections", inspection
        within = {"inspection": inspection["inspection"]}
        for element in _capped(rows_of, inspection, "inspections", kind="InspectionElement", **within):
            yield "inspections", element
            items = _capped(rows_of, element, "inspections", kind="InspectionItem", element=element["id"], **within)
            yield from (("inspections", row) for row in items)
    yield from (("updates", row) for row in _cascade_to_updates(project, rows_of))


def cascade_to_comments(period, rows_of):
    """Return the new row of each of the period's comments."""
    return _capped(rows_of, period, "comments", periodId=period["id"])


def _cascade_to_updates(project, rows_of):
    """Updates name their parent by its Eagle id, so twins share them, and a notification with that id keeps them."""
    eagle_id = project.get("eagleId")
    if not eagle_id or any(row["id"] == eagle_id for row in rows_of("notifications")):
        return
    due_again = {"notifySkippedAt": None, "notifySkipReason": None}
    for update in rows_of("updates"):
        if update.get("projectId") == eagle_id and not acl.is_sealed(update):
            yield update | acl.visibility(acl.updates_read(update, project)) | due_again


def _capped(rows_of, parent, container, **values):
    rows = _open_rows(rows_of, container, **values)
    return [row | acl.visibility(acl.cap(acl.childs_own_read(row), parent["read"])) for row in rows]


def _open_rows(rows_of, container, **values):
    matching = (row for row in rows_of(container) if all(row.get(name) == value for name, value in values.items()))
    return [row for row in matching if "read" in row and not acl.is_sealed(row)]
