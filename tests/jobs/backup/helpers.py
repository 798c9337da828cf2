"""Ways to lose text, and to read a store as an analyst would: without the product."""

import hashlib
import json

import pyarrow.parquet as pq

from ops.jobs.backup import Backup
from ops.jobs.recover import Recover
from tests import world
from tests.support import run, variables


def back_up(sandbox, store, env=None, **parameters):
    job = run(Backup, sandbox, env, to=store, **parameters)
    assert job.result.status == "passed", job.result.message
    return job


def cut_off_before_the_manifest(sandbox, store):
    job = Backup({"to": store}, variables(sandbox))
    job.read_store()
    job.save()
    job.finish()


def recover(sandbox, source=None, env=None, **parameters):
    job = run(Recover, sandbox, env, **({"from_": source} if source else {}), **parameters)
    assert job.result.status == "passed", job.result.message
    return job


def recover_after_a_review(sandbox, source=None, **parameters):
    return recover(sandbox, live=True, plan=recover(sandbox, source, **parameters).run.folder.path)


def lose(sandbox, *ids, count=None):
    """Delete these documents' chunks from Cosmos, or the first `count` of each."""
    for id in ids:
        for chunk in world.chunks(sandbox, id)[:count]:
            sandbox.cosmos.delete("chunks", chunk["id"], id)


def lose_everything(sandbox):
    for chunk in sandbox.cosmos.rows("chunks"):
        sandbox.cosmos.delete("chunks", chunk["id"], chunk["documentId"])
    for row in sandbox.search.rows("chunks"):
        sandbox.search.delete("chunks", row["id"])


def wait(sandbox, monkeypatch, seconds):
    then = sandbox.cosmos.now() + seconds
    monkeypatch.setattr(sandbox.cosmos, "clock", lambda: then)


def text(sandbox, id=None):
    return {each["id"]: each["content"] for each in sandbox.cosmos.rows("chunks") if id in (None, each["documentId"])}


def dump(sandbox, path):
    path.write_text("".join(json.dumps(chunk) + "\n" for chunk in sandbox.cosmos.rows("chunks")))
    return path


def catalog(store, number=None):
    """A backup's entries by id, the newest by default."""
    manifests = sorted(store.glob("manifests/*.json"))
    manifest = json.loads(manifests[number - 1 if number else -1].read_text())
    entries = {entry["id"]: entry for entry in _rows(store / manifest["catalog"])}
    assert manifest["chunks"] == sum(entry["chunks"] for entry in entries.values())
    return entries


def saved_chunks(store, number=None):
    """A backup's chunks by id, once its counts and checksums have been checked."""
    entries, chunks = catalog(store, number), {}
    for file in {entry["file"] for entry in entries.values()} - {None}:
        for row in _rows(store / file):
            if entries[row["documentId"]]["file"] == file:
                fields = json.loads(row.pop("fields"))
                chunks[row["id"]] = row | fields
    assert len(chunks) == sum(entry["chunks"] for entry in entries.values())
    return chunks


def saved_text(store, id=None, number=None):
    chunks = saved_chunks(store, number).values()
    return {each["id"]: each["content"] for each in chunks if id in (None, each["documentId"])}


def owners_in_any_file(store):
    return {row["documentId"] for path in store.glob("chunks/*") for row in _rows(path)}


def _rows(path):
    assert hashlib.sha256(path.read_bytes()).hexdigest() == path.stem
    return pq.ParquetFile(path).read().to_pylist()
