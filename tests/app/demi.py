"""The live app's writes. Each act is whole: no request of a job falls inside one."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.app import acl, chunks, rows
from tests.app.assessments import derived_fields
from tests.app.cascade import cascade, cascade_to_comments
from tests.app.mirrors import Mirrors
from tests.app.projects import project_from
from tests.app.public import is_scan_cleared, is_update_image, public_view
from tests.app.values import without

PUSHED_FIELDS = ("displayName", "typeId", "fileSize", "isDeleted")  # those whose pushed values are remembered


class Refused(Exception):
    """The app answers 409."""


@dataclass
class Decisions:
    """What people and the app have done, kept apart from the rows, which a job may get wrong.

    A project is known here by its Eagle id, if it has one.
    """

    holds: dict = field(default_factory=dict)  # the level, by id
    work: dict = field(default_factory=dict)  # the value, by container, id and field
    pushed_as_hidden: set = field(default_factory=set)
    extracted: set = field(default_factory=set)  # the documents that the extraction host has finished


def identity(container, row):
    """What a row stands for. A document may have two copies, and a project a twin or another Track id."""
    return (row.get("eagleId") or row["id"]) if container == "projects" else row["id"]


class App:
    def __init__(self, sandbox):
        self._cosmos = sandbox.cosmos
        self._search = sandbox.search
        self._eagle = sandbox.eagle
        self.mirrors = Mirrors(sandbox, self)
        self.decisions = Decisions()
        self.reaches_search = True  # its merges into the indexes are best effort

    def public_view(self):
        def rows_of(table):
            name, _, is_index = table.partition(" ")
            return (self._search if is_index else self._cosmos).rows(name)

        return public_view(rows_of, self.now())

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
        under_a_notification = self._eagle.get("ProjectNotification", record["project"])
        parent = None if under_a_notification else self.project(record["project"])
        if not parent and not under_a_notification:
            return
        target = parent["id"] if parent else record["project"]
        stored = self._cosmos.get("documents", record["_id"], target) or self.document(record["_id"]) or {}
        if acl.is_sealed(stored) or (stamped and self.is_outdated(stored)):
            return
        labels = {item["_id"]: item["name"] for item in self._eagle.rows("List")}
        row = rows.document_from(record, target, labels, stored)
        read = acl.cap(row["read"], parent["read"]) if parent else row["read"]
        if deleted:
            row["isDeleted"] = True
        read = acl.unless_deleted(read, row)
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
        if stamped and self.is_outdated(stored):
            return
        read = acl.base(record.get("read"))
        if acl.is_sealed(stored) or stored.get("demiOwnedAt"):
            read = stored["read"]
        elif stored.get("levelHeldAt"):
            read = acl.cap(read, stored["read"])
        row = project_from(stored, {"eagle": record})
        if (stored["sources"].get("eagle") or {}).get("isDeleted"):  # Eagle may take back only its own delete
            row.pop("isDeleted", None)
        read = acl.unless_deleted(read, row)
        row = self._write("projects", row, **acl.visibility(read), **(self.push_stamp() if stamped else {}))
        if set(read) != set(stored.get("read", ())) or stored.get("cascadePendingAt"):
            self.cascade(row)
        twin = self._cosmos.get("projects", new["id"], new["id"])
        if twin and acl.level(twin["read"]) > acl.level(read):
            self.cascade(self._write("projects", twin, **acl.visibility(acl.cap(twin["read"], read))))
        if acl.level(record.get("read")) < acl.PUBLIC:
            self.decisions.pushed_as_hidden.add(record["_id"])

    def is_outdated(self, stored):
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

    def set_project_level(self, project, level):
        """The staff's route. It patches no chunk, holds no child, and leaves the twin to the next push."""
        if project.get("isDeleted"):
            raise Refused("The project is deleted.")
        was = acl.level(project["read"])
        eagles = (project.get("sources") or {}).get("eagle")
        if level < was:
            self.hold_project(project, acl.read_at(level))
        elif level > was and (level == acl.PUBLIC or (eagles and level >= acl.level(eagles.get("read")))):
            self._lift_hold(identity("projects", project))
            self.cascade(self._write_level(project, acl.read_at(level), levelHeldAt=None))
        else:
            self._move_hold(identity("projects", project), level)
            written = self._write_level(project, acl.read_at(level))
            if level != was:
                self.cascade(written)

    def hold_project(self, project, read):
        self.decisions.holds[identity("projects", project)] = acl.level(read)
        self.cascade(self._write_level(project, read, levelHeldAt=self.now()))

    def set_document_level(self, document, level):
        """The staff's route. It overwrites `ownRead`, and only a narrowing sets a hold."""
        was = acl.level(document["read"])
        project = self._cosmos.get("projects", document["projectId"], document["projectId"])
        if level > max(was, acl.level(project["read"]) if project else acl.TEAM):
            raise Refused("The document would be wider than its project. A notification counts as team.")
        hold = {}
        if level < was:
            self.decisions.holds[document["id"]] = level
            hold = {"levelHeldAt": self.now()}
        elif was < level == acl.PUBLIC:
            self._lift_hold(document["id"])
            hold = {"levelHeldAt": None}
        else:
            self._move_hold(document["id"], level)
        self._set_level(document | {"ownRead": acl.read_at(level)}, acl.read_at(level), **hold)

    def take_down_project(self, project, level=acl.STAFF):
        self.set_project_level(project, min(level, acl.level(project["read"])))

    def take_down_document(self, document, level=acl.STAFF):
        self.set_document_level(document, min(level, acl.level(document["read"])))

    def release_project(self, project):
        self.set_project_level(project, acl.PUBLIC)

    def release_document(self, document):
        self.set_document_level(document, acl.PUBLIC)

    def unpublish_child(self, container, row):
        """Hide a period, comment, update or notification. It can't be held, so the app takes it over from Eagle."""
        if row.get("sourceSystem") == "engage":
            raise Refused("ENGAGE owns the period.")
        staff = acl.read_at(acl.STAFF)
        own = {} if container == "notifications" else {"demi": {"read": staff}}
        row = row | {"sources": (row.get("sources") or {}) | own} | acl.visibility(acl.cap(row["read"], staff))
        written = self.edit(container, row, sourceSystem="demi")
        if container == "commentPeriods":
            self._cosmos.put_many("comments", cascade_to_comments(written, self._cosmos.rows))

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

    def _lift_hold(self, id):
        self.decisions.holds.pop(id, None)
        self.decisions.pushed_as_hidden.discard(id)

    def _move_hold(self, id, level):
        if id in self.decisions.holds:
            self.decisions.holds[id] = level

    def _write_level(self, project, read, **values):
        is_native = project["sourceSystem"] != "eagle" and not (project.get("sources") or {}).get("track")
        if is_native or project.get("demiOwnedAt"):
            project = project | {"syncVersion": project.get("syncVersion", 0) + 1}
        return self.edit("projects", project | acl.visibility(read), **values)

    def _set_level(self, document, read, **values):
        self.edit("documents", document | acl.visibility(read), **values)
        self._patch_chunks(self.find("chunks", documentId=document["id"]), acl.visibility(read))

    # The app's own work

    def cascade(self, project):
        for container, row in list(cascade(project, self._cosmos.rows)):
            if container == "updates":  # its patch leaves updatedAt alone
                self._cosmos.put(container, row)
            else:
                self._write(container, row)
        if project.get("cascadePendingAt"):
            self._write("projects", project, cascadePendingAt=None)

    def run_extraction_host(self):
        """Extract what is new. Prod has no queue, and the host skips what it has finished, whatever the row says."""
        for document in self.find("documents", contentExtracted=False):
            has_a_file = document.get("s3Key") and is_scan_cleared(document) and not is_update_image(document)
            is_open = not document.get("isDeleted") and not acl.is_sealed(document)
            if has_a_file and is_open and document["id"] not in self.decisions.extracted:
                self.extract(self.document(document["id"]))

    def extract(self, document, chunks_per_page=1):
        """Ingest the document's text. A chunk whose stored hash matches is skipped, and keeps all that it has."""
        id = document["id"]
        stored = {chunk["id"]: chunk for chunk in self.find("chunks", documentId=id)}
        made = list(chunks.chunks_of(document, chunks.stamp_of(document, self.now()), self.now(), chunks_per_page))
        for chunk in made:
            if stored.pop(chunk["id"], {}).get("itemHash") != chunk["itemHash"]:
                self._cosmos.put("chunks", chunk)
        for left_over in stored:
            self._cosmos.delete("chunks", left_over, id)
        self.decisions.extracted.add(id)
        state = {"contentExtracted": True, "contentPageCount": len(made), "contentExtractionError": None}
        self.edit("documents", document | state, contentExtractedAt=self.now())

    def restamp(self, document):
        """Stamp the chunks and lower the flag, as the queue's handler does. It leaves their `read` alone."""
        stamp = chunks.stamp_of(document, self.now())
        stored = self.find("chunks", documentId=document["id"])
        self._patch_chunks(
            [each for each in stored if (each.get("parentStampedAt") or "") < stamp["parentStampedAt"]], stamp
        )
        self._write("documents", document, parentFieldsPending=False, parentFieldsPendingAt=None)

    def _patch_chunks(self, stored, values):
        self._cosmos.put_many("chunks", [chunks.patched(chunk, values) for chunk in stored])

    def _write(self, container, row, **values):
        """Store the row, and merge its level into its index if that has it."""
        stored = self._cosmos.put(container, row | values | {"updatedAt": self.now()})
        if container in ("projects", "documents") and self.reaches_search:
            for indexed in self._search.rows(container):
                if indexed["id"] == stored["id"] and indexed["read"] != stored["read"]:
                    self._search.put(container, indexed | acl.visibility(stored["read"]))
        return stored
