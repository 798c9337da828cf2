import pytest

from ops.model.public_config import PAGES, build_item, key_changes, shown

PROJECT = "5" * 24


def test_null_is_skipped_while_false_zero_and_empty_text_are_kept():
    built = build_item({"LOG_LEVEL": 0, "ACCESS_GATE": False, "SURVEY_URL": "", "API_PATH": None, "id": "x", "A": 1})
    assert built.item == {"id": "public", "LOG_LEVEL": 0, "ACCESS_GATE": False, "SURVEY_URL": ""}
    assert built.left_out == ["A", "id"]


@pytest.mark.parametrize(
    "pages",
    [
        [],
        "",
        False,
        {PROJECT: "fine", "6" * 23: "short-id"},
        {"A" * 24: "upper-case-id"},
        {PROJECT + "\n": "page"},
        {PROJECT: "page\n"},
        {PROJECT: "../admin"},
        {PROJECT: ""},
        {PROJECT: "a" * 41},
        {PROJECT: 7},
        {f"{number:024x}": "page" for number in range(51)},
    ],
)
def test_one_fault_drops_all_the_project_pages(pages):
    built = build_item({"LOG_LEVEL": 0, PAGES: pages})
    assert built.item == {"id": "public", "LOG_LEVEL": 0}
    assert built.pages_problem


@pytest.mark.parametrize("pages", [{}, {f"{number:024x}": "a" * 40 for number in range(50)}])
def test_project_pages_at_their_limits_are_kept(pages):
    assert build_item({PAGES: pages}).item[PAGES] == pages


def test_false_is_a_change_from_zero_and_the_order_of_keys_is_not():
    stored = {"id": "public", "_etag": "x", "A": 0, "B": {"x": 1, "y": 2}, "C": 1}
    item = {"id": "public", "A": False, "B": {"y": 2, "x": 1}, "D": 1}
    assert key_changes(stored, item) == {"A": "changed", "B": "same", "C": "removed", "D": "added"}


def test_only_plain_public_values_are_shown():
    row = {"APPINSIGHTS_CONNECTION_STRING": "InstrumentationKey=1", "TOKEN": "t", "LOG_LEVEL": 0}
    assert [shown(row, key) for key in [*row, "API_PATH"]] == ["(hidden)", "(hidden)", "0", "(none)"]
