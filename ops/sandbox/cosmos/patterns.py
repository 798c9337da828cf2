"""LIKE patterns and regular expressions."""

from __future__ import annotations

import re
from functools import lru_cache, reduce
from operator import or_

from ops.model.rows import ABSENT
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.values import Truth

_MODIFIERS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_WILDCARDS = {"%": ".*", "_": "."}
# Cosmos's expressions are PCRE. Python would refuse these parts of that, or read them differently.
_ONLY_IN_PCRE = re.compile(r"(?<!\\)(?:\\\\)*(\\[ceghkopvzCEGHKNPQRVXZ]|\\x\{|\[:\^?[a-z]+:\]|\(\?(?:<\w|['|R&\d]))")


def regex_match(text: str, pattern: str, modifiers: str = "") -> Truth:
    """Say whether the expression matches anywhere in the text. An invalid one, or modifier, gives undefined."""
    expression = _regex(pattern, modifiers)
    return ABSENT if expression is None else expression.search(text) is not None


def like(text: str, pattern: str, escape: str | None = None) -> bool:
    """Say whether the pattern matches the whole text."""
    return _like_regex(pattern, escape).fullmatch(text) is not None


@lru_cache(maxsize=256)
def _regex(pattern: str, modifiers: str) -> re.Pattern[str] | None:
    if found := _ONLY_IN_PCRE.search(pattern):
        raise CosmosError(400, f"The sandbox doesn't serve {found[1]} in a regular expression.")
    try:
        return re.compile(pattern, reduce(or_, (_MODIFIERS[letter] for letter in modifiers), re.ASCII))
    except (KeyError, re.error, OverflowError):
        return None


@lru_cache(maxsize=256)
def _like_regex(pattern: str, escape: str | None) -> re.Pattern[str]:
    if escape is not None and len(escape) != 1:
        raise CosmosError(400, f"ESCAPE takes one character, not {escape!r}.")
    escaped = f"{re.escape(escape)}.|" if escape else ""
    parts = re.findall(rf"{escaped}\[[^\]]+\]|.", pattern, re.DOTALL)
    try:
        if "[" not in parts and escape not in parts:
            return re.compile("".join(_like_part(part, escape) for part in parts), re.DOTALL)
    except re.error:
        pass
    raise CosmosError(400, f"The LIKE pattern {pattern!r} has an open bracket, a bad range or a stray escape.")


def _like_part(part: str, escape: str | None) -> str:
    """Translate one character, escaped character or bracketed set."""
    if len(part) == 1:
        return _WILDCARDS.get(part) or re.escape(part)
    if part[0] == escape:
        return re.escape(part[1])
    return "[" + "".join(each if each in "^-" else re.escape(each) for each in part[1:-1]) + "]"
