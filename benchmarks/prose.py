"""Invented text for chunks of a realistic size, which compresses about as the real text does: to under a third."""

from __future__ import annotations

from functools import cache
from itertools import accumulate
from random import Random

SENTENCES_IN_A_CHUNK = 26  # makes about 3 KB
_WORDS_IN_A_SENTENCE = 18


def chunk_text(random: Random) -> str:
    return " ".join(random.choices(_sentences(), k=SENTENCES_IN_A_CHUNK))


@cache
def _sentences() -> list[str]:
    """Draw words by Zipf's law, with the commonest the shortest."""
    random = Random(0)
    syllables = [first + vowel for first in "bcdfghlmnprstvw" for vowel in "aeiou"]
    words = ["".join(random.choices(syllables, k=2 + (rank > 20) + (rank > 2000))) for rank in range(20_000)]
    weights = list(accumulate(1 / rank**1.15 for rank in range(1, len(words) + 1)))
    drawn = (random.choices(words, cum_weights=weights, k=_WORDS_IN_A_SENTENCE) for _ in range(100_000))
    return [" ".join(sentence).capitalize() + "." for sentence in drawn]
