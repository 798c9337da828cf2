"""While a document's flag is up, the read[] of its chunks may be out of line too."""

from itertools import product

import pytest

from ops.model.chunks import wanted_chunk_read
from ops.sandbox.faults import after, answer, before, cosmos_query, cosmos_write
from tests.support import failed_gates

OLD = "2025-01-01T00:00:00.000Z"
PUBLIC, IDIR, STAFF = ["staff", "idir", "public"], ["staff", "idir"], ["staff"]


def reads(demi, id):
    return [chunk["read"] for chunk in demi.chunks(id)]


@pytest.mark.parametrize(
    ("chunk", "document", "wanted"),
    [
        ({"read": STAFF}, {"read": PUBLIC}, PUBLIC),
        ({"read": STAFF}, {"read": PUBLIC, "ownRead": STAFF}, PUBLIC),
        ({"read": PUBLIC}, {"read": STAFF}, None),
        ({"read": PUBLIC}, {"read": STAFF, "ownRead": STAFF}, None),
        ({"read": PUBLIC}, {"read": STAFF, "levelHeldAt": OLD}, STAFF),
        ({"read": PUBLIC}, {"read": STAFF, "ownRead": PUBLIC, "levelHeldAt": OLD}, STAFF),
        ({"read": PUBLIC}, {"read": STAFF, "ownRead": IDIR, "levelHeldAt": OLD}, IDIR),
        ({"read": IDIR}, {"read": STAFF, "ownRead": IDIR, "levelHeldAt": OLD}, None),
        ({"read": ["public", "sysadmin"]}, {"read": PUBLIC}, None),
        ({"read": STAFF, "isPublished": True}, {"read": STAFF}, STAFF),
        ({}, {"read": STAFF, "ownRead": PUBLIC}, STAFF),
        ({"read": PUBLIC}, {"read": ["compliance"], "sealedAt": OLD}, None),
        ({"read": PUBLIC}, {}, None),
    ],
)
def test_a_chunk_is_raised_to_its_document_and_narrowed_only_by_a_hold(chunk, document, wanted):
    assert wanted_chunk_read(chunk, document) == wanted


def test_one_patch_brings_any_chunk_into_line():
    lists = [PUBLIC, STAFF, ["team"], ["sysadmin"], ["project-team"], ["other", "sysadmin"], ["compliance"], [], None]
    for read, own, hold, of_chunk in product(lists, lists, [None, OLD], lists):
        document = {"read": read, "ownRead": own, "levelHeldAt": hold}
        if (wanted := wanted_chunk_read({"read": of_chunk}, document)) is not None:
            assert wanted_chunk_read({"read": wanted}, document) is None, (document, of_chunk)


def test_only_the_chunks_of_flagged_documents_get_their_read(demi):
    demi.add("narrowed", stamped=True, token=OLD)
    demi.add("widened", stamped=True, token=OLD, read=STAFF)
    demi.add("sealed", stamped=True, token=OLD)
    demi.add("unflagged", stamped=True)
    demi.edit("narrowed", read=STAFF, levelHeldAt=OLD)
    demi.edit("widened", read=PUBLIC)
    demi.edit("sealed", read=["compliance"], sealedAt=OLD)
    demi.edit("unflagged", read=STAFF, typeId=None)
    assert "change who may read 4 chunks" in demi.dry().result.headline
    counters = demi.live().result.counters
    assert (counters["readsChanged"], counters["pendingCleared"], counters["tokensRaised"]) == (4, 3, 1)
    assert [(chunk["read"], chunk["isPublished"]) for chunk in demi.chunks("narrowed")] == [(STAFF, False)] * 2
    assert [(chunk["read"], chunk["isPublished"]) for chunk in demi.chunks("widened")] == [(PUBLIC, True)] * 2
    assert reads(demi, "sealed") == reads(demi, "unflagged") == [["public"]] * 2


@pytest.fixture
def widened(demi):
    demi.add("a", stamped=True, token=OLD, read=STAFF)
    demi.edit("a", read=PUBLIC)
    return demi


def reads_etags(request):
    return cosmos_query("chunks")(request) and b"_etag" in request.body


@pytest.mark.parametrize("moment", [reads_etags, cosmos_write("chunks")])
def test_a_takedown_that_lands_meanwhile_is_never_undone_even_for_a_moment(widened, moment):
    def take_down():
        widened.edit("a", read=STAFF, levelHeldAt=OLD)
        widened.edit_chunks("a", read=STAFF)

    seen = []
    widened.faults.on(moment, before(take_down))
    widened.faults.on(cosmos_write("chunks"), after(lambda: seen.extend(reads(widened, "a"))), times=None)
    job = widened.live(pending=True)
    assert (job.result.status, job.result.counters["readsChanged"]) == ("passed", 0)
    assert (reads(widened, "a"), PUBLIC in seen) == ([STAFF] * 2, False)


def test_a_takedown_that_never_reaches_the_chunks_is_followed(widened):
    widened.faults.on(cosmos_write("chunks"), before(lambda: widened.edit("a", read=STAFF, levelHeldAt=OLD)))
    assert widened.live(pending=True).result.status == "passed"
    assert reads(widened, "a") == [STAFF] * 2


def test_a_public_copy_of_a_sealed_document_does_not_widen_its_chunks(widened):
    widened.cosmos.put("documents", {"id": "a", "projectId": "0", "read": ["compliance"], "sealedAt": OLD})
    widened.live(pending=True)
    assert reads(widened, "a") == [STAFF] * 2


def test_a_read_that_cannot_be_written_keeps_the_flag_up(widened):
    widened.faults.on(cosmos_write("chunks"), answer(400, {"message": "No."}), times=None)
    assert failed_gates(widened.live(pending=True)) == ["rejected_writes"]
    assert widened.document("a")["parentFieldsPending"] is True
