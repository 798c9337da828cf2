import json
from contextlib import closing
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ops.model.rows import ABSENT
from ops.sandbox.cosmos import CosmosError, CosmosService, scan
from ops.sandbox.cosmos.functions import FUNCTIONS
from ops.sandbox.cosmos.values import KINDS

VALUES = [None, False, True, -1, 0, 1, 1.0, 1.5, "", "1", "a", "b", "é", [], ["a", 1], {"a": 1}]
KEYS = [None, True, 1, "", "1", "a"]
ROWS = [
    {name: value for name, value in fields.items() if value is not ABSENT}
    for fields in (
        {"id": id, "documentId": key, "projectId": value}
        for key in [*KEYS, ABSENT]
        for id, value in zip("1abcdefghijklmnop", [*VALUES, ABSENT], strict=True)
    )
]
quickly = settings(max_examples=60, deadline=None, derandomize=True)

scalars = st.sampled_from([value for value in VALUES if not isinstance(value, list | dict)])
literals = scalars.map(json.dumps)
lists = st.lists(literals, min_size=1, max_size=3).map(", ".join)
fields = st.sampled_from(["c.id", "c.documentId", "c['documentId']", "c.projectId", "c.projectId[0]", "c._ts"])
signs = st.sampled_from(["=", "=", "!=", "<", "<=", ">", ">="])
terms = st.one_of(
    st.builds("{} {} {}".format, fields, signs, literals | fields),
    st.builds("{} {} {}".format, literals, signs, fields),
    st.builds("{} {} ({})".format, fields, st.sampled_from(["IN", "NOT IN"]), lists),
    st.builds("ARRAY_CONTAINS([{}], {})".format, lists, fields),
    st.builds("{}({})".format, st.sampled_from(["IS_DEFINED", "IS_NULL", "IS_STRING"]), fields),
)
conditions = st.recursive(
    terms,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["AND", "OR"]), inner) | inner.map("(NOT {})".format)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def cosmos(tmp_path_factory):
    with closing(CosmosService(tmp_path_factory.mktemp("cosmos") / "cosmos.sqlite", "")) as service:
        service.clock = lambda: 1
        service.create_containers()
        service.put_many("chunks", ROWS)
        service.put("config", {"id": "only"})
        yield service


def evaluate(cosmos, expression, **parameters):
    named = {f"@{name}": value for name, value in parameters.items()}
    return next(cosmos.select("config", f"SELECT VALUE {expression} FROM c", named), ABSENT)


def per_row(cosmos, expression):
    return [row.get("it", ABSENT) for row in cosmos.select("chunks", f"SELECT {expression} AS it FROM c", {})]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("true AND undefined", ABSENT),
        ("false AND undefined", False),
        ("true OR undefined", True),
        ("false OR undefined", ABSENT),
        ("NOT undefined", ABSENT),
        ("NOT 0", ABSENT),
        ("true AND 1", ABSENT),
        ("true OR false AND false", True),
        ("not false and false", False),
        ("1 = 1.0", True),
        ("1 = true", ABSENT),
        ("1 <> 2", True),
        ("'a' != null", ABSENT),
        ("c.missing = c.missing", ABSENT),
        ("null = null", True),
        ("null != null", False),
        ("'Z' < 'a'", True),
        ("[1] = [true]", False),
        ("[1] < [2]", ABSENT),
        ("ARRAY_CONTAINS([1], true)", False),
        ("ARRAY_CONTAINS([null], null)", True),
        ("ARRAY_CONTAINS(c.missing, 1)", ABSENT),
        ("is_defined(c.id.deeper)", False),
        ("IS_NUMBER(true)", False),
        ("IS_BOOL(false) AND IS_ARRAY([1]) AND NOT IS_OBJECT([1])", True),
        ("STARTSWITH('Mines', 'Mi') AND ENDSWITH('Mines', 'es') AND CONTAINS('Mines', 'in')", True),
        ("STARTSWITH('Mines', 'mi')", False),
        ("CONTAINS(1, '1')", ABSENT),
    ],
)
def test_an_expression_follows_three_valued_logic(cosmos, expression, expected):
    assert evaluate(cosmos, expression) is expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "SELECT * FROM c GROUP BY c.id",
        "SELECT * FROM c OFFSET 1 LIMIT 1",
        "SELECT * FROM c JOIN r IN c.read",
        "SELECT * FROM c ORDER BY c.id, c._ts",
        "SELECT * FROM c ORDER BY c.parentFieldsVersion",
        "SELECT * FROM c ORDER BY c.read",
        "SELECT * FROM c WHERE c.id == 'a'",
        "SELECT * FROM c WHERE c.id IN ()",
        "SELECT * FROM c WHERE c.id = @unbound",
        "SELECT * FROM c WHERE c.flag = True",
        "SELECT * FROM c WHERE ST_ISVALID(c.centroid)",
        "SELECT * FROM c WHERE EXISTS (SELECT VALUE r FROM r IN c.read)",
        "SELECT * FROM c WHERE CONCAT(c.id) = 'a'",
        "SELECT * FROM c WHERE c.read[-1] = 'a'",
        "SELECT VALUE {a: 1, 'a': 2} FROM c",
        "SELECT * FROM c WHERE IS_NULL(c.a, c.b)",
        r"SELECT * FROM c WHERE c.id = '\x41'",
        r"SELECT * FROM c WHERE c.id = '\ud800'",
        "SELECT d.id FROM c",
        "SELECT c.value FROM c",
        "SELECT c.group FROM c",
        "SELECT c.id, c.a.id FROM c",
        "SELECT COUNT(1) FROM c",
        "SELECT VALUE COUNT(c.id) FROM c",
        "SELECT DISTINCT * FROM c",
        "SELECT TOP -1 * FROM c",
        pytest.param("SELECT * FROM c" + " " * 600_000, id="too long"),
    ],
)
def test_anything_else_is_refused_before_a_row_is_read(cosmos, text):
    with pytest.raises(CosmosError) as refusal:
        cosmos.select("chunks", text, {})
    assert refusal.value.status == 400


@pytest.mark.parametrize(
    "expression",
    [
        "1 / 0",
        "1 % 0",
        "1e308 * 10",
        "'a' LIKE '[a'",
        "'a' LIKE '[z-a]'",
        "'a' LIKE 'a!' ESCAPE '!'",
        "'a' LIKE 'a' ESCAPE ''",
        r"REGEXMATCH('a', '\\p{L}')",
        "REGEXMATCH('a', '[[:alpha:]]')",
    ],
)
def test_a_value_that_the_sandbox_would_have_to_guess_is_refused(cosmos, expression):
    with pytest.raises(CosmosError) as refusal:
        evaluate(cosmos, expression)
    assert refusal.value.status == 400


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_order_is_by_type_and_then_by_value_across_slices(cosmos, monkeypatch, direction):
    monkeypatch.setattr(scan, "SLICE", 4)
    text = f"SELECT c.projectId FROM c WHERE c.documentId = 'a' ORDER BY c.projectId {direction}"
    found = [row.get("projectId", ABSENT) for row in cosmos.select("chunks", text, {})]
    ascending = found if direction == "ASC" else found[::-1]
    assert ascending[:-3] == [ABSENT, *VALUES[:-3]]
    assert [type(value) for value in ascending[-3:]] == [list, list, dict]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_value_crashes_a_function(name):
    function = FUNCTIONS[name]
    for count in range(function.least, int(min(function.most, 3)) + 1):
        for arguments in product([*VALUES, ABSENT], repeat=count):
            assert type(function.apply(*arguments)) in KINDS


@quickly
@given(st.text() | st.text("'\"\\\n-u0"))
def test_any_text_survives_as_a_literal_or_a_parameter(cosmos, text):
    single_quoted = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    assert evaluate(cosmos, single_quoted) == text
    assert evaluate(cosmos, json.dumps(text)) == text
    assert evaluate(cosmos, "@text", text=text) == text


@quickly
@given(conditions)
def test_where_keeps_exactly_the_rows_for_which_it_is_true_whatever_index_it_uses(cosmos, condition):
    expected = [row["id"] for row, truth in zip(ROWS, per_row(cosmos, condition), strict=True) if truth is True]
    assert list(cosmos.select("chunks", f"SELECT VALUE c.id FROM c WHERE {condition}", {})) == expected
    assert list(cosmos.select("chunks", f"SELECT VALUE COUNT(1) FROM c WHERE {condition}", {})) == [len(expected)]


@quickly
@given(conditions, conditions)
def test_de_morgans_law_holds_with_undefined(cosmos, left, right):
    assert per_row(cosmos, f"NOT ({left} AND {right})") == per_row(cosmos, f"NOT {left} OR NOT {right}")


@quickly
@given(fields, st.lists(literals, min_size=1, max_size=4))
def test_in_is_a_chain_of_equalities(cosmos, field, choices):
    chain = " OR ".join(f"{field} = {choice}" for choice in choices)
    assert per_row(cosmos, f"{field} IN ({', '.join(choices)})") == per_row(cosmos, chain)


@quickly
@given(conditions, st.integers(0, 70), st.integers(0, 3), st.text(max_size=2) | st.sampled_from("()[]{}'\".,@*-?"))
def test_a_mistyped_query_is_answered_or_refused_and_never_crashes(cosmos, condition, at, length, typo):
    text = f"SELECT c.id FROM c WHERE {condition}"
    try:
        list(cosmos.select("chunks", text[:at] + typo + text[at + length :], {}))
        status = 200
    except CosmosError as refusal:
        status = refusal.status
    assert status in (200, 400)
