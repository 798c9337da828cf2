"""Embed the rows of a report's lists in the page, as the JSON that its script searches."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ops.clients.bounded import batched
from ops.reports.lists import WholeList
from ops.runs.store import dump

MAX_REPORT_BYTES = 5_000_000
MAX_ROWS = 100_000  # of one list, which a browser still searches within a second
MAX_PLAIN_BYTES = 1_500_000  # more is compressed. Up to this size, grep can search the report
_GZIP = 31


@dataclass(frozen=True)
class Embedded:
    text: Markup
    is_compressed: bool
    cut: Sequence[tuple[WholeList, int]]  # each shortened list, and how many rows it keeps


def embed(lists: Sequence[WholeList], room: int) -> Embedded:
    """Fit the lists into `room` bytes, by shortening the longest. Vital rows stay, even if they don't fit."""
    max_rows = min(MAX_ROWS, max((each.other_rows.total() for each in lists), default=0))
    min_rows = max((each.first for each in lists), default=0)
    packed = _compressed(lists, max_rows)
    while (size := len(packed) * 4 // 3) > room and max_rows > min_rows:
        max_rows = max(int(max_rows * room / size * 0.97), min_rows)
        packed = _compressed(lists, max_rows)
    cut = [(each, each.size(max_rows)) for each in lists if each.size(max_rows) < each.total]
    plain = zlib.decompressobj(_GZIP).decompress(packed, MAX_PLAIN_BYTES)
    if len(plain) < min(MAX_PLAIN_BYTES, room):
        return Embedded(Markup(plain.decode()), False, cut)
    return Embedded(Markup(base64.b64encode(packed).decode()), True, cut)


def _compressed(lists: Sequence[WholeList], max_rows: int) -> bytes:
    compressor = zlib.compressobj(level=9, wbits=_GZIP, memLevel=9)
    # With `<` escaped, no text can close the script element.
    pieces = [compressor.compress(piece.replace(b"<", rb"\u003c")) for piece in _json(lists, max_rows)]
    return b"".join(pieces) + compressor.flush()


def _json(lists: Sequence[WholeList], max_rows: int) -> Iterator[bytes]:
    """Yield, in pieces, a JSON array with an object for each list."""
    yield b"["
    for number, each in enumerate(lists):
        yield b"," * bool(number) + dump(each.description()).removesuffix(b"}") + b',"rows":['
        for batch, rows in enumerate(batched(each.rows(max_rows), 1000)):
            yield b"," * bool(batch) + dump(rows)[1:-1]
        yield b"]}"
    yield b"]"
