"""The checks on a state: what is more visible than it should be, half done, or other than expected."""

from tests.app import acl, rows
from tests.app.demi import identity
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import BOOKKEEPING, CHILDREN, INDEXES, MARK, level, own_level
from tests.faults.checker.text import lacks_text
from tests.faults.checker.watch import REGISTRY

LACKS_TEXT = "left a document claiming text that it lacks"


def loose_ends(state, decisions):
    """Everything in DEMI that is more visible than it should be, or half done."""
    return {*_wider_than_parents(state), *wider_in_search(state), *_half_done(state), *_undone(state, decisions)}


def new_loose_ends(watch):
    """Return the loose ends that a run made. An undo may put back the text or index rows that were astray."""
    ends = loose_ends(watch.state, watch.decisions) - loose_ends(watch.start, watch.decisions)
    if undone := watch.run.undone:
        ends -= set(only_in_search(undone.before))
        # Excuse: once another run has deleted its document, an index row without a chunk may be the last copy of text.
        last_copies = undone.before.tables["chunks index"].keys() - undone.before.tables["chunks"].keys()
        ends -= {end for end in only_in_search(watch.state) if end.detail in last_copies}
        ends -= {end for end in _half_done(undone.before) if end.kind == LACKS_TEXT}
    return sorted(ends, key=str)


def _wider_than_parents(state):
    for table in ("documents", *CHILDREN):
        for key, row in state.tables[table].items():
            parent = state.parent(table, row)
            if parent and level(row) > level(parent):
                yield Violation(f"left {table} wider than their parent", key)
    for key, row in state.tables["documents"].items():
        if level(row) > level(state.current("documents", row["id"])):
            yield Violation("left an old copy wider than the current one", key)


def wider_in_search(state):
    yield from only_in_search(state)
    for table in REGISTRY:
        for id, indexed in state.tables[f"{table} index"].items():
            widest = max((level(row) for row in state.rows(table) if row["id"] == id), default=acl.PUBLIC)
            if level(indexed) > widest or (indexed["isPublished"] and widest < acl.PUBLIC):
                yield Violation(f"left the {table} index wider than Cosmos", id)


def only_in_search(state):
    for table in REGISTRY:
        for id in state.tables[f"{table} index"].keys() - {row["id"] for row in state.rows(table)}:
            yield Violation(f"left a deleted row in the {table} index", id)
    for key, indexed in state.tables["chunks index"].items():
        if not state.find("documents", indexed["documentId"]):
            yield Violation("left a deleted document's text in the index", key)


def _half_done(state):
    for key, chunk in state.tables["chunks"].items():
        document = state.current("documents", chunk["documentId"])
        if not document:
            yield Violation("left a chunk without a document", key)
        elif rows.parent_fields(chunk) != rows.parent_fields(document) and not document.get("parentFieldsPending"):
            yield Violation("left a stale chunk without a flag", key)
    for row in state.rows("documents"):
        if lacks_text(state, row["id"]):
            yield Violation(LACKS_TEXT, row["id"])
    parents = {row.get("projectId") for row in state.rows("documents")}
    for table in REGISTRY:
        for key, row in state.tables[table].items():
            # Excuse: nobody may write a sealed row. Excuse: a project that gains a document waits, marked and hidden.
            if row.get(MARK) and not acl.is_sealed(row) and not (key in parents and level(row) < acl.PUBLIC):
                yield Violation("left a delete half done", key)


def _undone(state, decisions):
    for (table, id, field), value in decisions.work.items():
        row = state.current(table, id)
        if row and row.get(field) != value:
            yield Violation(f"left another writer's {field} behind", f"{table} {id}")
    for table in REGISTRY:
        for key, row in state.tables[table].items():
            if level(row) > decisions.holds.get(identity(table, row), acl.PUBLIC):
                yield Violation("left a row wider than its hold", f"{table} {key}")


def text_out_of_line(state):
    """What a verify must mend in the chunks, beyond the loose ends of any run."""
    for key, chunk in state.tables["chunks"].items():
        document = state.current("documents", chunk["documentId"])
        is_held = document and (document.get("levelHeldAt") or acl.is_sealed(document))
        if is_held and level(chunk) > own_level(document):
            yield Violation("left a chunk wider than its document's hold", key)
        if document and level(chunk) < level(document):
            yield Violation("left a chunk narrower than its document", key)
        if level(state.tables["chunks index"].get(key, chunk)) > level(chunk):
            yield Violation("left the chunks index wider than Cosmos", key)


def flags_left_up(state):
    for key, row in state.tables["documents"].items():
        if row.get("parentFieldsPending") and not acl.is_sealed(row):
            yield Violation("left a pending flag up", key)


def being_deleted(state):
    return [row for row in state.rows("documents") if row.get(MARK)]


def missing_from_search(state):
    """Yield the rows that search lacks, in a state in which the indexers have just run."""
    # Excuse: nobody may write a sealed document's chunks, and an indexer pulls only what is written.
    sealed = {row["id"] for row in state.rows("documents") if acl.is_sealed(row)}
    going = {row["id"] for row in being_deleted(state)}
    for index in INDEXES:
        for row in state.rows(index.split()[0]):
            id = row.get("documentId", row["id"])
            if row["id"] not in state.tables[index] and id not in sealed | going:
                yield Violation(f"lost a row of the {index} for good", row["id"])


def differences(expected, found, kind, *, after_an_undo=False):
    """Yield where two states differ in more than bookkeeping. A flag that is up isn't bookkeeping."""
    for change in found.changes_since(expected):
        flags = {bool(row.get("parentFieldsPending")) for row in (change.before or {}, change.after or {})}
        fields = change.fields - BOOKKEEPING
        is_an_edit = change.before and change.after
        if is_an_edit and acl.own_read(change.before) == acl.own_read(change.after):
            fields -= {"ownRead"}  # the cascade takes `read` for a missing ownRead, so saving it changes nothing
        if (
            after_an_undo
            and is_an_edit
            and change.table.startswith("chunks")
            and level(change.after) > level(change.before)
        ):
            fields -= {"read", "isPublished"}  # only a hold narrows chunks
        if is_an_edit and bool(change.before.get("levelHeldAt")) == bool(change.after.get("levelHeldAt")):
            fields -= {"levelHeldAt"}  # each takedown sets its own, and lifting one leaves a null
        # Excuse: a document has one index row, which an indexer fills from whichever copy was written last.
        if change.table == "documents index" and len(found.find("documents", change.key)) > 1:
            fields -= {"projectId"}
        if fields or len(flags) > 1:
            yield Violation(kind, str(change))
