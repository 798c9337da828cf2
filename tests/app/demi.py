"""The live app's writes. Each act is whole: no request of a job falls inside one."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.app import acl, rows
from tests.app.assessments import derived_fields
from tests.app.projects import project_from
from tests.app.values import without

PAGES = 2  # of every extracted document, with one chunk each
PUSHED_FIELDS = ("displayName", "typeId", "s3Key", "isDeleted")  # those whose pushed values are remembered


@dataclass
class Decisions:
    """What people and the app have done, kept apart from the rows, which a job may get wrong.

    A project is known here by its Eagle id, if it has one.
    """

    holds: dict = field(default_factory=dict)  # the level, by id
    work: dict = field(default_factory=dict)  # the value, by container, id and field
    pushed_as_hidden: set = field(default_factory=set)


def identity(container, row):
    """What a row stands for. A document may have two copies, and a project a twin or another Track id."""
    return (row.get("eagleId") or row["id"]) if container == "projects" else row["id"]


def text_of(file, page):
    return f"Page {page} of {file}."


class App:
    def __init__(self, sandbox):
        self._cosmos = sandbox.cosmos
        self._search = sandbox.search
        self._eagle = sandbox.eagle
        self.decisions = Decisions()

    def now(self):
        return datetime.fromtimestamp(self._cosmos.clock(), UTC).isoformat(timespec="milliseconds")[:23] + "Z"

    def push_stamp(self):
        return {"eaglePushedAt": int(self._cosmos.clock() * 1000)}

    def find(self, container, **values):
        return [row for row in self._cosmos.rows(container) if all(row.get(k) == v for k, v in values.items())]

    def document(self, id):
        return rows.current_copy(self.find("documents", id=id))

    def project(self, eagle_id):
        return rows.main_row(self.find("projects", eagleId=eagle_id))

    # Eagle's pushes

    def push_document(self, record, *, stamped=True, deleted=False):
        parent = self.project(record["project"])
        if not parent and not self._eagle.get("ProjectNotification", record["project"]):
            return
        target = parent["id"] if parent else record["project"]
        stored = self._cosmos.get("documents", record["_id"], target) or self.document(record["_id"]) or {}
        if acl.is_sealed(stored) or (stamped and self._is_outdated(stored)):
            return
        labels = {item["_id"]: item["name"] for item in self._eagle.rows("List")}
        row = rows.document_from(record, target, labels, stored)
        read = acl.cap(row["read"], parent["read"]) if parent else row["read"]
        if deleted:
            row["isDeleted"] = True
            read = acl.cap(read, acl.read_at(acl.STAFF))
        row = self._write("documents", row, **acl.visibility(read), **(self.push_stamp() if stamped else {}))
        if stored and stored["projectId"] != target:
            self._cosmos.delete("documents", stored["id"], stored["projectId"])
        if stored and rows.parent_fields(stored) != rows.parent_fields(row):
            self.restamp(row)
        self._note_push(stored, row)

    def push_project(self, record, *, stamped=True):
        new = {
            "id": f"eagle-{record['_id']}",
            "trackProjectId": None,
            "eagleId": record["_id"],
            "sourceSystem": "eagle",
        }
        stored = self.project(record["_id"]) or new | {"sources": {"track": None}}
        if stamped and self._is_outdated(stored):
            return
        read = acl.base(record.get("read"))
        if acl.is_sealed(stored) or stored.get("demiOwnedAt"):
            read = stored["read"]
        elif stored.get("levelHeldAt"):
            read = acl.cap(read, stored["read"])
        row = project_from(stored, {"eagle": record})
        if (stored["sources"].get("eagle") or {}).get("isDeleted"):  # Eagle may take back only its own delete
            row.pop("isDeleted", None)
        if row.get("isDeleted"):
            read = acl.cap(read, acl.read_at(acl.STAFF))
        row = self._write("projects", row, **acl.visibility(read), **(self.push_stamp() if stamped else {}))
        if set(read) != set(stored.get("read", ())) or stored.get("cascadePendingAt"):
            self.cascade(row)
        twin = self._cosmos.get("projects", new["id"], new["id"])
        if twin and acl.level(twin["read"]) > acl.level(read):
            self.cascade(self._write("projects", twin, **acl.visibility(acl.cap(twin["read"], read))))
        if acl.level(record.get("read")) < acl.PUBLIC:
            self.decisions.pushed_as_hidden.add(record["_id"])

    def _is_outdated(self, stored):
        return (stored.get("eaglePushedAt") or 0) > self.push_stamp()["eaglePushedAt"]

    def _note_push(self, stored, row):
        for name in PUSHED_FIELDS:
            if stored.get(name) != row.get(name):
                self.decisions.work["documents", row["id"], name] = row.get(name)
        if acl.level(row["ownRead"]) < acl.PUBLIC:
            self.decisions.pushed_as_hidden.add(row["id"])

    # Track

    def sync_track(self, records):
        """Existing rows keep their level and their Eagle id. A new row takes over its twin, or starts at team."""
        for record in records:
            id = str(record["track_project_id"])
            stored = self._cosmos.get("projects", id, id)
            if stored is None:
                self._add_track_row(id, record)
            elif stored["sources"].get("track") != record and not acl.is_sealed(stored):
                self._write("projects", project_from(stored, {"track": record}))

    def _add_track_row(self, id, record):
        eagle_id = record.get("epic_guid") or None
        twin = self.project(eagle_id) if eagle_id else None
        if twin and (twin["sourceSystem"] != "eagle" or twin.get("foldedInto") not in (None, id)):
            return
        start = without(twin, "syncOut", "syncVersion", "foldedInto") if twin else acl.visibility(["team"])
        start |= {"id": id, "trackProjectId": int(id), "eagleId": eagle_id, "sourceSystem": "track"}
        self._write("projects", project_from(start, {"track": record}))
        if twin and twin.get("demiOwnedAt"):
            self._write("projects", without(twin, "demiOwnedAt", "syncOut", "syncVersion"))

    # Staff

    def take_down_project(self, project, level=acl.STAFF):
        self.decisions.holds[identity("projects", project)] = level
        read = acl.cap(project["read"], acl.read_at(level))
        self.cascade(self.edit("projects", project | acl.visibility(read), levelHeldAt=self.now()))

    def take_down_document(self, document, level=acl.STAFF):
        self.decisions.holds[document["id"]] = level
        own = acl.cap(acl.own_read(document), acl.read_at(level))
        self._set_level(document | {"ownRead": own}, acl.cap(document["read"], own), levelHeldAt=self.now())

    def seal_document(self, document):
        self.decisions.holds[document["id"]] = acl.SEALED
        self._set_level(document, acl.read_at(acl.SEALED), sealedAt=self.now())

    def seal_project(self, project):
        self.decisions.holds[identity("projects", project)] = acl.SEALED
        self.cascade(self.edit("projects", project | acl.visibility(acl.read_at(acl.SEALED)), sealedAt=self.now()))

    def edit_project(self, project, **values):
        edited = (project.get("staffEditedAt") or {}) | dict.fromkeys(values, self.now())
        self.edit("projects", project | {"staffEditedAt": edited}, **values)

    def turn_dials(self, project, **levels):
        """Set who may see each named field."""
        row = project | {"vis": (project.get("vis") or {}) | levels}
        self.edit("projects", row | derived_fields(row), vis=row["vis"])

    def edit(self, container, row, **values):
        """Set fields that no job may lose."""
        self.decisions.work |= {(container, identity(container, row), name): value for name, value in values.items()}
        return self._write(container, row, **values)

    def purge_document(self, id, project_id):
        for chunk in self.find("chunks", documentId=id):
            self._cosmos.delete("chunks", chunk["id"], id)
        self._cosmos.delete("documents", id, project_id)

    def _set_level(self, document, read, **values):
        self.edit("documents", document | acl.visibility(read), **values)
        self._cosmos.put_many(
            "chunks", [chunk | acl.visibility(read) for chunk in self.find("chunks", documentId=document["id"])]
        )

    # The app's own work

    def cascade(self, project):
        """Bring a project's level, wider or narrower, to everything under it but the chunks."""
        for document in self._open_rows("documents", projectId=project["id"]):
            own = acl.own_read(document)
            read = acl.cap(acl.base(own) if document.get("sourceSystem") == "eagle" else own, project["read"])
            if document.get("isDeleted"):
                read = acl.cap(read, acl.read_at(acl.STAFF))
            self._write("documents", document, ownRead=own, **acl.visibility(read))
        for period in self._cap_children(project, "commentPeriods", projectId=project["id"]):
            self._cap_children(period, "comments", periodId=period["id"])
        self._cap_children(project, "groups", projectId=project["id"])
        for inspection in self._cap_children(project, "inspections", kind="Inspection", projectId=project["id"]):
            within = {"inspection": inspection["inspection"]}
            for element in self._cap_children(inspection, "inspections", kind="InspectionElement", **within):
                self._cap_children(element, "inspections", kind="InspectionItem", element=element["id"], **within)
        if project.get("cascadePendingAt"):
            self._write("projects", project, cascadePendingAt=None)

    def extract(self, document):
        """Replace the document's chunks with the text of the file that it has now."""
        id = document["id"]
        for chunk in self.find("chunks", documentId=id):
            self._cosmos.delete("chunks", chunk["id"], id)
        shared = (
            {"documentId": id, "extractedAt": self.now()} | acl.visibility(document["read"]) | self._stamp(document)
        )
        for page in range(1, PAGES + 1):
            own = {"id": f"{id}::p{page}::c0", "pageNumber": page, "chunkIndex": 0}
            self._cosmos.put("chunks", own | shared | {"content": text_of(document["s3Key"], page)})
        extracted = document | {"contentExtracted": True, "contentPageCount": PAGES, "contentExtractionError": None}
        self.edit("documents", extracted, contentExtractedAt=self.now())

    def restamp(self, document):
        """Stamp the chunks and lower the flag, as the queue's handler does."""
        stamp = self._stamp(document)
        chunks = self.find("chunks", documentId=document["id"])
        older = [chunk for chunk in chunks if (chunk.get("parentStampedAt") or "") < stamp["parentStampedAt"]]
        self._cosmos.put_many("chunks", [chunk | stamp for chunk in older])
        self._write("documents", document, parentFieldsPending=False, parentFieldsPendingAt=None)

    def _stamp(self, document):
        at = max(self.now(), document.get("parentFieldsPendingAt") or "")
        return rows.parent_fields(document) | {"parentFieldsVersion": 1, "parentStampedAt": at}

    def _cap_children(self, parent, container, **values):
        capped = []
        for row in self._open_rows(container, **values):
            own = row.get("sources", {}).get("eagle", row)["read"]
            capped.append(self._write(container, row, **acl.visibility(acl.cap(own, parent["read"]))))
        return capped

    def _open_rows(self, container, **values):
        return [row for row in self.find(container, **values) if "read" in row and not acl.is_sealed(row)]

    def _write(self, container, row, **values):
        """Store the row, and merge its level into its index if that has it."""
        stored = self._cosmos.put(container, row | values | {"updatedAt": self.now()})
        if container in ("projects", "documents"):
            for indexed in self._search.rows(container):
                if indexed["id"] == stored["id"] and indexed["read"] != stored["read"]:
                    self._search.put(container, indexed | acl.visibility(stored["read"]))
        return stored
