"""A data source's query, read just far enough to say what each column holds and which rows come through."""

from __future__ import annotations

import re
from dataclasses import dataclass

_TOKENS = re.compile(r"""--[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")
_BRACKETED_NAME = re.compile(r"""(?<=[\w\]])\[\s*["'](\w+)["']\s*\]""")
_CHANGE_TRACKING = re.compile(r"\bc\._ts > (= )?@ HIGHWATERMARK( AND)?|AND c\._ts > (= )?@ HIGHWATERMARK|ORDER BY .*")
_WHOLE_ROWS = ("*", "VALUE c")


@dataclass(frozen=True)
class Query:
    """Expressions are in one spelling, with the row named c, so that equal ones are equal as text."""

    columns: dict[str, str] | None  # each with its expression. None when the query doesn't name them, as SELECT *
    rows: str  # whatever else decides what comes through, the high-water mark aside. Empty for every row, as it is

    def column(self, name: str) -> str | None:
        return f"c.{name}" if self.columns is None else self.columns.get(name)


def read_query(text: str | None) -> Query:
    dotted = _BRACKETED_NAME.sub(r".\1", text or "SELECT * FROM c")
    items, rest = _split([token for token in _TOKENS.findall(dotted) if not token.startswith("--")])
    root, clauses = _root(rest)
    rows = _CHANGE_TRACKING.sub("", _spelt(clauses, root)).strip().removeprefix("WHERE").strip()
    if any(item[-1] == "*" or item[0].upper() == "VALUE" for item in items):
        selected = _spelt(items[0], root)
        return Query(None, rows if selected in _WHOLE_ROWS else f"{selected} {rows}".strip())
    columns = {item[-1]: _spelt(_without_alias(item), root) for item in items if re.fullmatch(r"\w+", item[-1])}
    return Query(columns, rows)


def properties_in(expression: str) -> set[str]:
    return set(re.findall(r"\bc\.([\w.]+)", expression))


def _split(tokens: list[str]) -> tuple[list[list[str]], list[str]]:
    """The items of the select list, and what follows FROM."""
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
    """The name that the query gives a row, and the clauses that follow it."""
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


def _spelt(tokens: list[str], root: str) -> str:
    words = []
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if previous == "." or token[0] in "\"'":
            words.append(token)
        else:
            words.append("c" if token == root else token.upper())
    return " ".join(words).replace(" . ", ".")
