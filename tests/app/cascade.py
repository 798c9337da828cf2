"""How the app brings a project's level, wider or narrower, to everything under it but the chunks."""

from tests.app import acl


def cascade(project, rows_of):
    """Yield the container and the new row of each child. Nothing is written, so this works on a copy too."""
    for document in _open_rows(rows_of, "documents", projectId=project["id"]):
        own = acl.own_read(document)
        read = acl.cap(acl.base(own) if document.get("sourceSystem") == "eagle" else own, project["read"])
        if document.get("isDeleted"):
            read = acl.cap(read, acl.read_at(acl.STAFF))
        yield "documents", document | {"ownRead": own} | acl.visibility(read)
    for period in _capped(rows_of, project, "commentPeriods", projectId=project["id"]):
        yield "commentPeriods", period
        yield from (("comments", row) for row in _capped(rows_of, period, "comments", periodId=period["id"]))
    yield from (("groups", row) for row in _capped(rows_of, project, "groups", projectId=project["id"]))
    for inspection in _capped(rows_of, project, "inspections", kind="Inspection", projectId=project["id"]):
        yield "inspections", inspection
        within = {"inspection": inspection["inspection"]}
        for element in _capped(rows_of, inspection, "inspections", kind="InspectionElement", **within):
            yield "inspections", element
            items = _capped(rows_of, element, "inspections", kind="InspectionItem", element=element["id"], **within)
            yield from (("inspections", row) for row in items)


def _capped(rows_of, parent, container, **values):
    rows = _open_rows(rows_of, container, **values)
    return [row | acl.visibility(acl.cap(acl.childs_own_read(row), parent["read"])) for row in rows]


def _open_rows(rows_of, container, **values):
    matching = (row for row in rows_of(container) if all(row.get(name) == value for name, value in values.items()))
    return [row for row in matching if "read" in row and not acl.is_sealed(row)]
