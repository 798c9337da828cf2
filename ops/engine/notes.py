"""The table of notes, which the plan and the journal both have: why a row was left as it is."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator

from ops.model.changes import Note
from ops.runs.store import dump, load

SCHEMA = "CREATE TABLE notes (container TEXT, kind TEXT, row BLOB, text BLOB)"


def insert(database: sqlite3.Connection, note: Note) -> None:
    values = note.container, note.kind, dump(note.abridged().row), dump(note.text)
    database.execute("INSERT INTO notes VALUES (?, ?, ?, ?)", values)


def read(database: sqlite3.Connection) -> Iterator[Note]:
    for container, kind, row, text in database.execute("SELECT * FROM notes ORDER BY rowid"):
        yield Note(container, load(row), load(text), kind)
