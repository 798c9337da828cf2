import pytest

from ops.model.index_columns import emptied_columns, stale_columns


@pytest.mark.parametrize("after", [{"typeId": None}, {}], ids=["null", "absent"])
def test_null_or_absent_empties_a_column(after):
    assert emptied_columns("documents", {"typeId": "map"}, after) == ["typeId"]


@pytest.mark.parametrize(
    ("field", "old", "new"), [("type", "Map", ""), ("isFeatured", True, False), ("fileSize", 9, 0)]
)
def test_any_other_value_is_left_to_the_indexer(field, old, new):
    assert emptied_columns("documents", {field: old}, {field: new}) == []


def test_empty_text_that_becomes_null_empties_a_column():
    assert emptied_columns("documents", {"description": ""}, {"description": None}) == ["description"]


def test_a_column_that_was_null_is_not_emptied():
    assert emptied_columns("documents", {"typeId": None}, {}) == []


@pytest.mark.parametrize(("container", "field"), [("documents", "s3Key"), ("boundaries", "name")])
def test_a_field_outside_the_indexes_empties_nothing(container, field):
    assert emptied_columns(container, {field: "x"}, {}) == []


@pytest.mark.parametrize(
    ("field", "column"),
    [("name", "name"), ("proponentName", "proponent"), ("projectState", "status"), ("eagleId", "legacyEagleId")],
)
def test_a_column_goes_by_its_name_in_the_index(field, column):
    assert emptied_columns("projects", {field: "x"}, {}) == [column]


@pytest.mark.parametrize(
    ("indexed", "row", "stale"),
    [
        ({"status": "Closed"}, {}, ["status"]),
        ({"status": "Closed"}, {"projectState": None}, ["status"]),
        ({"status": "Closed"}, {"projectState": "Open"}, []),
        ({"status": None}, {}, []),
        ({}, {"projectState": "Open"}, []),
    ],
)
def test_a_column_is_stale_when_only_the_index_has_a_value(indexed, row, stale):
    assert stale_columns("projects", indexed, row) == stale
