"""Read a file of ids. A misread line would skip a row or change the wrong one, so anything unclear is refused."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ops.clients.decoding import read_file
from ops.errors import Refused

# Headings, as `_normalized` spells them. If a file has several, the earliest in this list is read.
_OWN_HEADINGS = ("id", "documentid", "docid", "eagleid", "document")
_PROJECT_HEADINGS = ("projectid", "project")
_FILE_HEADINGS = ("displayname", "documentname", "documentfilename", "filename", "title")
_OTHER_ID_HEADING = re.compile(r"((\b|_)(?i:gu|uu)?(?i:ids?)|[a-z](Ids?|IDs?))$")  # as in Record ID, but not Paid
_LAGGING_ROWS_HEADINGS = ["Cause", "Chunk", "Project"]  # the rollout's list of lagging rows, repaired by project
_DELIMITERS = ",;\t"  # as spreadsheets save a list, in one locale or another
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_:-]*")
_HEXADECIMAL_ID = re.compile(r"(eagle-)?[0-9a-f-]+", re.IGNORECASE)
_OBJECT_ID_OR_UUID = re.compile(r"[0-9a-f]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_EXPORTED_OBJECT_ID = re.compile(r"""ObjectId\(["']?(\w+)["']?\)""")  # as mongoexport writes one
_ROUNDED_NUMBER = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+", re.IGNORECASE)
_NO_VALUE = re.compile(r"(?i:nan?|-?inf|null|none|undefined)")  # as pandas, R and databases export a blank
_COMMENT = re.compile(r"#(?!N/A|(REF|VALUE|NUM|NULL|SPILL|DIV/0)!|NAME\?)")  # those are a spreadsheet's errors
_REMEDY = "Put the heading Id over the column to use, and delete the other columns."


@dataclass(frozen=True)
class _Column:
    number: int  # from 1
    heading: str
    cells: dict[int, str]  # by line number

    @property
    def name(self) -> str:
        return f"{self.heading!r:.60} (column {self.number})"


def read_id_file(path: Path) -> frozenset[str]:
    """Return the ids in a list with one a line, or in a CSV file with an id column. `#` starts a comment."""
    content = read_file(path)
    # Ids are ASCII, so a comment or a name in another encoding does no harm.
    lines = io.StringIO(content.decode(json.detect_encoding(content), errors="replace"), newline="").readlines()
    return frozenset(checked_id(text, f"{path}, line {number}") for number, text in _entries(path, lines))


def _entries(path: Path, lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for each id in the file, not yet validated."""
    bare = [_COMMENT.split(line)[0].strip().strip(",;").strip().strip("\"'").strip() for line in lines]
    first = next((index for index, text in enumerate(bare) if text and not text.startswith("sep=")), None)
    if first is None or (delimiter := _delimiter(lines[first])) is None:
        yield from ((number, _as_id(text)) for number, text in enumerate(bare, start=1) if text)
        return
    column = _id_column(path, _columns(path, lines, first, delimiter))
    for number, text in column.cells.items():
        if not text or _NO_VALUE.fullmatch(text):
            raise Refused(f"{path}, line {number}: there is no id in column {column.number}.")
        yield number, text


def _delimiter(line: str) -> str | None:
    """Return the delimiter of a header line that has a known id heading, or None for any other line."""
    known = {*_OWN_HEADINGS, *_PROJECT_HEADINGS}
    fitting = [each for each in _DELIMITERS if known.intersection(map(_normalized, line.split(each)))]
    return max(fitting, key=line.count, default=None)


def _normalized(heading: str) -> str:
    """Normalize a heading: `Document ID`, `documentId` and `document_id.$oid` all give "documentid"."""
    return re.sub(r'\.\$oid|[ \xa0"._-]', "", heading.strip().lower())


def _columns(path: Path, lines: list[str], first: int, delimiter: str) -> list[_Column]:
    """Parse the table whose headings are in `lines[first]` into columns."""
    # Strict, or a quote that was left open would swallow the rows after it.
    rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        columns = [_Column(number, heading.strip(), {}) for number, heading in enumerate(next(rows), start=1)]
        for row in rows:
            cells, number = [cell.strip() for cell in row], first + rows.line_num
            if not any(cells) or _is_comment(cells, columns, f"{path}, line {number}"):
                continue
            if any(cells[len(columns) :]) and " #" not in cells[len(columns) - 1]:
                raise Refused(
                    f"{path}, line {number}: there are {len(cells)} cells under {len(columns)} headings. "
                    f"Give each column a heading, and put quotes around a cell that contains {delimiter!r}."
                )
            for column, cell in zip(columns, cells + [""] * len(columns), strict=False):
                column.cells[number] = _as_id(cell)
    except csv.Error as error:
        raise Refused(f"{path}, line {first + rows.line_num}: this isn't valid CSV ({error}).") from error
    return columns


def _is_comment(cells: list[str], columns: list[_Column], where: str) -> bool:
    """Say whether a row is commented out. Refuse a row whose `#` may be the start of a name."""
    if not _COMMENT.match(cells[0]):
        return False
    if len(cells) == len(columns) and any(cells[1:]) and _normalized(columns[0].heading) in ("name", *_FILE_HEADINGS):
        raise Refused(
            f"{where}: {cells[0]!r:.60} may be a name or a comment. Take out the # to use this row, or delete the row."
        )
    return True


def _as_id(cell: str) -> str:
    """Return a cell without its comment, and without `ObjectId()` around it."""
    return _EXPORTED_OBJECT_ID.sub(r"\1", _COMMENT.split(cell)[0].strip())


def _id_column(path: Path, columns: list[_Column]) -> _Column:
    """Pick the column with the rows' own ids. A project column is the last resort: it chooses whole projects."""
    own = _with_headings(columns, _OWN_HEADINGS)
    candidates = own or _with_headings(columns, _PROJECT_HEADINGS)
    headings = [column.heading for column in columns]
    unclear = f"{path}: the id column is unclear among the headings {', '.join(headings):.300}."
    if not candidates:
        raise Refused(f"{unclear} {_REMEDY}")
    chosen = candidates[0]
    rivals = [each for each in candidates[1:] if _normalized(each.heading) != "eagleid"]  # the same row's other id
    if rival := next((column for column in rivals if _has_other_ids(column, chosen)), None):
        raise Refused(f"{unclear} {chosen.name} and {rival.name} have different ids. {_REMEDY}")
    if not own and headings[:3] != _LAGGING_ROWS_HEADINGS:
        others = (column for column in columns if column not in candidates)
        if sign := next(filter(_suggests_other_rows, others), None):
            raise Refused(
                f"{unclear} {chosen.name} would choose whole projects, "
                f"but {sign.name} suggests that the rows are something else. {_REMEDY}"
            )
    return chosen


def _with_headings(columns: list[_Column], headings: tuple[str, ...]) -> list[_Column]:
    """Return the columns that have one of these headings, in the headings' order."""
    return [column for heading in headings for column in columns if _normalized(column.heading) == heading]


def _has_other_ids(column: _Column, chosen: _Column) -> bool:
    """Say whether a column has an id that differs from the chosen column's. Names and blanks aren't ids."""
    ids = {number: cell for number, cell in column.cells.items() if _HEXADECIMAL_ID.fullmatch(cell.strip("-"))}
    return any(cell.lower() != chosen.cells[number].lower() for number, cell in ids.items())


def _suggests_other_rows(column: _Column) -> bool:
    """Say whether a column has ids or file names, which suggests that the file's rows aren't projects."""
    if _normalized(column.heading) in _FILE_HEADINGS or _OTHER_ID_HEADING.search(column.heading):
        return True
    return any(map(_OBJECT_ID_OR_UUID.search, column.cells.values()))


def checked_id(text: str, where: str) -> str:
    """Validate an id, and return it as Cosmos stores it: in lower case, if it is hexadecimal."""
    if _ROUNDED_NUMBER.fullmatch(text):
        raise Refused(f"{where}: {text} is an id that a spreadsheet took for a number. Import its column as text.")
    if not _ID.fullmatch(text):
        raise Refused(
            f"{where}: {text!r:.60} isn't an id. Put one id on a line, and # before a comment. "
            "A CSV file needs a first row with the heading Id, Document or Project."
        )
    return text.lower() if _HEXADECIMAL_ID.fullmatch(text) else text
