"""Recovering from the team's dump and from the chunks index, neither of which can prove that a text is whole."""

import gzip
import json

import pytest

from ops.backups.archive import Archive
from ops.backups.stores import FolderStore
from ops.jobs.recover import Recover
from tests import world
from tests.app.demi import App
from tests.jobs.backup.helpers import dump, lose, recover, recover_after_a_review, text, wait
from tests.support import contents, run, table, writes


@pytest.mark.parametrize("source", ["dump", "index"])
def test_a_claim_needs_all_its_chunks_and_without_one_wholeness_is_unknown(demi, ids, tmp_path, source):
    whole, short, purged, deleted = ids[:4]
    earlier = contents(demi, ignoring=["extractedAt", "parentStampedAt", "isPublished"])["chunks"]
    missing = world.chunks(demi, short)[0]
    lose(demi, short, count=1)
    demi.search.delete("chunks", next(r["id"] for r in demi.search.rows("chunks") if r["chunkId"] == missing["id"]))
    path = dump(demi, tmp_path / "dump.ndjson") if source == "dump" else None
    lose(demi, whole, short)
    world.app_purges_text(demi, purged)
    world.app_deletes(demi, deleted, "1")

    unreviewed = recover(demi, path, live=True)
    assert (bool(text(demi, whole)), text(demi, purged)) == (True, {})
    reviewed = recover_after_a_review(demi, path)

    assert [row["Id"] for row in table(unreviewed, "planned_left_alone")] == [short]
    assert [row["Id"] for row in table(unreviewed, "without_document")] == [deleted]
    assert "all of its text is unknown, and it may mix" in table(reviewed, "planned_text_to_review")[0]["Why"]
    assert world.document(demi, purged)["contentPageCount"] == len(text(demi, purged))
    now = contents(demi, ignoring=["extractedAt", "parentStampedAt", "isPublished"])["chunks"]
    expected = [chunk for chunk in earlier if chunk["documentId"] not in (short, deleted)]
    assert {each["id"]: each for each in now} == {each["id"]: each for each in expected}


def test_a_gzipped_dump_with_repeated_lines_gives_its_text_and_nothing_of_its_acl_or_parent(demi, ids, tmp_path):
    earlier, chunks = text(demi), world.chunks(demi, ids[0])
    theirs = {"read": ["staff"], "projectId": "elsewhere", "typeId": "other", "itemHash": "theirs"}
    lines = [json.dumps(chunk | theirs) for chunk in (*chunks, *chunks[:2])]
    path = tmp_path / "dump.jsonl.gz"
    path.write_bytes(gzip.compress("\r\n\r\n".join(lines).encode("utf-8-sig")))
    lose(demi, ids[0])

    recover(demi, path, live=True)

    row = world.document(demi, ids[0])
    assert text(demi) == earlier
    for chunk in world.chunks(demi, ids[0]):
        assert [chunk[name] for name in theirs] == [row["read"], "1", row["typeId"], None]


def test_a_dump_is_not_used_for_a_later_extraction_of_as_many_chunks_or_for_what_was_sealed(
    demi, ids, tmp_path, monkeypatch
):
    app, sealed = App(demi), world.document(demi, ids[1])
    app.extract(world.document(demi, ids[0]))
    app.seal_document(sealed)
    path = dump(demi, tmp_path / "dump.ndjson")
    wait(demi, monkeypatch, 60)
    app.extract(world.document(demi, ids[0]) | {"s3Key": "other.pdf"})
    demi.cosmos.put("documents", sealed)
    lose(demi, *ids[:2])

    job = recover(demi, path, live=True)

    assert {(row["Id"], row["Name"] == "(sealed)") for row in table(job, "planned_left_alone")} == {
        (ids[0], False),
        (ids[1], True),
    }
    assert writes(demi) == []


def test_a_later_line_of_another_document_does_not_vouch_for_an_older_extraction(demi, ids, tmp_path, monkeypatch):
    id, other = ids[:2]
    App(demi).extract(world.document(demi, id))
    exported = world.chunks(demi, id)
    wait(demi, monkeypatch, 600)
    App(demi).extract(world.document(demi, id) | {"s3Key": "other.pdf"})
    wait(demi, monkeypatch, 600)
    App(demi).extract(world.document(demi, other))
    path = tmp_path / "dump.ndjson"
    path.write_text("\n".join(map(json.dumps, exported + world.chunks(demi, other))))
    lose(demi, id)

    job = recover(demi, path, live=True)

    assert "extracted since" in table(job, "planned_left_alone")[0]["Why"]
    assert writes(demi) == []


def test_a_dump_of_two_extractions_is_not_used_for_a_document_that_claims_none(demi, ids, tmp_path):
    id, path = ids[0], tmp_path / "dump.ndjson"
    App(demi).extract(world.document(demi, id), chunks_per_page=3)
    first = dump(demi, path).read_text()
    App(demi).extract(world.document(demi, id) | {"s3Key": "other.pdf"})
    path.write_text(first + dump(demi, path).read_text())
    world.app_purges_text(demi, id)

    job = recover_after_a_review(demi, path, ids=id)

    assert "two extractions" in table(job, "planned_left_alone")[0]["Why"]
    assert text(demi, id) == {}


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("cut.ndjson", lambda lines: lines[:-30], "delete that line"),
        ("cut.gz", lambda lines: gzip.compress(lines)[:-30], "is cut short"),
        ("rows.ndjson", lambda lines: b'{"id": "a", "displayName": "A document"}\n' + lines, "line 1 isn't a chunk"),
        ("windows.ndjson", lambda lines: lines.decode().encode("utf-16"), "isn't UTF-8"),
        ("empty.ndjson", lambda lines: b"\n", "is empty"),
    ],
)
def test_a_damaged_dump_fails_by_name_before_any_write(demi, ids, tmp_path, name, damage, cause):
    path = dump(demi, tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    lose(demi, ids[0])

    message = run(Recover, demi, from_=path, live=True).result.message

    assert (message.startswith(str(path)), cause in message, writes(demi)) == (True, True, [])


@pytest.mark.parametrize("content", ["Cut in half a pair: \ud83d", None, 7, ""])
def test_content_that_parquet_cannot_hold_comes_back_exactly(store, content):
    archive, chunk = Archive(FolderStore(store)), {"id": "a::p1::c0", "documentId": "a", "content": content}

    assert archive.chunks(archive.write_chunks([chunk])) == [chunk]
