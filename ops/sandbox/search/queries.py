"""Reading an index: searches and lookups."""

from __future__ import annotations

import re
from typing import Any

from ops.model.rows import Row
from ops.sandbox.search.errors import SearchError, expect, with_defaults
from ops.sandbox.search.odata import compile_filter
from ops.sandbox.search.schema import POINT, STRINGS, Schema
from ops.sandbox.search.table import Table, column

DEFAULT_PAGE = 50
MAX_PAGE = 1_000
MAX_SKIP = 100_000
DEFAULT_FACETS = 10

_SEARCH: Row = {
    "search": "",
    "filter": "",
    "select": "",
    "orderby": "",
    "top": None,
    "skip": 0,
    "count": False,
    "facets": [],
}


def search(table: Table, body: Row, url: str) -> Row:
    asked = with_defaults(body, _SEARCH, "The search")
    if asked["search"] not in ("", "*"):
        raise SearchError("The sandbox has no full-text search. Search for '*', with a filter.")
    top, skip = asked["top"], asked["skip"]
    if not 0 <= skip <= MAX_SKIP:
        raise SearchError(f"The value of skip must be between 0 and {MAX_SKIP}.")
    if top is not None and expect(top, int, "'top'") < 0:
        raise SearchError("The value of top must not be negative.")
    size = DEFAULT_PAGE if top is None else min(top, MAX_PAGE)
    where, values = compile_filter(asked["filter"], table.schema) if asked["filter"] else ("TRUE", [])
    clauses = f"WHERE {where} ORDER BY {_order(table.schema, asked['orderby'])} LIMIT {size + 1} OFFSET {skip}"
    rows = table.select(_selected(table.schema, asked["select"]), clauses, values)

    answer: Row = {"value": [{"@search.score": 1.0, **row} for row in rows[:size]]}
    if asked["count"]:
        answer["@odata.count"] = table.count(where, values)
    if asked["facets"]:
        answer["@search.facets"] = dict(_facet(table, facet, where, values) for facet in asked["facets"])
    if len(rows) > size and top != size:
        rest = {} if top is None else {"top": top - size}
        answer |= {"@search.nextPageParameters": body | rest | {"skip": skip + size}, "@odata.nextLink": url}
    return answer


def lookup(table: Table, key: str, select: str) -> Row:
    row = table.find(key, _selected(table.schema, select))
    if row is None:
        raise SearchError(f"No document with the key '{key}' was found.", 404)
    return row


def _selected(schema: Schema, select: str) -> list[str]:
    if select in ("", "*"):
        return [name for name, field in schema.fields.items() if field["retrievable"]]
    names = [name.strip() for name in select.split(",")]
    for name in names:
        schema.type_of(name, "retrievable")
    return names


def _order(schema: Schema, orderby: str) -> str:
    terms = []
    for clause in orderby.split(",") if orderby else ():
        match = re.fullmatch(r"\s*(\w+)(?:\s+(asc|desc))?\s*", clause)
        if not match:
            raise SearchError(f"Invalid expression: the sandbox can't order by '{clause}'.")
        if schema.type_of(match[1], "sortable") == POINT:
            raise SearchError(f"Invalid expression: '{match[1]}' is a point, and is sorted only by a distance.")
        terms.append(f"{column(match[1])} {match[2] or 'asc'}")
    return ", ".join([*terms, "_rowid_"])


def _facet(table: Table, facet: object, where: str, values: list[Any]) -> tuple[str, list[Row]]:
    match = re.fullmatch(r"(\w+)(?:,\s*count:([0-9]{1,9}))?", expect(facet, str, "A facet"))
    if not match:
        raise SearchError(f"The sandbox knows facets of the form 'field' and 'field,count:N', not '{facet}'.")
    field, limit = match[1], int(match[2] or DEFAULT_FACETS)
    is_collection = table.schema.type_of(field, "facetable") == STRINGS
    source = f"{table.source}, json_each({column(field)}) AS member" if is_collection else table.source
    subject = "member.value" if is_collection else column(field)
    buckets = table.db.execute(
        f"SELECT {subject}, count(DISTINCT rows._rowid_) FROM {source} WHERE {where} AND {subject} IS NOT NULL "
        f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit or -1}",  # count:0 asks for every value
        values,
    )
    return field, [
        {"value": value if is_collection else table.decode(field, value), "count": count} for value, count in buckets
    ]
