import pytest

from ops.model import origin
from tests.model.builders import DOC, EARLY, MINE, NOTICE, STAFF, TEAM, document, project, twin

NUMERIC_ID = "5812e0773123456789012345"


@pytest.mark.parametrize(
    ("container", "row"), [("documents", document()), ("projects", project()), ("projects", twin())]
)
def test_a_denial_counts_for_a_row_from_eagle(container, row):
    assert origin.can_be_denied(container, row)


@pytest.mark.parametrize(
    ("container", "row"),
    [
        pytest.param("documents", document(documentSource="UPDATE"), id="an Update's image"),
        pytest.param("documents", document(id=NUMERIC_ID), id="an id that reads as a number"),
        pytest.param("documents", document(sourceSystem="demi", eagleId=DOC), id="uploaded to DEMI"),
        pytest.param("documents", document(sourceSystem="engage"), id="from ENGAGE"),
        pytest.param("projects", project(demiOwnedAt=EARLY), id="owned by DEMI"),
        pytest.param("projects", project(sourceSystem="demi", sources={}), id="created in DEMI"),
        pytest.param("projects", project(eagle_id=None), id="only in Track"),
        pytest.param("boundaries", {"id": MINE}, id="a boundary"),
    ],
)
def test_a_denial_counts_for_no_other_row(container, row):
    assert not origin.can_be_denied(container, row)


@pytest.mark.parametrize(("id", "expected"), [(DOC, True), ("1e2e3", True), (NUMERIC_ID, False), ("1" * 24, False)])
def test_eagle_never_finds_an_id_that_reads_as_a_number(id, expected):
    assert origin.can_be_looked_up(id) is expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (document(), True),
        (document(STAFF), False),
        (document(documentSource="UPDATE"), False),
        (document(sourceSystem="demi"), False),
    ],
)
def test_a_fetch_should_have_eagles_public_documents(row, expected):
    assert origin.should_be_served("documents", row) is expected


@pytest.mark.parametrize(
    ("container", "row", "id"),
    [
        ("documents", document(), DOC),
        ("documents", document(id="own", eagleId=DOC), DOC),
        ("projects", project(), MINE),
    ],
)
def test_eagle_is_asked_by_its_own_id(container, row, id):
    assert origin.eagle_id(container, row) == id


@pytest.mark.parametrize(
    ("id", "expected"),
    [(NOTICE, True), ("123e4567-e89b-12d3-a456-426614174000", True), ("12", False), (f"eagle-{MINE}", False)],
)
def test_a_notification_has_eagles_id_or_a_uuid(id, expected):
    assert origin.is_notification_id(id) is expected


def test_a_denied_document_is_capped_with_a_reason_and_no_hold():
    assert origin.hidden_as_denied("documents", document()) == document(STAFF, opsHidden="deniedByEagle")


def test_a_denied_document_that_was_hidden_is_unchanged():
    assert origin.hidden_as_denied("documents", document(TEAM)) == document(TEAM)


def test_a_denied_document_hidden_in_read_alone_loses_its_public_own_acl():
    assert origin.hidden_as_denied("documents", document(read=STAFF))["ownRead"] == STAFF
