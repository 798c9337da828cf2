"""Everything that the services hold at one moment."""

import re
from dataclasses import dataclass, replace

from tests.app import acl, rows
from tests.app.demi import identity

CHILDREN = ("commentPeriods", "comments", "groups", "inspections")
MIRRORS = ("notifications", "updates", "lists")  # and two of the children: only the app fills these from Eagle
CONTAINERS = ("projects", "documents", "chunks", *CHILDREN, *MIRRORS)
INDEXES = ("projects index", "documents index", "chunks index")
DATASETS = (
    "Project",
    "ProjectNotification",
    "Document",
    "RecentActivity",
    "CommentPeriod",
    "Comment",
    "Organization",
    "List",
)

MARK = "opsDelete"  # on a row whose delete has begun
SYSTEM_FIELDS = {"_rid", "_self", "_etag", "_attachments", "_ts"}
PENDING_PAIR = {"parentFieldsPending", "parentFieldsPendingAt"}
# Fields that say when or how a row was written, and nothing about what it stands for.
BOOKKEEPING = {
    *SYSTEM_FIELDS,
    *PENDING_PAIR,
    *("updatedAt", "parentStampedAt", "cascadePendingAt", "movedFromProjectId", "movedFromEtag", "itemHash"),
}
LEVEL_FIELDS = {"read", "ownRead", "isPublished", "opsHidden"}  # the last says why a seed hid the row


@dataclass(frozen=True)
class Change:
    table: str
    key: str
    before: dict | None
    after: dict | None

    @property
    def row(self):
        return self.after or self.before

    @property
    def fields(self):
        """Those that differ, where absent and null are alike."""
        before = self.before or {}
        after = self.after or {}
        return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)} - SYSTEM_FIELDS

    def __str__(self):
        name = f"{self.table} {self.key}"
        if not self.after:
            return f"{name} is gone"
        if not self.before:
            return f"{name} is new, with read {self.after.get('read')}"
        values = (f"{f} {self.before.get(f)!r:.50} → {self.after.get(f)!r:.50}" for f in sorted(self.fields))
        return f"{name}: {', '.join(values) or 'written as it was'}"


@dataclass(frozen=True)
class State:
    tables: dict  # each container's and each index's rows, by key
    eagle: dict  # Eagle's records, by id
    notifications: frozenset  # the ids of those that are notifications

    @classmethod
    def of(cls, sandbox):
        records = {record["_id"]: record for dataset in DATASETS for record in sandbox.eagle.rows(dataset)}
        notifications = frozenset(record["_id"] for record in sandbox.eagle.rows("ProjectNotification"))
        return cls({table: _read(sandbox, table) for table in CONTAINERS + INDEXES}, records, notifications)

    def refreshed(self, sandbox, table):
        return replace(self, tables=self.tables | {table: _read(sandbox, table)})

    def changes_since(self, earlier):
        return [
            Change(table, key, earlier.tables[table].get(key), now.get(key))
            for table, now in self.tables.items()
            if now is not earlier.tables[table]
            for key in sorted(now.keys() | earlier.tables[table].keys(), key=str)
            if now.get(key) != earlier.tables[table].get(key)
        ]

    def eagle_changes_since(self, earlier):
        ids = sorted(self.eagle.keys() | earlier.eagle.keys())
        changes = (Change("Eagle's", id, earlier.eagle.get(id), self.eagle.get(id)) for id in ids)
        return [change for change in changes if change.before != change.after]

    def rows(self, table):
        """Return a table's rows. A container that the checker doesn't watch has none."""
        return self.tables.get(table, {}).values()

    def find(self, table, id):
        """A document's copies, the rows that name an Eagle project, or the one row with that id."""
        return [row for row in self.rows(table) if identity(table, row) == id]

    def current(self, table, id):
        found = self.find(table, id)
        return rows.main_row(found) if table == "projects" else rows.current_copy(found)

    def chunks(self, document_id):
        return [chunk for chunk in self.rows("chunks") if chunk["documentId"] == document_id]

    def parent(self, table, row):
        if table == "comments":
            return self.tables["commentPeriods"].get(row["periodId"])
        if table == "inspections" and row["kind"] != "Inspection":
            return self.tables["inspections"].get(row.get("element") or row["inspection"])
        return self.tables["projects"].get(row.get("projectId"))

    def eagle_parent(self, document):
        """Return Eagle's id of the project or notification that a stored document is under."""
        parent = self.parent("documents", document)
        return identity("projects", parent) if parent else str(document.get("projectId")).removeprefix("eagle-")

    def has_a_home_for(self, record):
        """Whether an Eagle document's parent is a notification, or a project that has an open row."""
        project = self.current("projects", record["project"])
        return not acl.is_sealed(project) if project else record["project"] in self.notifications

    def eagle_level(self, id):
        """An anonymous caller learns only that a record isn't public, so staff is the most that it must assume."""
        is_public = id in self.eagle and "public" in self.eagle[id].get("read", ["public"])
        return acl.PUBLIC if is_public else acl.STAFF


def level(row):
    return acl.level(row.get("read"))


def own_level(document):
    return min(acl.level(acl.own_read(document)), acl.SEALED if acl.is_sealed(document) else acl.PUBLIC)


def subject(key):
    """The id of the project, document or other child that a row's key names. A chunk's is its document's."""
    return re.split(" |::", key)[0]


def key_of(table, row):
    if table == "documents":
        return f"{row['id']} under {row.get('projectId')}"
    return row.get("chunkId") or row["id"]  # a damaged row of the chunks index may name no chunk


def _read(sandbox, table):
    found = sandbox.search.rows(table.split()[0]) if table in INDEXES else sandbox.cosmos.rows(table)
    return {key_of(table, row): row for row in found}
