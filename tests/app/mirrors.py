"""The app's writes of notifications, updates, comment periods, comments, lists and organizations."""

from uuid import NAMESPACE_OID, uuid5

from tests.app import acl
from tests.app.cascade import cascade_to_comments
from tests.app.mirror_rows import CONTAINERS, row_from
from tests.app.values import id_of, only

OTHER_OWNERS = ("demi", "engage")


class Mirrors:
    """Each method that writes one row returns it, or None if the app answers that it lacks the row's parent."""

    def __init__(self, sandbox, app):
        self._cosmos = sandbox.cosmos
        self._eagle = sandbox.eagle
        self._app = app

    def row(self, dataset, id):
        """Return the row with this id, or else the one that was made here and has it as its Eagle id."""
        kind = {"kind": dataset} if CONTAINERS[dataset] == "lists" else {}
        stored = self._app.find(CONTAINERS[dataset], **kind)
        return next((row for field in ("id", "eagleId") for row in stored if id and row.get(field) == id), None)

    def push(self, dataset, record, *, stamped=True, deleted=False):
        """Take Eagle's push. Only a period records its delete: any other record arrives as if it were unpublished."""
        stored = self.row(dataset, record["_id"]) or {}
        if stamped and self._app.is_outdated(stored):
            return stored
        if deleted:
            record = record | ({"isDeleted": True} if dataset == "CommentPeriod" else {"read": ["sysadmin", "staff"]})
        kept = only(stored, {"eaglePushedAt"}) | (self._app.push_stamp() if stamped else {})
        kept["sources"] = (stored.get("sources") or {}) | {"eagle": record}
        if stored.get("sourceSystem") in OTHER_OWNERS:
            return self._write(dataset, stored | kept | {"eagleId": record["_id"]}, stored)
        if acl.is_sealed(stored):
            kept |= only(stored, {"read", "isPublished", "sealedAt"})
        row = self._build(dataset, record, "eagle")
        return row and self._write(dataset, row | kept, stored)

    def run_seed_public_reads(self, *datasets):
        """Run the app's script, which writes what Eagle serves as a push without a stamp does. It hides nothing."""
        for dataset in CONTAINERS:
            if dataset in datasets or not datasets:
                for record in self._eagle.served(dataset):
                    self.push(dataset, record, stamped=False)

    def create(self, dataset, **fields):
        """Make a public record in DEMI, with a UUID. `project` and `period` name its parent, as in Eagle's records."""
        id = str(uuid5(NAMESPACE_OID, f"{dataset} {len(self._app.find(CONTAINERS[dataset]))}"))
        due = {"status": "published", "publishDate": self._app.now()} if dataset == "RecentActivity" else {}
        row = self._build(dataset, {"_id": id, "read": acl.read_at(acl.PUBLIC), **due, **fields}, "demi")
        return row and self._write(dataset, row | {"eagleId": None}, {})

    def push_engagement(self, number, project, *, eagle_id=None, published=True):
        """Take ENGAGE's push of a comment period. With `eagle_id` it takes over that period of Eagle's, or names it."""
        id = f"engage-{number}"
        stored = self.row("CommentPeriod", eagle_id) or self.row("CommentPeriod", id) or {}
        read = ["public", "staff", "sysadmin"] if published else ["staff", "sysadmin"]
        row = self._build("CommentPeriod", {"_id": stored.get("id", id), "project": project, "read": read}, "engage")
        if row is None:
            return None
        row |= {"engagementId": str(number), "eagleId": stored.get("eagleId") or eagle_id}
        return self._write("CommentPeriod", row | {"sources": (stored.get("sources") or {}) | row["sources"]}, stored)

    def _write(self, dataset, row, stored):
        """Store a row in place of `stored`. A period's new level reaches its comments, and a notification's nothing."""
        container = CONTAINERS[dataset]
        written = self._cosmos.put(container, row)
        key = {"commentPeriods": "projectId", "comments": "periodId"}.get(container)
        if key and stored and stored[key] != row[key]:
            self._cosmos.delete(container, stored["id"], stored[key])
        if container == "commentPeriods" and (not stored or acl.level(stored["read"]) != acl.level(row["read"])):
            self._cosmos.put_many("comments", cascade_to_comments(row, self._cosmos.rows))
        return written

    def _build(self, dataset, record, owner):
        parent = None
        if dataset == "Comment":
            parent = self.row("CommentPeriod", record["period"])
        elif eagle_id := id_of(record.get("project")):
            notification = self.row("ProjectNotification", eagle_id)  # it wins an id that a Track row names too
            parent = notification or self._app.project(eagle_id)
            if notification and dataset == "CommentPeriod":
                parent = {"id": notification["id"]}
        if parent is None and dataset in ("CommentPeriod", "Comment"):
            return None
        return row_from(dataset, record, parent, owner)
