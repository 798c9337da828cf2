"""Parsing a data source's Cosmos query, only far enough to tell its columns and which rows it selects."""

from __future__ import annotations

import re
from dataclasses import dataclass

_TOKENS = re.compile(r"""--[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")
_BRACKETED_NAME = re.compile(r"""(?<=[\w\]])\[\s*["'](\w+)["']\s*\]""")
_CHANGE_TRACKING = re.compile(r"\bc\._ts > (= )?@ HIGHWATERMARK( AND)?|AND c\._ts > (= )?@ HIGHWATERMARK|ORDER BY .*")
_WHOLE_ROWS = ("*", "VALUE c")


@dataclass(frozen=True)
class Query:
    """A parsed query. Its expressions are normalized, with the row named c, so that they can be compared as text."""

    columns: dict[str, str] | None  # expressions by name. None if the query names no columns, as in SELECT *
    rows: str  # the clauses that filter or reshape rows, without the high-water mark's. Empty if there are none

    def column(self, name: str) -> str | None:
        return f"c.{name}" if self.columns is None else self.columns.get(name)


def read_query(text: str | None) -> Query:
    dotted = _BRACKETED_NAME.sub(r".\1", text or "SELECT * FROM c")
    items, rest = _split([token for token in _TOKENS.findall(dotted) if not token.startswith("--")])
    root, clauses = _root(rest)
    rows = _CHANGE_TRACKING.sub("", _normalized(clauses, root)).strip().removeprefix("WHERE").strip()
    if any(item[-1] == "*" or item[0].upper() == "VALUE" for item in items):
        selected = _normalized(items[0], root)
        return Query(None, rows if selected in _WHOLE_ROWS else f"{selected} {rows}".strip())
    columns = {item[-1]: _normalized(_without_alias(item), root) for item in items if re.fullmatch(r"\w+", item[-1])}
    return Query(columns, rows)


def properties_in(expression: str) -> set[str]:
    return set(re.findall(r"\bc\.([\w.]+)", expression))


def _split(tokens: list[str]) -> tuple[list[list[str]], list[str]]:
    """Split a query's tokens into the items of its select list, and what follows FROM."""
    items: list[list[str]] = [[]]
    rest: list[str] = []
    depth = 0
    for position, token in enumerate(tokens[1:], start=1):
        if depth == 0 and token.upper() == "FROM" and tokens[position - 1] != ".":
            rest = tokens[position + 1 :]
            break
        depth += (token in "([{") - (token in ")]}")
        if depth == 0 and token == ",":
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item], rest


def _root(after_from: list[str]) -> tuple[str, list[str]]:
    """Return the name that the query gives a row, and the clauses that follow it."""
    match after_from:
        case [_, word, alias, *clauses] if word.upper() == "AS":
            return alias, clauses
        case [_, alias, *clauses] if alias.isidentifier() and alias.upper() not in ("WHERE", "ORDER", "JOIN", "IN"):
            return alias, clauses
        case [name, *clauses]:
            return name, clauses
    return "c", []


def _without_alias(item: list[str]) -> list[str]:
    if len(item) == 1 or item[-2] == ".":
        return item
    return item[:-2] if item[-2].upper() == "AS" else item[:-1]


def _normalized(tokens: list[str], root: str) -> str:
    words = []
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if previous == "." or token[0] in "\"'":
            words.append(token)
        else:
            words.append("c" if token == root else token.upper())
    return " ".join(words).replace(" . ", ".")
