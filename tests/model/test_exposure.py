import pytest

from ops.model import acl
from ops.model.exposure import STAFF_ONLY, audience, limited_to, own_acl
from tests.model.builders import PUBLIC, SEAL, SEALED, STAFF, TEAM, document

CHILDREN = ["commentPeriods", "comments", "groups", "inspections", "updates"]


def child(read=PUBLIC, source="eagle"):
    return {"id": "c", "sourceSystem": source, "read": read, "sources": {source: {"read": PUBLIC}}}


def test_a_document_hidden_in_read_alone_is_hidden_now():
    assert audience("documents", document(read=STAFF)).now == STAFF


def test_the_next_cascade_publishes_a_document_hidden_in_read_alone():
    assert audience("documents", document(read=STAFF)).after_cascade == PUBLIC


@pytest.mark.parametrize("container", CHILDREN)
def test_the_next_cascade_publishes_a_child_hidden_in_read_alone(container):
    assert audience(container, child(STAFF)).after_cascade == PUBLIC


@pytest.mark.parametrize("container", ["projects", "chunks", "boundaries", "notifications"])
def test_other_containers_are_not_cascaded(container):
    assert audience(container, child(STAFF) | {"ownRead": PUBLIC}).after_cascade == STAFF


def test_the_cascade_caps_at_the_parent():
    assert audience("documents", document(), STAFF).after_cascade == STAFF


def test_a_hidden_parent_hides_nothing_before_the_cascade():
    assert audience("documents", document(), STAFF).now == PUBLIC


def test_the_cascade_skips_a_sealed_row():
    assert audience("documents", document(**SEAL)).after_cascade == SEALED


def test_is_published_grants_nothing():
    assert audience("documents", document(read=None, isPublished=True)).level == acl.TEAM


@pytest.mark.parametrize(
    ("container", "level"), [("documents", acl.STAFF), ("commentPeriods", acl.STAFF), ("projects", acl.PUBLIC)]
)
def test_a_soft_delete_by_itself_hides_documents_and_periods(container, level):
    assert audience(container, document(isDeleted=True)).level == level


def test_a_wider_own_acl_is_more_exposed():
    assert audience("documents", document(read=STAFF)).exceeds(audience("documents", document(STAFF)))


@pytest.mark.parametrize("own", [None, []])
def test_without_own_read_the_own_acl_is_read(own):
    assert own_acl("documents", document(STAFF, ownRead=own)) == STAFF


@pytest.mark.parametrize("source", ["eagle", "engage", "demi"])
def test_a_period_takes_its_own_acl_from_its_source(source):
    assert own_acl("commentPeriods", child(STAFF, source)) == PUBLIC


def test_a_row_taken_over_by_demi_ignores_eagles_acl():
    period = child(STAFF) | {"sourceSystem": "demi", "sources": {"eagle": {"read": PUBLIC}, "demi": {"read": STAFF}}}
    assert own_acl("commentPeriods", period) == STAFF


def test_hiding_a_document_caps_its_own_acl():
    assert limited_to("documents", document(), STAFF_ONLY) == document(STAFF)


@pytest.mark.parametrize("container", CHILDREN)
def test_a_hidden_child_stays_hidden_after_a_cascade(container):
    assert audience(container, limited_to(container, child(), STAFF_ONLY)) == STAFF_ONLY


def test_hiding_never_widens():
    assert limited_to("documents", document(TEAM), STAFF_ONLY) == document(TEAM)
