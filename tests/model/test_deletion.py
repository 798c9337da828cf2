import pytest

from ops.model.chunks import ParentFields
from ops.model.deletion import (
    can_put_text_back,
    chunk_to_put_back,
    is_being_deleted,
    journal_with_lost_text,
    with_delete_mark,
    with_extraction_of,
    with_text_reclaimed,
    without_delete_mark,
)
from tests.model.builders import EARLY, LATE, PUBLIC, SEAL, SEALED, STAFF, TEAM, document

EXTRACTED = document(contentExtracted=True, contentExtractedAt=EARLY, contentPageCount=2)
CHUNK = {"id": "c0", "projectId": "1", "read": PUBLIC, "extractedAt": EARLY, "itemHash": "hash"}


def begin_delete(row):
    return with_delete_mark("documents", row, LATE, "devbox", "runs/1")


UNDER_DELETE = begin_delete(EXTRACTED)


def put_back(row, chunk=CHUNK):
    return chunk_to_put_back(chunk, EXTRACTED, row, ParentFields())


def test_any_run_can_see_that_a_delete_has_begun():
    assert is_being_deleted(UNDER_DELETE)


def test_the_apps_soft_delete_is_not_ours_to_finish():
    assert not is_being_deleted(document(isDeleted=True))


@pytest.mark.parametrize(
    ("field", "value"),
    [("isDeleted", True), ("read", STAFF), ("isPublished", False), ("contentExtracted", False)],
)
def test_a_row_under_delete_is_hidden_and_claims_no_text(field, value):
    assert UNDER_DELETE[field] == value


def test_beginning_a_delete_never_widens():
    assert begin_delete(document(TEAM))["read"] == TEAM


def test_a_second_run_keeps_the_first_delete_mark():
    assert with_delete_mark("documents", UNDER_DELETE, LATE, "laptop", "runs/2") == UNDER_DELETE


@pytest.mark.parametrize(
    ("field", "value"), [("read", PUBLIC), ("isDeleted", None), ("opsDelete", None), ("contentExtracted", False)]
)
def test_calling_off_a_delete_restores_all_but_the_text(field, value):
    assert without_delete_mark(UNDER_DELETE).get(field) == value


def test_calling_off_a_delete_keeps_an_earlier_soft_delete():
    assert without_delete_mark(begin_delete(document(STAFF, isDeleted=True)))["isDeleted"]


@pytest.mark.parametrize(("since", "read"), [({"levelHeldAt": LATE}, STAFF), (SEAL, SEALED)], ids=["hold", "seal"])
def test_calling_off_a_delete_keeps_a_later_takedown(since, read):
    assert without_delete_mark(UNDER_DELETE | since)["read"] == read


@pytest.mark.parametrize(("chunks", "is_claimed"), [(2, True), (1, False), (0, False)])
def test_text_is_claimed_again_only_when_whole(chunks, is_claimed):
    assert with_text_reclaimed(UNDER_DELETE, chunks)["contentExtracted"] is is_claimed


@pytest.mark.parametrize(("chunks", "journal"), [(2, None), (1, "runs/1 on devbox")])
def test_lost_text_is_traced_to_its_journal(chunks, journal):
    assert journal_with_lost_text(UNDER_DELETE, chunks) == journal


def test_text_goes_back_to_a_row_without_any():
    assert can_put_text_back(EXTRACTED, [CHUNK], document(contentExtracted=False), [])


@pytest.mark.parametrize(
    ("row", "present"),
    [
        (EXTRACTED | {"contentExtractedAt": LATE}, []),
        (document(), [CHUNK | {"extractedAt": LATE}]),
        (document(**SEAL), []),
        (UNDER_DELETE, []),
    ],
    ids=["extracted since", "being extracted", "sealed", "under delete"],
)
def test_where_text_does_not_go_back(row, present):
    assert not can_put_text_back(EXTRACTED, [CHUNK], row, present)


def test_a_row_claims_the_text_that_came_back():
    assert with_extraction_of(EXTRACTED, document(contentExtracted=False, contentPageCount=0)) == EXTRACTED


@pytest.mark.parametrize("row", [EXTRACTED, document(STAFF)], ids=["unchanged", "hidden without a hold"])
def test_a_chunk_that_missed_nothing_stays_exact(row):
    assert put_back(row) == CHUNK


def test_a_chunk_follows_a_move():
    assert put_back(document(projectId="2"))["projectId"] == "2"


def test_a_hold_narrows_a_chunk():
    assert put_back(document(STAFF, levelHeldAt=LATE))["read"] == STAFF


def test_a_narrower_chunk_is_raised_to_its_document():
    assert put_back(EXTRACTED, CHUNK | {"read": STAFF})["read"] == PUBLIC


def test_a_changed_chunk_loses_its_hash():
    assert put_back(document(projectId="2"))["itemHash"] is None
