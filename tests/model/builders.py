"""Small stored rows and upstream records for the tests of the rules."""

PUBLIC, STAFF, TEAM, SEALED = ["staff", "idir", "public"], ["staff"], ["team"], ["compliance"]
EARLY, LATE = "2025-01-01T00:00:00.000Z", "2025-06-01T00:00:00.000Z"
MINE, DAM, NOTICE = "a" * 24, "b" * 24, "c" * 24  # Eagle's ids for two projects and a notification
DOC = "d" * 24
SEAL = {"read": SEALED, "sealedAt": EARLY, "isPublished": False}


def document(level=PUBLIC, **fields):
    """Return a stored document from Eagle under project 1, with `level` as both its ACL and its own ACL."""
    row = {"id": DOC, "projectId": "1", "sourceSystem": "eagle", "displayName": "Report", "_etag": "e1"}
    return row | {"read": level, "ownRead": level, "isPublished": "public" in level} | fields


def project(id="1", eagle_id=MINE, level=PUBLIC, **fields):
    """Return a stored Track row that is matched with an Eagle project, unless `eagle_id` is None."""
    sources = {"track": track_record(id, eagle_id), "eagle": eagle_id and eagle_project(eagle_id)}
    row = {"id": id, "eagleId": eagle_id, "sourceSystem": "track", "sources": sources}
    return row | {"read": level, "isPublished": "public" in level} | fields


def twin(level=PUBLIC, **fields):
    """Return the stored `eagle-<id>` row of the mine."""
    row = {"id": f"eagle-{MINE}", "eagleId": MINE, "sourceSystem": "eagle", "sources": {"eagle": eagle_project(MINE)}}
    return row | {"read": level, "isPublished": "public" in level} | fields


def track_record(id="1", guid=MINE, **fields):
    return {"track_project_id": int(id), "name": "Track's name", "epic_guid": guid or ""} | fields


def eagle_project(id=MINE, **fields):
    return {"_id": id, "name": "Eagle's name", "read": PUBLIC} | fields
