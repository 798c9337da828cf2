"""The duties of a backup and of a recovery. A store is read as docs/backup.md describes it."""

import hashlib
import json
from pathlib import Path

import pyarrow.parquet as pq

from tests.app import acl, rows
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import BOOKKEEPING, level
from tests.faults.checker.text import lacks_text

EXTRACTION = {*rows.UNEXTRACTED, "pageNumbered", "pageCount", "extraction", "extractionMethod"}


def wrongs_of_a_backup(watch, result):
    manifests = sorted(Path(watch.run.parameters["to"]).glob("manifests/*.json"))
    finished = [past for past in watch.run.history.values() if past.job == "backup" and _has_passed(past.folder)]
    if len(manifests) != sum(past.parameters["to"] == watch.run.parameters["to"] for past in finished):
        yield Violation("left another number of backups than runs that passed", str(len(manifests)))
    if result["status"] != "passed":
        return
    entries, texts = _read_backup(manifests[-1])
    _, earlier = _read_backup(manifests[-2]) if manifests[1:] else ({}, {})
    for id in sorted({row["id"] for row in watch.state.rows("documents")} | earlier.keys()):
        # Excuse: the app may write a document after the run's last look at it.
        states = (watch.start, watch.state) if watch.knowledge.has_not_seen(id) else (watch.state,)
        due = [_whole_text(state, id) or earlier.get(id) for state in states]
        if texts.get(id) not in due:
            yield Violation("saved other text than DEMI has, or the last backup had", id)
        saved = (
            {(each["on"], each["kind"]) for each in json.loads(entries[id]["restrictions"])} if id in entries else ()
        )
        if not any(_restrictions(state, id) <= set(saved) for state in states):
            yield Violation("didn't save a hold or a seal", id)


def _has_passed(folder):
    return json.loads((folder / "result.json").read_bytes())["status"] == "passed"


def _read_backup(manifest):
    """Return a backup's entries, and the texts that it calls whole, by document."""

    def rows_of(name):
        path = manifest.parents[1] / name
        assert hashlib.sha256(path.read_bytes()).hexdigest() == path.stem
        return pq.ParquetFile(path).read(use_threads=False).to_pylist()

    entries = {entry["id"]: entry for entry in rows_of(json.loads(manifest.read_bytes())["catalog"])}
    return entries, {
        id: {chunk["id"]: chunk["content"] for chunk in rows_of(entry["file"]) if chunk["documentId"] == id}
        for id, entry in entries.items()
        if entry["whole"]
    }


def _whole_text(state, id):
    is_whole = (state.current("documents", id) or {}).get("contentExtracted") and not lacks_text(state, id)
    return {chunk["id"]: chunk["content"] for chunk in state.chunks(id)} if is_whole else None


def _restrictions(state, id):
    document = state.current("documents", id) or {}
    found = {("document", "soft delete")} if document.get("isDeleted") else set()
    for on, row in (("document", document), ("project", state.parent("documents", document) or {})):
        found |= {(on, kind) for kind, has in (("hold", row.get("levelHeldAt")), ("seal", acl.is_sealed(row))) if has}
    return found


def wrongs_of_a_recovery(watch):
    """Check each write, however the run ended: it may only add chunks, and have their document claim them."""
    created = set()
    for change, before, _ in watch.landed:
        if change.table == "chunks" and not change.before:
            created.add(change.key)
        elif change.table == "chunks" and change.key not in created and change.fields - BOOKKEEPING:
            yield Violation("changed a chunk that it hadn't added", str(change))
        elif change.table == "documents":
            if change.fields - BOOKKEEPING - EXTRACTION:
                yield Violation("changed more of a document than its claim", str(change))
            if len(before.chunks(change.row["id"])) != change.row["contentPageCount"]:
                yield Violation("claimed other text than was there", str(change))
            if not watch.run.review:
                yield Violation("changed a claim without a review", str(change))


def leaves_only_text_that_belongs(watch, result):
    """No etag guards a new chunk. So the run must mend each that was wrong for its document as that then was."""
    state = watch.state
    for change, then, _ in watch.landed:
        chunk = state.tables["chunks"].get(change.key) if change.table == "chunks" and not change.before else None
        if chunk is None:
            continue
        id = chunk["documentId"]
        if _restrictions(then, id) and id not in watch.run.parameters.get("ids", ""):
            yield Violation("gave text to a document that is sealed, soft-deleted or held", change.key)
        if len(state.chunks(id)) != state.current("documents", id)["contentPageCount"]:
            yield Violation("left chunks that their document doesn't claim", change.key)
        if level(chunk) not in [level(each.current("documents", id)) for each in (then, state)]:
            yield Violation("left a chunk at another level than its document", change.key)


def brings_back_what_is_claimed(watch, result):
    """In every scenario, the source has the text of each document that lacks it."""
    for id in sorted({row["id"] for row in watch.state.rows("documents")}):
        is_due = not (_restrictions(watch.state, id) or watch.scope.leaves_out(id, watch.state))
        if lacks_text(watch.state, id) and is_due and not watch.knowledge.met_an_act:
            yield Violation("left a document without the text that it claims", id)
