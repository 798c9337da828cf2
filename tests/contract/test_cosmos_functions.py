"""The operators and functions that a rule's `where` may use."""

import pytest
from azure.cosmos import PartitionKey

from tests.contract.cosmos_fixtures import MARKS, ask, refused, row, scratch_database  # noqa: F401

pytestmark = MARKS
UNDEFINED = object()
ROW = row(
    "a",
    name="Alder Creek",
    padded="  Alder\t",
    size=1500,
    empty=None,
    read=["staff", "public"],
    pins=[{"name": "Elm", "province": "BC"}],
)


@pytest.fixture(scope="module")
def one_row(database):
    container = database.create_container("functions", PartitionKey("/owner"))
    container.create_item(ROW)
    return container


def value_of(container, expression):
    (found,) = ask(container, f"SELECT ({expression}) AS result FROM c")
    return found.get("result", UNDEFINED)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("ARRAY_LENGTH(c.read)", 2),
        ("ARRAY_LENGTH([])", 0),
        ("ARRAY_LENGTH([c.name, c.missing])", 1),
        ("ARRAY_CONTAINS(c.read, 'public')", True),
        ("ARRAY_CONTAINS(c.pins, {name: 'Elm'})", False),
        ("ARRAY_CONTAINS(c.pins, {'province': 'BC', name: 'Elm'})", True),
        ("ARRAY_CONTAINS(c.pins, {name: 'Elm'}, true)", True),
        ("ARRAY_CONTAINS(c.pins, {name: 'Elm', city: null}, true)", False),
        ("ARRAY_CONTAINS_ANY(c.read, 'idir', 'public')", True),
        ("ARRAY_CONTAINS_ANY(c.read, 'public', undefined)", True),
        ("ARRAY_CONTAINS_ANY([], 'public')", False),
        ("ARRAY_CONTAINS_ALL(c.read, 'public', 'staff')", True),
        ("ARRAY_CONTAINS_ALL(c.read, 'idir', undefined)", False),
        ("ARRAY_CONCAT(c.read, [1], [])", ["staff", "public", 1]),
        ("ARRAY_SLICE(c.read, -1)", ["public"]),
        ("ARRAY_SLICE(c.read, 0, 1)", ["staff"]),
        ("LENGTH(c.name)", 11),
        ("LOWER(c.name)", "alder creek"),
        ("upper(c.name)", "ALDER CREEK"),
        ("TRIM(c.padded)", "Alder"),
        ("LTRIM(c.padded)", "Alder\t"),
        ("RTRIM(c.padded)", "  Alder"),
        ("TRIM('-_-Alder-_-', '-_')", "Alder"),
        ("LTRIM(c.name, '')", "Alder Creek"),
        ("STARTSWITH(c.name, 'alder')", False),
        ("STARTSWITH(c.name, 'alder', true)", True),
        ("ENDSWITH(c.name, 'CREEK', true)", True),
        ("CONTAINS(c.name, 'R C', false)", False),
        ("CONTAINS(c.name, 'R C', true)", True),
        ("STRINGEQUALS(c.name, 'alder creek')", False),
        ("StringEquals(c.name, 'alder creek', true)", True),
        ("CONCAT(c.id, '-', c.owner)", "a-p"),
        ("c.id || '-' || c.owner", "a-p"),
        ("LEFT(c.name, 5)", "Alder"),
        ("RIGHT(c.name, 5)", "Creek"),
        ("RIGHT(c.name, 0)", ""),
        ("SUBSTRING(c.name, 6, 99)", "Creek"),
        ("SUBSTRING(c.name, 0, -1)", ""),
        ("INDEX_OF(c.name, 'e')", 3),
        ("INDEX_OF(c.name, 'e', 4)", 8),
        ("INDEX_OF(c.name, 'a')", -1),
        ("REPLACE(c.name, 'e', '')", "Aldr Crk"),
        ("REVERSE('Elm')", "mlE"),
        ("TOSTRING(c.size)", "1500"),
        ("TOSTRING(c.read)", '["staff","public"]'),
        ("STRINGTONUMBER(' 12.5 ')", 12.5),
        ("REGEXMATCH(c.name, 'creek$')", False),
        ("REGEXMATCH(c.name, 'cr eek$', 'ix')", True),
        (r"REGEXMATCH(c.padded, '^\\s+A')", True),
        ("c.name LIKE 'Alder'", False),
        ("c.name LIKE 'A_der%'", True),
        ("c.name LIKE 'alder%'", False),
        ("c.name LIKE '[A-C]lder [^X]reek'", True),
        ("c.name NOT LIKE '%.%'", True),
        ("'20%' LIKE '20[%]'", True),
        ("'20%' LIKE '20!%' ESCAPE '!'", True),
        ("'200' LIKE '20!%' ESCAPE '!'", False),
        ("(c.size BETWEEN 1 AND 1500) AND c.id = 'a'", True),
        ("c.size NOT BETWEEN 1 AND 2", True),
        ("c.size -500 - 2 * -100 / 4", 1050),
        ("-c.size % 400", -300),
        ("[ABS(-2), FLOOR(-1.5), CEILING(1.2), TRUNC(-1.8), ROUND(2.5), ROUND(-2.5)]", [2, -2, 2, -1, 3, -3]),
        ("c.missing ?? 'none'", "none"),
        ("c.empty ?? 'none'", None),
        ("c.size > 1 ? 'large' : 'small'", "large"),
        ("IIF(c.size, 'true', 'not true')", "not true"),
    ],
)
def test_an_expression_has_its_documented_value(one_row, expression, expected):
    found = value_of(one_row, expression)
    assert found == expected
    assert isinstance(found, bool) == isinstance(expected, bool)


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}(@)" for name in ("ARRAY_LENGTH", "LENGTH", "LOWER", "UPPER", "TRIM", "LTRIM", "RTRIM", "ABS")),
        *(f"{name}(@, 'a')" for name in ("STARTSWITH", "ENDSWITH", "CONTAINS", "STRINGEQUALS", "REGEXMATCH")),
        *(f"{name}(@, 'a')" for name in ("ARRAY_CONTAINS", "ARRAY_CONTAINS_ANY", "ARRAY_CONTAINS_ALL", "INDEX_OF")),
        "CONCAT('a', 'b', @)",
        "SUBSTRING(c.name, @, 1)",
        "REPLACE(c.name, 'e', @)",
        "@ LIKE '%'",
        "@ NOT LIKE 'a'",
        "@ + 1",
    ],
)
def test_a_missing_field_a_null_or_another_type_makes_the_result_undefined(one_row, call):
    for argument in ("c.missing", "c.empty", "c.pins[0]"):
        assert value_of(one_row, call.replace("@", argument)) is UNDEFINED


@pytest.mark.parametrize(
    "expression",
    [
        "ARRAY_CONTAINS_ALL(c.read, 'public', undefined)",
        "ARRAY_CONTAINS_ANY(c.read, 'idir', undefined)",
        "REGEXMATCH(c.name, '(')",
        "REGEXMATCH(c.name, 'A', 'q')",
        "STRINGTONUMBER(c.name)",
        "TOSTRING(c.missing)",
        "c.name + 'a'",
    ],
)
def test_an_expression_without_an_answer_is_undefined(one_row, expression):
    assert value_of(one_row, expression) is UNDEFINED


@pytest.mark.parametrize(
    ("test", "holds_for"),
    [
        ("IS_DEFINED", {"c.empty", "true", "c.size", "1.5", "c.name", "c.read", "c.pins[0]"}),
        ("IS_PRIMITIVE", {"c.empty", "true", "c.size", "1.5", "c.name"}),
        ("IS_NULL", {"c.empty"}),
        ("IS_BOOL", {"true"}),
        ("IS_NUMBER", {"c.size", "1.5"}),
        ("IS_FINITE_NUMBER", {"c.size", "1.5"}),
        ("IS_INTEGER", {"c.size"}),
        ("IS_STRING", {"c.name"}),
        ("IS_ARRAY", {"c.read"}),
        ("IS_OBJECT", {"c.pins[0]"}),
    ],
)
def test_a_test_of_a_type_is_never_undefined(one_row, test, holds_for):
    values = ("c.missing", "c.empty", "true", "c.size", "1.5", "c.name", "c.read", "c.pins[0]")
    found = value_of(one_row, f"[{', '.join(f'{test}({value})' for value in values)}]")
    assert found == [value in holds_for for value in values]


def test_a_filter_finds_no_row_by_an_undefined_result_or_by_its_negation(one_row):
    for where in ("ARRAY_LENGTH(c.missing) = 0", "NOT (ARRAY_LENGTH(c.missing) = 0)"):
        assert ask(one_row, f"SELECT * FROM c WHERE {where}") == []
    assert ask(one_row, "SELECT VALUE c.id FROM c WHERE c.padded != TRIM(c.padded)") == ["a"]


@pytest.mark.parametrize("call", ["LENGTH(c.name, 1)", "SUBSTRING(c.name)", "NO_SUCH_FUNCTION(c.name)"])
def test_an_unknown_function_or_a_wrong_number_of_arguments_is_refused(one_row, call):
    assert refused(value_of, one_row, call) == 400
