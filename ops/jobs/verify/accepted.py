"""The findings that a person has accepted, read from rows of an earlier findings.csv."""

from __future__ import annotations

import csv
import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from ops.clients.decoding import read_file
from ops.errors import Refused
from ops.jobs.verify.findings import Finding, Key
from ops.runs.result import Part

_DELIMITERS = ",;\t"  # as spreadsheets save a list, in one locale or another
_ROUNDED_NUMBER = re.compile(r"[0-9][0-9.,]*[Ee]\+[0-9]+")


class Acceptance(Part):
    id: str
    code: str
    severity: str = ""  # as it was when it was accepted, if the file says

    @property
    def key(self) -> Key:
        return self.id.lower(), self.code


class Accepted:
    def __init__(self, entries: list[Acceptance]) -> None:
        self.entries = entries
        self._severities: dict[Key, set[str]] = {}
        for entry in entries:
            self._severities.setdefault(entry.key, set()).add(entry.severity)

    def covers(self, finding: Finding) -> bool:
        """Say whether the finding was accepted. Accepting it while it exposed nothing doesn't cover a leak."""
        severities = self._severities.get((finding.id.lower(), finding.problem.code))
        return severities is not None and (not finding.is_exposed or not severities.isdisjoint({"", "exposed"}))

    def unmatched(self, findings: list[Finding]) -> list[Acceptance]:
        found = {(finding.id.lower(), finding.problem.code) for finding in findings}
        return [entry for entry in self.entries if entry.key not in found]


def read_acceptances(path: Path) -> list[Acceptance]:
    content = read_file(path)
    # Ids and codes are ASCII, so a name in another encoding does no harm.
    lines = io.StringIO(content.decode(json.detect_encoding(content), errors="replace"), newline="").readlines()
    for first, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            headings = [cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)]
            if {"id", "code"} <= set(headings):
                return list(_entries(path, lines[first + 1 :], first + 1, delimiter, headings))
    if any(line.strip(f"{_DELIMITERS} \r\n") for line in lines):
        raise Refused(
            f"{path} needs the headings Id and Code. Copy the first row of findings.csv with the rows to accept."
        )
    return []


def _entries(path: Path, lines: list[str], offset: int, delimiter: str, headings: list[str]) -> Iterator[Acceptance]:
    csv.field_size_limit(sys.maxsize)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            cells = dict(zip(headings, (cell.strip() for cell in row), strict=False))
            id, code = cells.get("id", "").removeprefix("'"), cells.get("code", "").lower()
            if bool(id) != bool(code):
                raise Refused(f"{path}, line {offset + rows.line_num}: an entry needs both its Id and its Code.")
            if _ROUNDED_NUMBER.fullmatch(id):
                raise Refused(
                    f"{path}, line {offset + rows.line_num}: a spreadsheet has turned the id into the number {id}. "
                    "Copy it from findings.csv again, with an apostrophe before it."
                )
            if id and (id.lower(), code) != ("id", "code"):  # rows of several files may come with their headings
                yield Acceptance(id=id, code=code, severity=cells.get("severity", "").lower())
    except csv.Error as error:
        raise Refused(f"{path}, line {offset + rows.line_num}: this isn't valid CSV ({error}).") from error
