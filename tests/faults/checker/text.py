"""The checks on documents' text, which nobody extracts twice, and on the chunks that hold it."""

from tests.app import acl
from tests.app.chunks import item_hash
from tests.faults.checker.runs import Violation, journal_of
from tests.faults.checker.state import MARK, level


def lacks_text(state, id):
    """Whether a document claims more chunks than Cosmos has."""
    document = state.current("documents", id)
    return bool(document and document.get("contentExtracted") and len(state.chunks(id)) < document["contentPageCount"])


def wrongs_to_a_chunk(watch, before, change):
    """Yield the kind of each rule that one write to a chunk, or to its index row, breaks."""
    if change.table == "chunks" and change.after:
        yield from _wrong_hash(change)
    if change.table == "chunks" and change.before and change.after and _narrows_without_a_hold(watch, before, change):
        yield "narrowed a chunk whose document has no hold"
    if not change.after and not _may_take_text(watch, before, change):
        yield "deleted the last copy of a live document's text"


def _wrong_hash(change):
    stored = change.after.get("itemHash")
    was_patched = change.before and change.fields and stored == change.before.get("itemHash")
    if stored and (was_patched or stored != item_hash(change.after)):
        yield "changed a chunk and kept its itemHash"


def _narrows_without_a_hold(watch, before, change):
    """A push never raises a chunk again. A run may still take back what it, or the run that it undoes, raised."""
    id = change.after["documentId"]
    if level(change.after) >= level(change.before) or any(map(_is_held, before.find("documents", id))):
        return False
    undone = watch.run.undone
    states = [watch.start, *([undone.before] if undone and undone.job in ("verify", "restore") else [])]
    earlier = [state.tables["chunks"].get(change.key) for state in states]
    return not any(chunk is None or level(chunk) <= level(change.after) for chunk in earlier)


def _is_held(document):
    return bool(document.get("levelHeldAt")) or acl.is_sealed(document)


def _may_take_text(watch, before, change):
    """Text goes only with its document, by an undo of the run that added it, or as an orphan that isn't a last copy."""
    id = change.before["documentId"]
    if all(copy.get(MARK) for copy in before.find("documents", id)):
        return True
    # Excuse: an etag guards one row, so no write to a chunk can be made to depend on its document's mark.
    if watch.knowledge.has_not_seen(id) and id in watch.deletes_begun:
        return True
    undone = watch.run.undone
    writes = [*(each for each, _, _ in watch.landed), *(undone.changes if undone else ())]
    was_added = any(each.table == "chunks" and each.key == change.key and not each.before for each in writes)
    if change.table == "chunks index":
        came_with_it = was_added and change.key not in (undone.before if undone else watch.start).tables["chunks index"]
        return came_with_it or change.key in before.tables["chunks"] or not lacks_text(before, id)
    return was_added


def chunks_left_hidden(state, ids):
    """Yield the chunks that are narrower than one of these documents, with no flag to say so."""
    for id in sorted(ids):
        document = state.current("documents", id)
        if document and not document.get("parentFieldsPending"):
            for chunk in state.chunks(id):
                if level(chunk) < level(document):
                    yield Violation("left a chunk narrower than its document, without a flag", chunk["id"])


def widened_documents(watch):
    """Return the ids of the documents that a run made more visible than any copy was, and left so."""
    written = {change.row["id"] for change, _, _ in watch.landed if change.table == "documents"}

    def widest(state, id):
        return max(map(level, state.find("documents", id)), default=acl.SEALED)

    def was_widened_by_the_run(id):
        writes = [(each, before) for each, before, _ in watch.landed if each.table == "documents" and each.after]
        return any(each.row["id"] == id and level(each.after) > widest(before, id) for each, before in writes)

    return {id for id in written if was_widened_by_the_run(id) and widest(watch.state, id) > widest(watch.start, id)}


def text_not_given_back(watch, result):
    """Check each document that is live again after a delete began on it.

    If its chunks are all there, it must claim them. If not, the run must say whose journal has them.
    """
    for id, mark in _marks_of_deletes_taken_back(watch).items():
        document = watch.state.current("documents", id)
        if not document or document.get(MARK) or acl.is_sealed(document):
            continue
        claimed = _chunks_claimed_before(watch, id, mark)
        stored = watch.state.chunks(id)
        if claimed and len(stored) >= len(claimed) and not document.get("contentExtracted"):
            yield Violation("left a document not claiming the text that it has", id)
        elif len(stored) < len(claimed) and not _names_a_journal_with(claimed[0]["content"], watch, result):
            yield Violation("left a document without its text, and didn't say whose journal has it", id)


def _marks_of_deletes_taken_back(watch):
    """Return the mark of each document that the run marked, unmarked, or brought back by an undo."""
    own = [change for change, _, _ in watch.landed if change.table == "documents"]
    created = {change.row["id"] for change in own if not change.before}
    undone = watch.run.undone.changes if watch.run.undone else []
    removals = [each for each in undone if each.table == "documents" and not each.after and each.row["id"] in created]
    rows = [row for change in (*removals, *own) for row in (change.before, change.after) if row]
    # Excuse: once a delete has ended, a push may make the row anew at any time, even after the run's last request.
    ended = {change.row["id"] for change in own if not change.after and change.before.get(MARK)}
    return {row["id"]: row[MARK] for row in rows if row.get(MARK) and row["id"] not in ended}


def _chunks_claimed_before(watch, id, mark):
    """Return the document's chunks as the delete with this mark found them, if it had all that it claimed."""
    past = [(change, run.before) for run in watch.run.history.values() for change in run.changes]
    for change, before, *_ in (*watch.landed, *past):
        begins_it = change.row["id"] == id and change.row.get(MARK) == mark and MARK in change.fields
        if begins_it and change.before and change.before.get("contentExtracted") and not lacks_text(before, id):
            return before.chunks(id)
    return []


def _names_a_journal_with(text, watch, result):
    said = " ".join(result["warnings"])
    holders = [past for past in watch.run.history.values() if text.encode() in journal_of(past.folder)]
    return any(str(past.folder) in said and past.machine in said for past in holders)
