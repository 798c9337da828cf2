import pytest

from ops.model import acl

A = ["sysadmin", "staff", "public"]
B = ["public", "project-team", "sysadmin", "staff"]
EVERYONE = ["staff", "idir", "public"]


@pytest.mark.parametrize(
    ("read", "base", "level"),
    [
        (A, A, 4),
        (B, B, 4),
        (["idir"], ["idir"], 3),
        (["sysadmin"], ["sysadmin"], 1),
        ([], ["sysadmin"], 1),
        (None, ["staff"], 1),
        ("public", ["staff"], 1),
        (["compliance"], ["sysadmin"], 0),
        (["compliance", " ", 7, "public"], ["public"], 0),
    ],
)
def test_an_upstream_read_list_has_a_base_and_a_level(read, base, level):
    assert (acl.from_upstream(read), acl.level(read)) == (base, level)


@pytest.mark.parametrize(
    ("own", "parent", "capped"),
    [
        *[(own, A, EVERYONE) for own in (A, B)],
        *[(own, parent, ["staff"]) for own in (A, B) for parent in (["staff"], ["sysadmin", "staff"])],
        (["sysadmin", "staff"], A, ["staff"]),
        *[(A, parent, ["sysadmin"]) for parent in (["sysadmin"], ["project-team"])],
        *[(A, parent, ["team"]) for parent in (["team"], [], None)],
        (A, ["compliance"], ["compliance"]),
        (["project-team", "sysadmin"], A, ["project-team", "sysadmin"]),
        (["project-team", "sysadmin"], ["staff"], ["sysadmin"]),
        (["project-team", "other"], ["staff", "project-team"], ["project-team"]),
        *[(own, A, ["sysadmin"]) for own in ([], ["sysadmin"])],
        (None, A, ["team"]),
    ],
)
def test_a_cap_takes_the_lower_level(own, parent, capped):
    assert acl.cap(own, parent) == capped


@pytest.mark.parametrize(
    ("read", "than", "wider"),
    [
        (A, ["staff"], True),
        (["sysadmin"], ["compliance"], True),
        (["team"], ["sysadmin"], True),
        (["project-team", "sysadmin"], ["staff"], True),
        (A, EVERYONE, False),
        (["team"], ["staff"], False),
        (["project-team"], A, False),
        (["team", "demi-admin"], ["team"], False),
        (["compliance"], ["team"], False),
    ],
)
def test_wider_means_letting_in_someone_who_is_kept_out(read, than, wider):
    assert acl.is_wider(read, than) is wider


def test_each_level_has_a_read_list_of_that_level():
    assert [acl.level(acl.read_for(level)) for level in range(5)] == [0, 1, 2, 3, 4]


def test_the_word_public_outside_a_list_is_not_public():
    assert not acl.is_public("public")


def test_a_seal_needs_both_the_token_and_the_time():
    assert acl.is_sealed({"read": ["compliance"], "sealedAt": "2026-01-01T00:00:00.000Z"})
    assert not acl.is_sealed({"read": ["compliance"], "sealedAt": None})
    assert not acl.is_sealed({"read": ["staff"], "sealedAt": "2026-01-01T00:00:00.000Z"})


def test_setting_read_derives_is_published_and_keeps_the_stored_order():
    row = {"read": ["public", "staff"], "isPublished": False}
    assert acl.with_read(row, ["staff", "public"]) == {"read": ["public", "staff"], "isPublished": True}
    assert acl.with_read(row, ["staff"]) == {"read": ["staff"], "isPublished": False}
