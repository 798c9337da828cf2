"""A word-level diff of long text, as in `…the mine ⟦-is⟧⟦+was⟧ near the river…`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile

CONTEXT_CHARACTERS = 40
MAX_CHARACTERS = 2000  # of a value, or of one run of changed words
MAX_CHANGES = 30
MAX_WORDS_COMPARED = 3000  # the comparison is quadratic at worst
_WORD = re.compile(r"\w+|\W")
_ESCAPE_BRACKETS = str.maketrans({"⟦": r"\u27e6", "⟧": r"\u27e7"})


def word_difference(old: str, new: str) -> str:
    pieces = list(_pieces(_words(old), _words(new)))
    changes = [number for number, (before, after) in enumerate(pieces) if before != after]
    shown = pieces[: changes[MAX_CHANGES]] if len(changes) > MAX_CHANGES else pieces
    text = ""
    for number, (before, after) in enumerate(shown):
        if before == after:
            text += _context(before, follows_a_change=number > 0, precedes_a_change=number < len(shown) - 1)
        else:
            text += _bracketed("-", before) + _bracketed("+", after)
    left_out = len(changes) - MAX_CHANGES
    return f"{text} (and {left_out:,} more differences)" if left_out > 0 else text


def shortened(text: str) -> str:
    """Return the text with the diff's brackets escaped. Very long text is cut, with a count of what is left out."""
    rest = len(text) - MAX_CHARACTERS
    return text[:MAX_CHARACTERS].translate(_ESCAPE_BRACKETS) + (f"… ({rest:,} more characters)" if rest > 0 else "")


def _words(text: str) -> list[str]:
    return _WORD.findall(text)


def _pieces(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Yield (old, new) for each stretch of the two texts, equal where they agree."""
    head = _common_prefix_length(old, new)
    tail = _common_prefix_length(old[head:][::-1], new[head:][::-1])
    before = old[head : len(old) - tail]
    after = new[head : len(new) - tail]
    middle = [(before, after)]
    if len(before) + len(after) <= MAX_WORDS_COMPARED:
        opcodes = SequenceMatcher(str.isspace, before, after, autojunk=False).get_opcodes()
        middle = [(before[start:end], after[new_start:new_end]) for _, start, end, new_start, new_end in opcodes]
    ending = old[len(old) - tail :]
    for words, new_words in [(old[:head], old[:head]), *middle, (ending, ending)]:
        if words or new_words:
            yield "".join(words), "".join(new_words)


def _common_prefix_length(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _context(text: str, *, follows_a_change: bool, precedes_a_change: bool) -> str:
    if len(text) > 2 * CONTEXT_CHARACTERS:
        start = text[:CONTEXT_CHARACTERS].rpartition(" ")[0] if follows_a_change else ""
        end = text[-CONTEXT_CHARACTERS:].partition(" ")[2] if precedes_a_change else ""
        text = f"{start}…{end}"
    return shortened(text)


def _bracketed(sign: str, text: str) -> str:
    return f"⟦{sign}{shortened(text)}⟧" if text else ""
