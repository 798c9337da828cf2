import pytest

from ops.model.storage import why_unstorable

ROW = {"id": "d1", "projectId": "7"}


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


@pytest.mark.parametrize(
    "fields",
    [
        {"id": "a b::p1%é"},
        {"id": "a" * 1023},
        {"projectId": None},
        {"projectId": "p" * 101},
        {"size": 2**53, "ratio": 1e300},
        {"deep": nested(127)},
        {"text": "a" * 1_900_000},
    ],
)
def test_a_row_within_the_limits_is_accepted(fields):
    assert why_unstorable("documents", ROW | fields) is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"id": 7}, "id should be text"),
        ({"id": ""}, "id is empty"),
        *[({"id": f"a{character}b"}, f"id contains {character!r}") for character in "/\\?#\t\n"],
        ({"id": "a "}, "ends in a space"),
        ({"id": ".."}, "a URL can't address"),
        ({"id": "é" * 512}, "1,024 bytes"),
        ({"projectId": "é" * 51}, "projectId is 102 bytes"),
        ({"projectId": ["7"]}, "projectId should be a plain value"),
        ({"size": [2**53 + 1]}, "'size' has a whole number"),
        ({"size": {"a": float("nan")}}, "'size' has the value nan"),
        ({"deep": nested(128)}, "'deep' is nested"),
        ({"id": "\ud800"}, "surrogates"),
        ({"names": [{"\ud800": 1}]}, "surrogates"),
        ({"text": "a" * 1_990_000}, "bytes as sent"),
        ({"text": "é" * 400_000}, "bytes as sent"),
    ],
)
def test_a_row_past_a_limit_is_refused_with_the_cause(fields, cause):
    assert cause in why_unstorable("documents", ROW | fields)
