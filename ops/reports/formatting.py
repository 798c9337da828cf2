"""Format table cells for display. templates/report.js does the same for the rows that it draws."""

from __future__ import annotations

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from ops.runs.result import Cell

_FIELD = re.compile(r"([^\s:]+): (.*)")
_OLD_AND_NEW = re.compile(r'((?:"(?:[^"\\]|\\.)*"|[^"→])*) → (.*)')
_BRACKETED_WORDS = re.compile(r"⟦([+-])([^⟧]*)⟧")


def readable(cell: Cell) -> str:
    match cell:
        case None:
            return "unknown"
        case bool():
            return "yes" if cell else "no"
        case int():
            return f"{cell:,}"
        case float():
            return f"{cell:,.1f}"
    return cell


def is_numeric(cells: Iterable[Cell]) -> bool:
    return all(cell is None or cell == "" or type(cell) in (int, float) for cell in cells)


def as_differences(text: str) -> Markup:
    """Return a "What differs" cell as HTML, with old values in <del> and new values in <ins>."""
    return Markup("\n").join(map(_line, text.split("\n")))


def _line(line: str) -> Markup:
    if not (found := _FIELD.fullmatch(line)):
        return escape(line)
    path, values = found.groups()
    if _BRACKETED_WORDS.search(values):
        html = Markup(_BRACKETED_WORDS.sub(_element, str(escape(values))))
        return Markup("<b>{}</b>: {}").format(path, html)
    if pair := _OLD_AND_NEW.fullmatch(values):
        return Markup("<b>{}</b>: <del>{}</del> → <ins>{}</ins>").format(path, *pair.groups())
    return escape(line)


def _element(match: re.Match[str]) -> str:
    tag = "del" if match[1] == "-" else "ins"
    return f'<{tag} class="words">{match[2]}</{tag}>'
