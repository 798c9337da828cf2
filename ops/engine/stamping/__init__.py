"""Copying a document's parent fields onto its chunks. Every job that changes those fields ends here."""

from ops.engine.stamping.comparison import (
    CHUNK_KEYS,
    DOCUMENTS_AT_ONCE,
    FOLLOW_THE_APP,
    Comparer,
    Comparison,
    count_chunks_ahead,
)
from ops.engine.stamping.restamper import Restamper

__all__ = [
    "CHUNK_KEYS",
    "DOCUMENTS_AT_ONCE",
    "FOLLOW_THE_APP",
    "Comparer",
    "Comparison",
    "Restamper",
    "count_chunks_ahead",
]
